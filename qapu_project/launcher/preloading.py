"""Loads the code that Qapu's processes need, so that those forked afterwards share one copy of it.

A process gets its own copy of each page that it writes to, and Python writes to an object whenever it uses it. An
import after the fork writes all over the heap, and costs several times the module's size.

Nothing that is loaded here may start a thread, or keep a file or a connection open: a fork would lose the thread, and
supervisord closes every descriptor in its children.
"""

import ctypes
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

import django
from django.apps import apps
from django.conf import settings
from django.core.management import get_commands, load_command_class
from django.utils.module_loading import autodiscover_modules, import_string
from django.utils.translation import trans_real

import qapu_project

COMMANDS = ("send_commands", "serve_firmware", "mqtt_ingest")
# The models, tasks, handlers and routes do not lead to these. Rarely needed code, such as that for PDF, is left out.
OWN_MODULES = ("apps.blocks.parquet", "apps.ingest.asgi", "qapu_project.launcher.cli")
# The libraries import these only once they run.
LIBRARY_MODULES = (
    "billiard.popen_fork",
    "billiard.sharedctypes",
    "billiard.synchronize",
    "celery.app.amqp",
    "celery.app.control",
    "celery.app.events",
    "celery.app.log",
    "celery.apps.beat",
    "celery.apps.worker",
    "celery.bin.celery",
    "celery.concurrency.prefork",
    "celery.concurrency.thread",
    "celery.worker.autoscale",
    "celery.worker.components",
    "celery.worker.consumer.delayed_delivery",
    "celery.worker.strategy",
    "django_celery_beat.schedulers",
    "granian.cli",
    "kombu.transport.redis",
)
# Other libraries import these if they are installed, for features that Qapu does not use.
OPTIONAL = (
    *("cffi", "httpx._main", "jinja2", "markdown", "pygments", "requests"),
    *("pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._s3fs"),
)
GAPS = 40_000  # Loading leaves about 12,000 free places of malloc's smallest size.


def preload() -> None:
    gc.disable()  # A collection would leave gaps between the objects.
    with _hidden(OPTIONAL):
        _import_everything()
    settings.LOGGING_CONFIG = None  # Each process calls `django.setup()` again, and need not repeat this part.
    _fill_caches()
    _fill_gaps()
    gc.freeze()  # The collector would otherwise write to every object.
    gc.enable()


@contextmanager
def _hidden(names: Sequence[str]) -> Iterator[None]:
    """Within the block, these modules seem not to be installed."""
    for name in names:
        sys.modules[name] = None  # type: ignore[assignment]
    yield
    for name in names:
        del sys.modules[name]


def _import_everything() -> None:
    django.setup()
    qapu_project.celery_app.loader.import_default_modules()
    autodiscover_modules("handlers")
    for name in (settings.ROOT_URLCONF, *OWN_MODULES, *LIBRARY_MODULES):
        import_module(name)
    for name in settings.MIDDLEWARE:
        import_string(name)
    for name in COMMANDS:
        load_command_class(get_commands()[name], name)


def _fill_caches() -> None:
    qapu_project.celery_app.finalize()
    for model in apps.get_models():
        model._meta.get_fields()
    for language, _name in settings.LANGUAGES:
        trans_real.translation(language)


def _fill_gaps() -> None:
    """malloc would put each process's small allocations into these gaps, and so copy a page for each."""
    malloc = ctypes.CDLL(None).malloc
    for _ in range(GAPS):
        malloc(1)
