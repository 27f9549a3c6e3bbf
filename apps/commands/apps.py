from django.apps import AppConfig

from apps.core import reference_rows


class CommandsConfig(AppConfig):
    name = "apps.commands"

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
