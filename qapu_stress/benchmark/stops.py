"""How long a stop takes to reach its pump: when idle, in a storm of alarms, beside an upload and without Redis."""

import asyncio
import signal
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.utils import timezone

from apps.core import locks
from apps.core.models import LoggedEvent
from apps.notifications.models import Notice
from apps.pipeline import backlog
from qapu_stress.benchmark import fleet, load, probes, pumps
from qapu_stress.benchmark.fake_pump import START, STOP, FakePump
from qapu_stress.benchmark.targets import Results

STORM_RATIO_LIMIT = 4
UPLOAD_LIMIT_SECONDS = 2
FROZEN_LIMIT_SECONDS = 15

HARMLESS_ROUNDS = 3
STORM_PATIENCE_SECONDS = 180
STOP_PATIENCE_SECONDS = 60
OLD_PACKETS_A_DEVICE = 20
NEIGHBOURS = 200
SECONDS_BETWEEN_TRIPS = 0.3
FEWEST_NEIGHBOURS = 3
RUN_SECONDS = 8


def when_idle(count: int) -> dict[str, float]:
    """From an over-voltage packet to the rule's verdict, and to the stop's arrival."""
    tripping = pumps.running(pumps.register(count))
    times = asyncio.run(_trip_one_by_one(tripping))
    verdicts = LoggedEvent.objects.filter(event="rule.triggered.v1", device_id__in=times)
    to_verdict = [event.create_time.timestamp() - times[str(event.device_id)] for event in verdicts]
    to_stop = [pump.arrivals[STOP][0] - times[pump.device_id] for pump in tripping]
    return {
        "packet_to_verdict_ms": round(1000 * statistics.median(to_verdict), 1),
        "packet_to_stop_ms": round(1000 * statistics.median(to_stop), 1),
    }


async def _trip_one_by_one(tripping: list[FakePump]) -> dict[str, float]:
    times = {}
    async with pumps.online(tripping):
        for pump in tripping:
            await asyncio.sleep(0.3)
            times[pump.device_id] = pumps.trip([pump])
            if await pumps.time_stop(pump, times[pump.device_id], STOP_PATIENCE_SECONDS) is None:
                raise RuntimeError(f"A pump got no stop within {STOP_PATIENCE_SECONDS} s.")
    return times


def in_a_storm(count: int, results: Results) -> None:
    probes.say(f"{count} pumps go over-voltage at once ...")
    tripping = pumps.running(pumps.register(count))
    asyncio.run(_storm(tripping, results))


async def _storm(tripping: list[FakePump], results: Results) -> None:
    async with pumps.online(tripping):
        rounds = []
        for _ in range(HARMLESS_ROUNDS):
            began = time.time()
            rounds.append(await pumps.report_all(tripping) - began)
        harmless = statistics.median(rounds)
        results.note("storm_harmless_s", harmless)
        if any(pump.arrivals[STOP] for pump in tripping):
            results.misses.append("storm: a harmless packet caused a stop")

        began = pumps.trip(tripping)
        await pumps.wait_until(lambda: all(pump.arrivals[STOP] for pump in tripping), STORM_PATIENCE_SECONDS)
        waits = [pump.arrivals[STOP][0] - began for pump in tripping if pump.arrivals[STOP]]
        last = max(waits) if len(waits) == len(tripping) else None
        results.at_least("storm_pumps_stopped", len(waits), len(tripping))
        results.note("storm_last_stop_s", last)
        results.at_most("storm_ratio", None if last is None else last / harmless, STORM_RATIO_LIMIT)

        await pumps.settle(tripping)
        results.at_least("storm_people_told", await asyncio.to_thread(_await_messages, tripping), 2 * len(tripping))
        results.note("storm_done_s", time.time() - began)


def _await_messages(tripped: list[FakePump]) -> int:
    """How many people have a message about the alarms. Each pump has two."""
    notices = Notice.objects.filter(device__in=[pump.device_id for pump in tripped], alarm_id__isnull=False)
    people = notices.values("message__user").distinct()
    end = time.monotonic() + STORM_PATIENCE_SECONDS
    while people.count() < 2 * len(tripped) and time.monotonic() < end:
        time.sleep(0.2)
    return people.count()


def beside_uploads(count: int, results: Results) -> None:
    total = OLD_PACKETS_A_DEVICE * count
    for name, device_count in (("upload_one_device", 1), ("upload_spread", count)):
        probes.say(f"Stops beside an upload of {total} old packets from {device_count} of the devices ...")
        uploaders = fleet.register(device_count)
        packets = list(fleet.packets(uploaders, timezone.now() - timedelta(days=1), total // device_count))
        # The neighbours share the one uploader's slot. A spread upload is in every slot, so there they may be in any.
        slot = locks.slot_of(uploaders[0].pk) if device_count == 1 else None
        neighbours = pumps.running(pumps.register(NEIGHBOURS, slot))
        asyncio.run(_beside_upload(name, packets, neighbours, results))


async def _beside_upload(name: str, packets: list[bytes], neighbours: list[FakePump], results: Results) -> None:
    """One neighbour after another trips, without waiting for the last one's stop, for as long as the upload lasts."""
    unfinished = backlog.unfinished().exclude(device_id__in=[pump.device_id for pump in neighbours])
    async with pumps.online(neighbours):
        began, timings = time.time(), []
        upload = asyncio.create_task(asyncio.to_thread(load.upload, probes.port(), packets))
        for pump in neighbours:
            await asyncio.sleep(SECONDS_BETWEEN_TRIPS)
            if upload.done() and not await asyncio.to_thread(unfinished.exists):
                break
            timings.append(asyncio.create_task(pumps.time_stop(pump, pumps.trip([pump]), STOP_PATIENCE_SECONDS)))
        waits = await asyncio.gather(*timings)
        arrived = [wait for wait in waits if wait is not None]
        results.at_least(f"{name}_stops", len(waits), FEWEST_NEIGHBOURS)
        if waits:
            results.at_most(f"{name}_worst_s", None if None in waits else max(arrived), UPLOAD_LIMIT_SECONDS)
        await upload
        results.note(f"{name}_done_s", await pumps.settle(neighbours) - began)


def without_redis(results: Results) -> None:
    probes.say("Stops while Redis is frozen ...")
    tripping, timed = pumps.register(2)
    tripping.is_running = True
    asyncio.run(_without_redis(tripping, timed, results))


async def _without_redis(tripping: FakePump, timed: FakePump, results: Results) -> None:
    patience = 2 * FROZEN_LIMIT_SECONDS
    async with pumps.online([tripping, timed]):
        run_end = time.time() + RUN_SECONDS
        start = {"command": "start", "duration_sec": RUN_SECONDS}
        await asyncio.to_thread(pumps.api, f"/v1/devices/{timed.device_id}/commands", start)
        await pumps.wait_until(lambda: timed.arrivals[START], RUN_SECONDS)
        await pumps.settle([timed])
        if not timed.is_running or time.time() >= run_end:
            results.misses.append("frozen_planned_stop_s: the run was not under way when Redis was to be frozen")
            return
        with _redis_frozen():
            protective, planned = await asyncio.gather(
                pumps.time_stop(tripping, pumps.trip([tripping]), patience), pumps.time_stop(timed, run_end, patience)
            )
        results.at_most("frozen_protective_stop_s", protective, FROZEN_LIMIT_SECONDS)
        results.at_most("frozen_planned_stop_s", planned, FROZEN_LIMIT_SECONDS)


@contextmanager
def _redis_frozen() -> Iterator[None]:
    redis = probes.own_redis()
    try:
        redis.send_signal(signal.SIGSTOP)
        yield
    finally:
        redis.send_signal(signal.SIGCONT)
