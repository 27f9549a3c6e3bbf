import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "qapu_project.settings")


def __getattr__(name: str) -> "Celery":
    """`celery_app` is imported at its first use, which spares the launcher Celery. settings.py always loads it."""
    if name != "celery_app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("qapu_project.celery").app
