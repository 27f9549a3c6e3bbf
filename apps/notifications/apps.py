from django.apps import AppConfig

from apps.core import reference_rows


class NotificationsConfig(AppConfig):
    name = "apps.notifications"

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
