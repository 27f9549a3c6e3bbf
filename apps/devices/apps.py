from django.apps import AppConfig

from apps.core import reference_rows


class DevicesConfig(AppConfig):
    name = "apps.devices"

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
