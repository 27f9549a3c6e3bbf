from importlib import import_module

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class FinanceConfig(AppConfig):
    name = "apps.finance"
    verbose_name = _("Finance")

    def ready(self) -> None:
        import_module("apps.finance.presets")
