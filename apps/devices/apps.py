from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from apps.core import reference_rows


class DevicesConfig(AppConfig):
    name = "apps.devices"
    verbose_name = _("Devices")

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
