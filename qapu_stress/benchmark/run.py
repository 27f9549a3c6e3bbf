"""Measures, in one run: the baseline, a backlog's drain, packets over HTTP, and the database's growth."""

import json
import resource
import sys
import time

import celery
from django.utils import timezone

from apps.core import redis_link
from apps.devices.models import Device
from apps.observer import runs
from apps.ops import tasks
from apps.pipeline.chain import STAGES
from qapu_stress.benchmark import field, fleet, growth, load, probes, screens, stops
from qapu_stress.benchmark.options import SCENARIOS, parse
from qapu_stress.benchmark.targets import Results

HTTP_PACKETS_A_DEVICE = 20
CHAINS_A_DEVICE = 2
STOPS = 31


def main(arguments: list[str]) -> None:
    options = parse(arguments)
    if Device.objects.exists():
        sys.exit("The benchmark needs an empty database; run `qapu bench`.")
    results = Results()
    if options.soak:
        results.figures |= field.soak(options.devices, options.soak)
    elif options.growth:
        results.figures |= getattr(growth, options.growth)(options.devices)
    elif options.field:
        _in_the_field(options.only or SCENARIOS, options.devices, results)
    else:
        results.figures |= measure(options.devices)
    table = "\n".join(f"{name:34}{value!s:>10}" for name, value in results.figures.items())
    print(json.dumps(results.figures) if options.json else table)
    if results.misses:
        sys.exit("\n".join(["MISSED", *results.misses]))


def _in_the_field(scenarios: list[str], device_count: int, results: Results) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # a pump has up to three sockets open
    try:
        if "networks" in scenarios:
            results.figures |= field.measure(device_count)
        if "storm" in scenarios:
            stops.in_a_storm(device_count, results)
        if "upload" in scenarios:
            stops.beside_uploads(device_count, results)
        if "frozen" in scenarios:
            stops.without_redis(results)
    except TimeoutError:
        results.misses.append("Qapu did not finish the last scenario's work in time, so no later one was run.")


def measure(device_count: int) -> dict[str, float]:
    port, devices = probes.port(), fleet.register(device_count)
    packets = list(fleet.packets(devices, timezone.now()))
    live = HTTP_PACKETS_A_DEVICE * device_count
    size = probes.database_size()

    baseline = _empty_chains(CHAINS_A_DEVICE * device_count)

    probes.say(f"Draining {len(packets) - live} packets ...")
    drain, _ = probes.drain(packets[:-live])
    memory = probes.memory_mb()

    probes.say(f"Posting {live} packets ...")
    started = time.monotonic()
    load.post_each(port, packets[-live:])
    http = live / (probes.settle() - started)

    if (completed := runs.completed_count()) != len(packets):
        sys.exit(f"Only {completed} of {len(packets)} packets completed.")
    grown = probes.database_size() - size
    probes.say("Timing stops and screens ...")
    return {
        "empty_chain_per_s": round(baseline, 1),
        "drain_per_s": round(drain, 1),
        "http_per_s": round(http, 1),
        "bytes_per_value": round(grown / (len(packets) * fleet.VALUES_A_PACKET), 1),
        "memory_mb": max(memory, probes.memory_mb()),
        **stops.when_idle(min(STOPS, device_count)),
        **screens.measure(port, devices),
        "drain_ratio": round(drain / baseline, 1),
        "http_ratio": round(http / baseline, 1),
        "packets": len(packets),
    }


def _empty_chains(count: int) -> float:
    probes.say(f"Running {count} empty chains ...")
    with probes.workers_paused():
        for _ in range(count):
            links = (tasks.nothing.si(is_last=stage is STAGES[-1]).set(queue=stage.queue) for stage in STAGES)
            celery.chain(*links).apply_async()
    started = time.monotonic()
    return count / (probes.wait_until(lambda: int(redis_link.client().get(tasks.FINISHED) or 0) >= count) - started)
