"""Observes and controls the Qapu that the benchmark runs against."""

import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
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


def log_in(username: str) -> client.Api:
    return client.Api([SERVER], AuthToken.objects.create(User.objects.get(username=username))[1], timeout=180)


def settle(seconds: float = 3600, interval: float = 0.1) -> None:
    """Wait until nothing is pending."""
    poll(lambda: not (backlog.unfinished().exists() or backlog.pending(timezone.now())), "Qapu", seconds, interval)
    if backlog.parked().exists():
        sys.exit("Some packets have failed.")


@contextmanager
def workers_paused() -> Iterator[None]:
    """The workers stay up but take no new chain, so that no figure includes Python's start."""
    control = celery.current_app.control
    queue = STAGES[0].queue
    worker = [f"pipeline@{socket.gethostname()}"]
    poll(lambda: control.cancel_consumer(queue, destination=worker, reply=True, timeout=5), "the worker")
    time.sleep(1.5)  # Its last blocking read of the queue has to time out.
    yield
    poll(lambda: control.add_consumer(queue, destination=worker, reply=True, timeout=5), "the worker")


def drain(packets: list[bytes]) -> tuple[float, float]:
    """Measure a backlog that is accepted already."""
    with workers_paused():
        client.upload(SERVER, packets)
    return _measure(lanes.release_idle, len(packets))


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


def _cpu_seconds() -> float:
    total = 0.0
    for process in _processes():
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def memory_mb() -> float:
    """Only the Python processes count, and a page that several of them share counts once."""
    total = 0
    for process in _processes():
        with suppress(psutil.Error):
            total += process.memory_full_info().pss if "python" in process.exe() else 0
    return round(total / 1e6)


def web_memory_mb() -> float:
    """The resident memory of the web server, with its workers."""
    servers = [process for process in _processes() if _is_granian(process)]
    workers = [worker for server in servers for worker in server.children()]
    return sum(process.memory_info().rss for process in {*servers, *workers}) / 1e6


def _is_granian(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return "granian" in process.cmdline()
    return False


def vacuumed_size() -> int:
    sql.execute("VACUUM")
    return sql.fetch("SELECT pg_database_size(current_database())")[0][0]
