from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from apps.core import reference_rows


class TelemetryConfig(AppConfig):
    name = "apps.telemetry"
    verbose_name = _("Telemetry")

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
