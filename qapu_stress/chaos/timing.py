"""Times a fault so that it meets unfinished work. Each function gives up after a second, and then returns False."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import psutil

from apps.core.locks import Lock
from qapu_stress.chaos.cluster import Cluster

# A backend has a transaction id from its first write until the commit. A job's lock lasts through a webhook's call.
AT_WORK = f"""
    SELECT application_name FROM pg_stat_activity WHERE application_name = ANY(%s) AND (
        backend_xid IS NOT NULL
        OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = {Lock.OUTBOX.value}))
"""


def family(pid: int) -> list[psutil.Process]:
    """Return a process and its descendants. The id is 0 while a process is being restarted."""
    with suppress(psutil.Error):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)] if pid else []
    return []


def kill(processes: list[psutil.Process]) -> bool:
    killed = False
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
            killed = True
    return killed


def while_at_work(cluster: Cluster, processes: list[psutil.Process], harm: Callable[[], bool]) -> bool:
    """Do the harm while one of the processes has work in hand. It is frozen meanwhile, so that it cannot finish."""
    by_name = {f"qapu {process.pid}": process for process in processes}
    with cluster.connect() as connection:
        for _ in _moments() if processes else ():
            if found := connection.execute(AT_WORK, [list(by_name)]).fetchone():
                with suppress(psutil.Error):
                    by_name[found[0]].suspend()
                    try:
                        if connection.execute(AT_WORK, [[found[0]]]).fetchone():
                            return harm()
                    finally:
                        with suppress(psutil.Error):
                            by_name[found[0]].resume()
    return False


def while_waiting(cluster: Cluster, work: str, harm: Callable[[], bool]) -> bool:
    """Do the harm while the query `work` has rows. It counts only if one of them is still there afterwards."""
    with cluster.connect() as connection:
        for _ in _moments():
            if before := set(connection.execute(work)):
                return harm() and not before.isdisjoint(connection.execute(work))
    return False


def _moments() -> Iterator[None]:
    deadline = time.monotonic() + 1
    while time.monotonic() < deadline:
        yield
        time.sleep(0.004)
