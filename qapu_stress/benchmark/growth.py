"""What a packet costs as the history or the fleet grows tenfold, and how memory grows with time."""

import itertools
import math
import time
from datetime import datetime, timedelta

from django.utils import timezone

from apps.devices.models import Device, DeviceToken
from qapu_project.launcher.messages import say
from qapu_stress import client
from qapu_stress.benchmark import fleet, probes, screens
from qapu_stress.benchmark.figures import Figures

SLOTS = 40  # packets from each device, as its history grows
# Both fleets send as many packets for each device, since a device's packets in one batch share much of the work.
FLEET_SLOTS, LIVE_SLOTS = 4, 1
STEP = timedelta(minutes=10)
LATE_DEVICES = 100
SOAK_PACKETS_A_SECOND = 100


def measure_history(device_count: int, figures: Figures) -> None:
    devices = fleet.register(device_count)
    end = timezone.localtime().replace(hour=6, minute=0) - timedelta(2)  # No measurement has a midnight in it.
    start = end - timedelta(10)
    costs = []
    late_costs = []
    for until, slots, late_hours in ((start + timedelta(1), 144, 5), (end, 9 * 144 - SLOTS, 6)):
        _store_history(devices, until, slots)
        costs.append(_backlog_cost(devices, until, SLOTS))
        late = start + timedelta(hours=late_hours, seconds=1)  # That day has been finalised by now.
        late_costs.append(_backlog_cost(devices[:LATE_DEVICES], late - STEP, 1))
    _compare("", costs, figures)
    _compare("late_", late_costs, figures)
    screens.measure_device_list(devices, figures)


def measure_devices(device_count: int, figures: Figures) -> None:
    start = timezone.now() - 2 * (FLEET_SLOTS + LIVE_SLOTS + 6) * STEP  # No packet is new enough to raise an alarm.
    # No day ends meanwhile in this zone. A real fleet meets a day's end once in 144 packets, and not once in 4.
    everyone = fleet.register(10 * device_count, f"Etc/GMT{(start.hour + 7) % 24 - 11:+}")
    costs = []
    live_costs = []
    for factor in (1, 10):
        devices = everyone[: factor * device_count]
        _store_history(devices, start, 4)
        costs.append(_backlog_cost(devices, start, FLEET_SLOTS))
        start += (FLEET_SLOTS + LIVE_SLOTS) * STEP
        fleet.issue_tokens(device.pk for device in devices)
        live_costs.append(probes.post_live(list(fleet.packets(devices, start, LIVE_SLOTS)))[1])
        DeviceToken.objects.all().delete()  # The next upload cannot show them.
        start += 4 * STEP
    _compare("live_", live_costs, figures)
    _compare("", costs, figures)
    screens.measure_device_list(everyone, figures)


def _compare(prefix: str, costs: list[float], figures: Figures) -> None:
    base, grown = costs
    figures.add(f"{prefix}base_ms", base, digits=3)
    figures.add(f"{prefix}grown_ms", grown, digits=3)
    figures.add(f"{prefix}ratio", grown / base)


def _store_history(devices: list[Device], end: datetime, slots: int) -> None:
    say(f"Storing {slots * len(devices)} packets of history ...")
    packets = fleet.packets(devices, end, slots)
    while some := list(itertools.islice(packets, 100_000)):
        client.upload(probes.SERVER, some)
        probes.settle()
    probes.vacuumed_size()  # After a vacuum, no measurement pays for this history.


def _backlog_cost(devices: list[Device], start: datetime, slots: int) -> float:
    return probes.drain(list(fleet.packets(devices, start + slots * STEP, slots)))[1]


def measure_memory(device_count: int, minutes: int, figures: Figures) -> None:
    slots = math.ceil(minutes * 60 * SOAK_PACKETS_A_SECOND / device_count)
    devices = fleet.register(device_count)
    fleet.issue_tokens(device.pk for device in devices)
    packets = fleet.packets(devices, timezone.now(), slots)
    reported_minutes = {1, *(minutes * sixth // 6 for sixth in range(1, 7))}
    started = time.monotonic()
    for second in range(1, minutes * 60 + 1):
        client.post_each(probes.SERVER, list(itertools.islice(packets, SOAK_PACKETS_A_SECOND)))
        time.sleep(max(started + second - time.monotonic(), 0))
        if second % 60 == 0:
            memory = probes.memory_mb()
            say(f"Minute {second // 60}: {memory} MB")
            if second // 60 in reported_minutes:
                figures.add(f"memory_mb_minute_{second // 60}", memory)
    probes.settle()
    figures.add("seconds", round(time.monotonic() - started))
