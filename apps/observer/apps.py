from importlib import import_module

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ObserverConfig(AppConfig):
    name = "apps.observer"
    verbose_name = _("Observer")

    def ready(self) -> None:
        import_module("apps.observer.signals")
