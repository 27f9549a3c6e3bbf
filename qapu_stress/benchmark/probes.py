"""What the benchmark reads of the Qapu that it runs against."""

import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import celery
import psutil
from django.conf import settings
from django.utils import timezone

from apps.core import redis_link, sql
from apps.pipeline import backlog, lanes
from apps.pipeline.chain import STAGES
from qapu_stress.benchmark import load

PATIENCE_SECONDS = 3600


def port() -> int:
    return urlsplit(settings.QAPU_INGEST_URL).port or 80


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def wait_until(is_done: Callable[[], object]) -> float:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            sys.exit("The benchmark did not finish within an hour.")
        time.sleep(0.1)
    return time.monotonic()


def is_settled() -> bool:
    if backlog.unfinished().exists() or backlog.pending(timezone.now()):
        return False
    if backlog.parked().exists():
        sys.exit("Some packets have failed.")
    return True


def settle() -> float:
    """The time at which nothing is pending any more."""
    return wait_until(is_settled)


@contextmanager
def workers_paused() -> Iterator[None]:
    """The workers stay up but take no new chain, so that no figure includes Python's start."""
    control, queue = celery.current_app.control, STAGES[0].queue
    worker: dict[str, Any] = {"destination": [f"pipeline@{socket.gethostname()}"], "reply": True, "timeout": 5}
    wait_until(lambda: control.cancel_consumer(queue, **worker))
    time.sleep(1.5)  # its last blocking read of the queue has to run out
    yield
    wait_until(lambda: control.add_consumer(queue, **worker))


def drain(packets: list[bytes]) -> tuple[float, float]:
    """Packets a second, and milliseconds of processor time a packet, for a backlog that is accepted already."""
    with workers_paused():
        load.upload(port(), packets)
    started, used = time.monotonic(), processor_seconds()
    lanes.release_idle()
    return len(packets) / (settle() - started), 1000 * (processor_seconds() - used) / len(packets)


def _processes() -> list[psutil.Process]:
    """The launcher, which started this process too, and all that it runs."""
    launcher = psutil.Process(psutil.Process().ppid())
    return [process for process in (launcher, *launcher.children(recursive=True)) if process != psutil.Process()]


def own_redis() -> psutil.Process:
    about: Any = redis_link.client().info("server")
    for process in _processes():
        if process.pid == about["process_id"]:
            return process
    sys.exit("This Redis is not the benchmark's own; run `qapu bench`.")


def processor_seconds() -> float:
    """Of every process, PostgreSQL's and Redis's included."""
    total = 0.0
    for process in _processes():
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def memory_mb() -> float:
    """Of the Python processes. A page that several share counts once."""
    total = 0
    for process in _processes():
        with suppress(psutil.Error):
            total += process.memory_full_info().pss if "python" in process.exe() else 0
    return round(total / 1e6)


def database_size() -> int:
    sql.execute("VACUUM")
    return sql.fetch("SELECT pg_database_size(current_database())")[0][0]
