"""The web server's threads and database connections.

Each kind of request has its own, so that neither a packet nor a manual stop ever waits for a report.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from asgiref.sync import sync_to_async
from django.db import close_old_connections, connection

P = ParamSpec("P")
T = TypeVar("T")


class ThreadGroup:
    """Each thread keeps a connection of its own, unless the group has a `pool_size`."""

    def __init__(self, name: str, *, threads: int, pool_size: int | None = None) -> None:
        self.max_connections = pool_size or threads
        self.executor = ThreadPoolExecutor(threads, name, initializer=self._use_pool if pool_size else None)

    def _use_pool(self) -> None:
        """Turn Django's pool on for this thread. In the settings it would also apply to the workers and the sender,
        whose session locks and LISTEN need a lasting connection."""
        pool = {
            "min_size": 0,
            "max_size": self.max_connections,
            "max_idle": 120,
            "reconnect_timeout": 0,  # The next request reconnects. The pool's own retries would pause for minutes.
        }
        connection.settings_dict = connection.settings_dict | {
            "CONN_MAX_AGE": 0,
            "CONN_HEALTH_CHECKS": False,  # `apps.core.postgres` does the check.
            "OPTIONS": connection.settings_dict["OPTIONS"] | {"pool": pool},
        }

    async def run(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function once one of the threads is free. A pooled connection is returned afterwards."""

        def call() -> T:
            try:
                return function(*args, **kwargs)
            finally:
                close_old_connections()

        return await sync_to_async(call, thread_sensitive=False, executor=self.executor)()


PACKETS = ThreadGroup("packets", threads=1)
UPLOADS = ThreadGroup("uploads", threads=2)
COMMANDS = ThreadGroup("commands", threads=2)
# The rest of the API and the admin. A heavy read that waits for its turn holds a thread, but no connection.
GENERAL = ThreadGroup("general", threads=32, pool_size=10)
