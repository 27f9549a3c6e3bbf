from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from apps.core import reference_rows


class LedgerConfig(AppConfig):
    name = "apps.ledger"
    verbose_name = _("Ledger")

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
