from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class FotaConfig(AppConfig):
    name = "apps.fota"
    verbose_name = _("Fota")
