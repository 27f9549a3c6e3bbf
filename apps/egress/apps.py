from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class EgressConfig(AppConfig):
    name = "apps.egress"
    verbose_name = _("Egress")
