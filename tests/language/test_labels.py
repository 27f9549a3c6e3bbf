from django.db.migrations.loader import MigrationLoader
from django.db.migrations.operations import AlterField, AlterModelOptions

from apps.core.alter_labels import AlterLabels


def without_labels(field):
    _, path, args, options = field.deconstruct()
    if "base_field" in options:
        options["base_field"] = without_labels(options["base_field"])
    return path, args, {name: value for name, value in options.items() if name not in field.non_db_attrs}


def test_a_migration_of_labels_skips_no_change_of_a_table():
    loader = MigrationLoader(None)
    changes = [
        (key, operation.state_operations)
        for key, migration in loader.graph.nodes.items()
        for operation in migration.operations
        if isinstance(operation, AlterLabels)
    ]
    assert changes
    for key, operations in changes:
        before = loader.project_state(key, at_end=False)
        for operation in operations:
            assert isinstance(operation, AlterField | AlterModelOptions)
            if isinstance(operation, AlterField):
                old = before.models[key[0], operation.model_name].fields[operation.name]
                assert without_labels(operation.field) == without_labels(old)
