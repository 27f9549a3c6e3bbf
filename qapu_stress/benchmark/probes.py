"""Observes and controls the Qapu that the benchmark runs against."""

import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

import celery
import psutil
from django.conf import settings
from django.utils import timezone
from knox.models import AuthToken

from apps.accounts.models import User
from apps.core import redis_link, sql
from apps.pipeline import backlog, lanes
from apps.pipeline.chain import STAGES
from qapu_stress import client
from qapu_stress.waiting import poll

SERVER = ("127.0.0.1", urlsplit(settings.QAPU_INGEST_URL).port or 80)
SIZES = """
    SELECT coalesce(sum(size) FILTER (WHERE relname ^@ 'observer_pipeline_runs'), 0)::int8,
        sum(size) FILTER (WHERE relnamespace = 'pg_catalog'::regnamespace OR relname = 'pipeline_checkpoints')::int8,
        pg_database_size(current_database())
    FROM pg_class, pg_total_relation_size(oid) size WHERE relkind = 'r' AND NOT relisshared
"""


def log_in(username: str) -> client.Api:
    return client.Api([SERVER], AuthToken.objects.create(User.objects.get(username=username))[1], timeout=180)


def settle(seconds: float = 3600, interval: float = 0.1) -> None:
    """Wait until nothing is pending."""
    poll(lambda: not (backlog.unfinished().exists() or backlog.pending(timezone.now())), "Qapu", seconds, interval)
    if backlog.parked().exists():
        sys.exit("Some packets have failed.")


def _tell_pipeline(command: str, **arguments: str) -> None:
    worker = [f"pipeline@{socket.gethostname()}"]
    send = partial(celery.current_app.control.broadcast, command, arguments, worker, reply=True, timeout=5)
    poll(send, "the worker")


def pause_workers() -> None:
    """The workers stay up but take no new chain, so that no figure includes Python's start."""
    _tell_pipeline("cancel_consumer", queue=STAGES[0].queue)
    time.sleep(1.5)  # Its last blocking read of the queue has to time out.


def resume_workers() -> None:
    _tell_pipeline("add_consumer", queue=STAGES[0].queue)


def drain(packets: list[bytes]) -> tuple[float, float]:
    """Measure a backlog that is accepted already."""

    def begin() -> None:
        resume_workers()
        lanes.release_idle()

    pause_workers()
    client.upload(SERVER, packets)
    return _measure(begin, len(packets))


def post_live(packets: list[bytes]) -> tuple[float, float]:
    """Measure packets that are posted one at a time, with the web server's work."""
    return _measure(lambda: client.post_each(SERVER, packets), len(packets))


def _measure(begin: Callable[[], object], count: int) -> tuple[float, float]:
    """Return packets a second, and milliseconds of CPU a packet, until nothing is pending."""
    cpu_before = _cpu_seconds()
    started = time.monotonic()
    begin()
    settle()
    return count / (time.monotonic() - started), 1000 * (_cpu_seconds() - cpu_before) / count


def _processes() -> list[psutil.Process]:
    """Return the launcher and all that it runs, PostgreSQL and Redis included, except this process."""
    launcher = psutil.Process(psutil.Process().ppid())
    return [process for process in (launcher, *launcher.children(recursive=True)) if process != psutil.Process()]


@contextmanager
def redis_frozen() -> Iterator[None]:
    redis = psutil.Process(redis_link.attempt(lambda client: client.info("server"))["process_id"])
    if redis not in _processes():
        sys.exit("This Redis is not the benchmark's own; run `qapu bench`.")
    try:
        redis.suspend()
        yield
    finally:
        redis.resume()


@contextmanager
def without_flower() -> Iterator[None]:
    """Flower is frozen, because every five seconds it would tell the workers to send task events again."""
    with ExitStack() as cleanup:
        for process in _listening_on(int(settings.QAPU_FLOWER_BIND.rpartition(":")[2])):
            process.suspend()
            cleanup.callback(process.resume)
        celery.current_app.control.disable_events()
        _tell_pipeline("disable_events")
        yield
    _tell_pipeline("enable_events")


def _listening_on(port: int) -> list[psutil.Process]:
    found = []
    for process in _processes():
        with suppress(psutil.Error):
            sockets = process.net_connections("tcp")
            if any(each.status == psutil.CONN_LISTEN and each.laddr.port == port for each in sockets):
                found.append(process)
    if not found:
        sys.exit(f"None of the benchmark's processes listens on port {port}; run `qapu bench`.")
    return found


def _cpu_seconds() -> float:
    total = 0.0
    for process in _processes():
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def memory_mb(*, with_servers: bool = False) -> float:
    """Of the Python processes, or of PostgreSQL and Redis too. A page that several processes share counts once."""
    total = 0
    for process in _processes():
        with suppress(psutil.Error):
            total += process.memory_full_info().pss if with_servers or "python" in process.exe() else 0
    return round(total / 1e6)


def web_memory_mb() -> float:
    return sum(process.memory_full_info().pss for process in _listening_on(SERVER[1])) / 1e6


class Size(NamedTuple):
    """The whole database's bytes, in three parts."""

    runs: int  # the run rows, which are kept for only 90 days
    fixed: int  # PostgreSQL's catalogue and the chain's empty queue, which do not grow with the fleet's history
    rest: int


def vacuumed_size() -> Size:
    sql.execute("VACUUM")
    ((runs, fixed, whole),) = sql.fetch(SIZES)
    return Size(runs, fixed, whole - runs - fixed)
