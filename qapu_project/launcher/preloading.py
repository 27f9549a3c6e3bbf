"""Loads the code that Qapu's processes have in common, so that those forked afterwards share one copy of it.

Nothing that is loaded here may start a thread, or keep a file or a connection open: a fork would lose the thread, and
supervisord closes every descriptor in its children.
"""

import gc
from importlib import import_module

import django
from django.conf import settings

from qapu_project import celery_app

# These are loaded besides the models, the tasks and the routes. A library that only one process uses is left out.
MODULES = (
    "celery.bin.celery",
    "celery.apps.worker",
    "granian.cli",
    "pyarrow.parquet",
)


def preload() -> None:
    gc.disable()  # A collection would leave gaps in the pages, and a process that fills a gap gets a copy of the page.
    django.setup()
    celery_app.loader.import_default_modules()
    for name in (settings.ROOT_URLCONF, *MODULES):
        import_module(name)
    gc.freeze()
    gc.enable()
