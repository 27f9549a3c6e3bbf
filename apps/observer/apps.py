from importlib import import_module

from django.apps import AppConfig


class ObserverConfig(AppConfig):
    name = "apps.observer"

    def ready(self) -> None:
        import_module("apps.observer.signals")
