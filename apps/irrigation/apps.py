from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class IrrigationConfig(AppConfig):
    name = "apps.irrigation"
    verbose_name = _("Irrigation")
