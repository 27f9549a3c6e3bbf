"""How long a stop takes to reach its pump: when idle, in a storm of alarms, beside an upload and without Redis."""

import asyncio
import math
import statistics
import time
from contextlib import suppress
from datetime import timedelta

from django.utils import timezone

from apps.core import locks
from apps.core.models import LoggedEvent
from apps.notifications.models import Notice
from apps.pipeline import backlog
from qapu_project.launcher.messages import say
from qapu_stress import client
from qapu_stress.benchmark import fleet, probes, pumps
from qapu_stress.benchmark.figures import Figures
from qapu_stress.fake_devices import START, STOP, FakePump
from qapu_stress.waiting import poll, wait_until

STORM_RATIO_LIMIT = 4
UPLOAD_LIMIT_SECONDS = 2
FROZEN_LIMIT_SECONDS = 15

HARMLESS_ROUNDS = 3
STORM_TIMEOUT_SECONDS = 180
OLD_PACKETS_A_DEVICE = 20
NEIGHBOURS = 200
FEWEST_NEIGHBOURS = 3
SECONDS_BETWEEN_TRIPS = 0.3
RUN_SECONDS = 8


async def measure_idle(count: int, figures: Figures) -> None:
    tripping = pumps.register(count, with_history=True)
    tripped_at = {}
    to_stop = []
    async with pumps.online(tripping):
        began = timezone.now()
        for pump in tripping:
            await asyncio.sleep(SECONDS_BETWEEN_TRIPS)
            tripped_at[pump.device_id] = pumps.trip([pump])
            to_stop.append(await pumps.time_stop(pump, tripped_at[pump.device_id]))
            if not 0 < to_stop[-1] < math.inf:
                raise RuntimeError("A pump got no stop, or got one before its fault.")
    triggers = LoggedEvent.objects.filter(event="rule.triggered.v1", device_id__in=tripped_at)
    verdicts = triggers.filter(create_time__gt=began)  # Their history has triggers too.
    to_verdict = [event.create_time.timestamp() - tripped_at[str(event.device_id)] for event in verdicts]
    figures.add("packet_to_verdict_ms", 1000 * statistics.median(to_verdict), digits=1)
    figures.add("packet_to_stop_ms", 1000 * statistics.median(to_stop), digits=1)
    figures.add("packet_to_stop_slowest_ms", 1000 * max(to_stop), digits=1)


async def measure_storm(count: int, figures: Figures) -> None:
    say(f"{count} pumps go over-voltage at once ...")
    tripping = pumps.register(count)
    async with pumps.online(tripping):
        harmless = statistics.median([await pumps.report_all(tripping) for _ in range(HARMLESS_ROUNDS)])
        figures.add("storm_harmless_s", harmless)
        if any(pump.arrivals[STOP] for pump in tripping):
            figures.misses.append("storm: a harmless packet caused a stop")

        began = pumps.trip(tripping)
        waits = [await pumps.time_stop(pump, began, STORM_TIMEOUT_SECONDS) for pump in tripping]
        figures.at_least("storm_pumps_stopped", sum(map(math.isfinite, waits)), count)
        figures.add("storm_last_stop_s", max(waits))
        figures.at_most("storm_ratio", max(waits) / harmless, STORM_RATIO_LIMIT)

        await pumps.settle(tripping)
        notices = Notice.objects.filter(device__in=[pump.device_id for pump in tripping], alarm_id__isnull=False)
        people = notices.values("message__user").distinct()  # Each pump has an owner and an operator.
        with suppress(TimeoutError):
            await asyncio.to_thread(poll, lambda: people.count() >= 2 * count, "messages", STORM_TIMEOUT_SECONDS, 0.2)
        figures.at_least("storm_people_told", people.count(), 2 * count)
        figures.add("storm_done_s", time.time() - began)


async def measure_uploads(count: int, figures: Figures) -> None:
    total = OLD_PACKETS_A_DEVICE * count
    for name, device_count in (("upload_one_device", 1), ("upload_spread", count)):
        say(f"Stops beside an upload of {total} old packets from {device_count} of the devices ...")
        uploaders = fleet.register(device_count)
        packets = list(fleet.packets(uploaders, timezone.now() - timedelta(days=1), total // device_count))
        # The neighbours share the one uploader's slot. A spread upload is in every slot, so there they may be in any.
        slot = locks.slot_of(uploaders[0].pk) if device_count == 1 else None
        await _trip_beside_upload(name, packets, pumps.register(NEIGHBOURS, slot), figures)


async def _trip_beside_upload(name: str, packets: list[bytes], neighbours: list[FakePump], figures: Figures) -> None:
    """One neighbour after another trips, without waiting for the last one's stop, for as long as the upload lasts."""
    unfinished = backlog.unfinished().exclude(device_id__in=[pump.device_id for pump in neighbours])
    timings = []
    async with pumps.online(neighbours):
        began = time.time()
        upload = asyncio.create_task(asyncio.to_thread(client.upload, probes.SERVER, packets))
        for pump in neighbours:
            await asyncio.sleep(SECONDS_BETWEEN_TRIPS)
            if upload.done() and not await asyncio.to_thread(unfinished.exists):
                break
            timings.append(asyncio.create_task(pumps.time_stop(pump, pumps.trip([pump]))))
        figures.at_least(f"{name}_stops", len(timings), FEWEST_NEIGHBOURS)
        if timings:
            figures.at_most(f"{name}_worst_s", max(await asyncio.gather(*timings)), UPLOAD_LIMIT_SECONDS)
        await upload
        await pumps.settle(neighbours)
        figures.add(f"{name}_done_s", time.time() - began)


async def measure_frozen_redis(figures: Figures) -> None:
    say("Stops while Redis is frozen ...")
    tripping, timed = pumps.register(2)
    timed.is_running = False
    api = probes.log_in("admin")
    timeout = 2 * FROZEN_LIMIT_SECONDS
    async with pumps.online([tripping, timed]):
        run_end = time.time() + RUN_SECONDS
        await asyncio.to_thread(api.call, "POST", f"{timed.path}/commands", command="start", duration_sec=RUN_SECONDS)
        await wait_until(lambda: timed.arrivals[START], RUN_SECONDS)
        await pumps.settle([timed])
        if not timed.is_running or time.time() >= run_end:
            figures.misses.append("frozen_planned_stop_s: the run was not under way when Redis was to be frozen")
            return
        with probes.redis_frozen():
            protective = await pumps.time_stop(tripping, pumps.trip([tripping]), timeout)
            planned = await pumps.time_stop(timed, run_end, timeout)
        figures.at_most("frozen_protective_stop_s", protective, FROZEN_LIMIT_SECONDS)
        figures.at_most("frozen_planned_stop_s", planned, FROZEN_LIMIT_SECONDS)
