from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from apps.core import reference_rows


class CommandsConfig(AppConfig):
    name = "apps.commands"
    verbose_name = _("Commands")

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
