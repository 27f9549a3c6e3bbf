from importlib import import_module

from django.apps import AppConfig


class FinanceConfig(AppConfig):
    name = "apps.finance"

    def ready(self) -> None:
        import_module("apps.finance.presets")
