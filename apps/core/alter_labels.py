from django.db import migrations
from django.db.migrations.operations.base import Operation
from django.db.migrations.state import ProjectState


class AlterLabels(migrations.SeparateDatabaseAndState):
    """Wraps migration operations that change only verbose names, help texts or the labels of choices.

    Django rebuilds all related model classes after each operation, which took 20 seconds of a first start for Qapu's
    650 labels. No table and no later migration depends on a label, so this keeps the classes that are already built.
    """

    def __init__(self, operations: list[Operation]) -> None:
        super().__init__(state_operations=operations)

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        built = vars(state).pop("apps", None)
        super().state_forwards(app_label, state)
        if built is not None:
            vars(state)["apps"] = built
