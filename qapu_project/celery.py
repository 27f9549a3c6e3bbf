"""The Celery app. Its settings are the `CELERY_` ones in settings.py."""

import gc
from types import SimpleNamespace

from celery import Celery, signals
from django.conf import settings
from django.db import close_old_connections, connection
from django.utils.functional import SimpleLazyObject


def _own_settings() -> SimpleNamespace:
    """Flower shows a worker's whole configuration, and the other settings hold the providers' passwords."""
    own = {
        name.removeprefix("CELERY_").lower(): getattr(settings, name)
        for name in dir(settings)
        if name.startswith("CELERY_")
    }
    return SimpleNamespace(**own, CELERY_DB_REUSE_MAX=own["db_reuse_max"])  # Celery reads this one by its old name.


app = Celery("qapu")
app.config_from_object(SimpleLazyObject(_own_settings))
app.autodiscover_tasks()


@signals.worker_init.connect
def keep_database_connections_healthy(**_: object) -> None:
    """Workers keep their connection between tasks, so each task must first notice one that has died."""
    signals.task_prerun.connect(lambda **_: close_old_connections(), weak=False)


@signals.worker_init.connect
def limit_statements(**_: object) -> None:
    """A pool of threads cannot end a task that takes too long, but PostgreSQL can end its statement."""
    options = connection.settings_dict["OPTIONS"]
    options["options"] = f"-c statement_timeout={settings.CELERY_TASK_TIME_LIMIT}s {options['options']}"


@signals.worker_init.connect
def collect_garbage_less_often(**_: object) -> None:
    """A batch keeps many thousands of small objects, which the default of 700 has the collector visit many times."""
    gc.set_threshold(10_000)


@signals.worker_before_create_process.connect
def share_memory_with_children(**_: object) -> None:
    """A child's garbage collector would write to every object that it inherits, and so copy its page."""
    gc.freeze()


@signals.setup_logging.connect
def keep_our_logging(**_: object) -> None:
    """Celery sets up no logging of its own if this signal has a receiver."""
