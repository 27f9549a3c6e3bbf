"""Measures, in one run: the baseline, a backlog's drain, packets over HTTP, and the database's growth."""

import argparse
import json
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import celery
from django.conf import settings
from django.utils import timezone

from apps.core import redis_link, sql
from apps.devices.models import Device
from apps.observer import runs
from apps.ops import tasks
from apps.ops.benchmark import fleet, load, screens, stops
from apps.pipeline import lanes, progress
from apps.pipeline.chain import STAGES

HTTP_PACKETS_A_DEVICE = 20
CHAINS_A_DEVICE = 2
STOPS = 31
PATIENCE_SECONDS = 3600


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--devices", type=int, default=1000)
    options = parser.parse_args(arguments)
    if Device.objects.exists():
        sys.exit("The benchmark needs an empty database; run `qapu bench`.")
    figures = measure(options.devices)
    print(
        json.dumps(figures) if options.json else "\n".join(f"{name:22}{value:>10}" for name, value in figures.items())
    )


def measure(device_count: int) -> dict[str, float]:
    port = urlsplit(settings.QAPU_INGEST_URL).port or 80
    devices = fleet.register(device_count)
    packets = list(fleet.day_of_packets(devices, timezone.now().astimezone(devices[0].zone)))
    live = HTTP_PACKETS_A_DEVICE * device_count
    size = _database_size()

    baseline = _empty_chains(CHAINS_A_DEVICE * device_count)

    _say(f"Draining {len(packets) - live} packets ...")
    with _workers_paused():
        load.upload(port, packets[:-live])
    started = time.monotonic()
    lanes.release_idle()
    drain = (len(packets) - live) / (_wait_until(_is_settled) - started)

    _say(f"Posting {live} packets ...")
    started = time.monotonic()
    load.post_each(port, packets[-live:])
    http = live / (_wait_until(_is_settled) - started)

    if (completed := runs.completed_count()) != len(packets):
        sys.exit(f"Only {completed} of {len(packets)} packets completed.")
    growth = _database_size() - size

    _say("Timing stops and screens ...")
    return {
        "empty_chain_per_s": round(baseline, 1),
        "drain_per_s": round(drain, 1),
        "http_per_s": round(http, 1),
        "bytes_per_value": round(growth / (len(packets) * fleet.VALUES_A_PACKET), 1),
        "packet_to_stop_ms": round(stops.median_ms(port, min(STOPS, device_count)), 1),
        **screens.measure(port, devices),
        "drain_ratio": round(drain / baseline, 1),
        "http_ratio": round(http / baseline, 1),
        "packets": len(packets),
    }


def _empty_chains(count: int) -> float:
    _say(f"Running {count} empty chains ...")
    with _workers_paused():
        for _ in range(count):
            links = (tasks.nothing.si(is_last=stage is STAGES[-1]).set(queue=stage.queue) for stage in STAGES)
            celery.chain(*links).apply_async()
    started = time.monotonic()
    return count / (_wait_until(lambda: int(redis_link.client().get(tasks.FINISHED) or 0) >= count) - started)


@contextmanager
def _workers_paused() -> Iterator[None]:
    """The workers stay up but take no new chain, so that neither figure includes Python's start."""
    control, queue = celery.current_app.control, STAGES[0].queue
    worker: dict[str, Any] = {"destination": [f"pipeline@{socket.gethostname()}"], "reply": True, "timeout": 5}
    _wait_until(lambda: control.cancel_consumer(queue, **worker))
    time.sleep(1.5)  # its last blocking read of the queue has to run out
    yield
    _wait_until(lambda: control.add_consumer(queue, **worker))


def _is_settled() -> bool:
    return not progress.unfinished().exists() and not progress.pending(timezone.now())


def _wait_until(is_done: Callable[[], object]) -> float:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            sys.exit("The benchmark did not finish within an hour.")
        time.sleep(0.1)
    return time.monotonic()


def _database_size() -> int:
    sql.execute("VACUUM")
    return sql.fetch("SELECT pg_database_size(current_database())")[0][0]


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
