from django.apps import AppConfig

from apps.core import reference_rows


class LedgerConfig(AppConfig):
    name = "apps.ledger"

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
