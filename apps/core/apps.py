from django.apps import AppConfig
from django.db.models import CharField, TextField

from apps.core.search import Folded


class CoreConfig(AppConfig):
    name = "apps.core"

    def ready(self) -> None:
        CharField.register_lookup(Folded)
        TextField.register_lookup(Folded)
