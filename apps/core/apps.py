from django.apps import AppConfig
from django.db.models import CharField, TextField
from django.db.models.signals import post_migrate
from django.utils.translation import gettext_lazy as _

from apps.core import reference_rows
from apps.core.search import Folded


class CoreConfig(AppConfig):
    name = "apps.core"
    verbose_name = _("Core")

    def ready(self) -> None:
        post_migrate.connect(reference_rows.add)
        CharField.register_lookup(Folded)
        TextField.register_lookup(Folded)
