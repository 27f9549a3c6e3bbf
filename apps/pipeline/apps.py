from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _

from apps.core import reference_rows


class PipelineConfig(AppConfig):
    name = "apps.pipeline"
    verbose_name = _("Pipeline")

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
