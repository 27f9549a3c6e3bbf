from django.apps import AppConfig

from apps.core import reference_rows


class TelemetryConfig(AppConfig):
    name = "apps.telemetry"

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
