from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from apps.core import reference_rows


class NotificationsConfig(AppConfig):
    name = "apps.notifications"
    verbose_name = _("Notifications")

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
