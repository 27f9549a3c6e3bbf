from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from apps.core import reference_rows


class AccountsConfig(AppConfig):
    name = "apps.accounts"
    verbose_name = _("Accounts")

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
