"""The benchmark's Qapu has the production settings, and its workers also load the baseline's task."""

from qapu_project.settings import *  # noqa: F403

CELERY_IMPORTS = ["qapu_stress.benchmark.tasks"]
