from django.apps import AppConfig

from apps.core import reference_rows


class PipelineConfig(AppConfig):
    name = "apps.pipeline"

    def ready(self) -> None:
        reference_rows.add_after_migrate(self)
