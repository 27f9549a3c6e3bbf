"""Runs what the options ask for. The default measures the baseline, a backlog, packets over HTTP and their size."""

import asyncio
import json
import math
import resource
import sys
import time

import celery
from django.utils import timezone

from apps.core import redis_link
from apps.devices.models import Device
from apps.observer import runs
from apps.pipeline.chain import STAGES
from qapu_project.launcher.messages import say
from qapu_stress.benchmark import (
    fleet,
    growth,
    history,
    launch,
    networks,
    probes,
    readings,
    reads,
    screens,
    season,
    stops,
    streams,
    tasks,
)
from qapu_stress.benchmark.figures import Figures
from qapu_stress.waiting import poll

HTTP_PACKETS_A_DEVICE = 20
CHAINS_A_DEVICE = 2
STOPS = 31


def main(arguments: list[str]) -> None:
    options = launch.parse(arguments)
    if Device.objects.exists():
        sys.exit("The benchmark needs an empty database; run `qapu bench`.")
    figures = Figures()
    try:
        if options.soak:
            growth.measure_memory(options.devices, options.soak, figures)
        elif options.growth == "devices":
            growth.measure_devices(options.devices, figures)
        elif options.growth == "history":
            growth.measure_history(options.devices, figures)
        elif options.field:
            _measure_field(options.only or launch.SCENARIOS, options.devices, figures)
        else:
            history.measure(options.days, figures)
            _measure_speed(options.devices, figures)
    except TimeoutError as error:
        figures.misses.append(f"Qapu did not finish its work in time, so nothing more was measured. {error}")
    table = "\n".join(f"{name:34}{value!s:>10}" for name, value in figures.values.items())
    print(json.dumps(figures.values) if options.json else table)
    if figures.misses:
        sys.exit("\n".join(["MISSED", *figures.misses]))


def _measure_field(scenarios: list[str], device_count: int, figures: Figures) -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # A pump has up to three sockets open.
    if "networks" in scenarios:
        asyncio.run(networks.measure(device_count, figures))
    if "storm" in scenarios:
        asyncio.run(stops.measure_storm(device_count, figures))
    if "upload" in scenarios:
        asyncio.run(stops.measure_uploads(device_count, figures))
    if "frozen" in scenarios:
        asyncio.run(stops.measure_frozen_redis(figures))
    if "reads" in scenarios:
        asyncio.run(reads.measure(figures))
    if "season" in scenarios:
        season.measure(device_count, figures)
    if "streams" in scenarios:
        asyncio.run(streams.measure(device_count, figures))


def _measure_speed(device_count: int, figures: Figures) -> None:
    completed_before = runs.completed_count()
    devices = fleet.register(device_count)
    packets = list(fleet.packets(devices, timezone.now()))
    live = HTTP_PACKETS_A_DEVICE * device_count
    size_before = probes.vacuumed_size()

    with probes.without_flower():
        baseline = _empty_chains_a_second(CHAINS_A_DEVICE * device_count)
    figures.add("empty_chain_per_s", baseline, digits=1)
    figures.add("empty_chain_with_flower_per_s", _empty_chains_a_second(math.ceil(device_count / 2)), digits=1)

    say(f"Draining {len(packets) - live} packets ...")
    drain, _ = probes.drain(packets[:-live])
    figures.add("drain_per_s", drain, digits=1)
    figures.add("drain_ratio", drain / baseline, digits=1)
    memory = probes.memory_mb()

    say(f"Posting {live} packets ...")
    fleet.issue_tokens(device.pk for device in devices)
    http, _ = probes.post_live(packets[-live:])
    figures.add("http_per_s", http, digits=1)
    figures.add("http_ratio", http / baseline, digits=1)
    memory = max(memory, probes.memory_mb())

    if (completed := runs.completed_count() - completed_before) != len(packets):
        sys.exit(f"Only {completed} of {len(packets)} packets completed.")
    figures.add("packets", len(packets))
    grown = sum(probes.vacuumed_size()) - sum(size_before)
    figures.add("bytes_per_value", grown / (len(packets) * readings.VALUES_A_PACKET), digits=1)

    say("Timing stops and screens ...")
    asyncio.run(stops.measure_idle(min(STOPS, device_count), figures))
    screens.measure_device_list(devices, figures)
    figures.add("memory_mb", max(memory, probes.memory_mb()))
    figures.add("memory_with_servers_mb", probes.memory_mb(with_servers=True))


def _empty_chains_a_second(count: int) -> float:
    say(f"Running {count} empty chains ...")
    redis_link.client().set(tasks.FINISHED_CHAINS, 0)
    probes.pause_workers()
    for _ in range(count):
        links = (tasks.do_nothing.si(is_last=stage is STAGES[-1]).set(queue=stage.queue) for stage in STAGES)
        celery.chain(*links).apply_async()
    probes.resume_workers()
    # The workers may need a second to look at the queue again, which must not lower the baseline.
    poll(lambda: redis_link.client().llen(STAGES[0].queue) != count, "the first chain", interval=0.005)
    started = time.monotonic()
    poll(lambda: int(redis_link.client().get(tasks.FINISHED_CHAINS) or 0) >= count, "the empty chains")
    return count / (time.monotonic() - started)
