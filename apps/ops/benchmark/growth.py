"""What a packet costs, and how long the screens take, as the history and the fleet grow tenfold."""

import itertools
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.utils import timezone

from apps.devices.models import Device
from apps.ops.benchmark import fleet, load, probes, screens

SLOTS = 40  # packets from each of the first devices, in each measurement
STEP = timedelta(minutes=10)
LATE_DEVICES = 100


def measure(device_count: int) -> dict[str, float]:
    port, everyone, day = probes.port(), fleet.register(10 * device_count), fleet.PACKETS_A_DAY
    first = everyone[:device_count]
    # Each measurement begins at 06:00, so that none has the end of a day in it.
    now = timezone.localtime().replace(hour=6, minute=0, second=0, microsecond=0) - timedelta(2)
    start = now - timedelta(10)

    _fill(first, start + day * STEP, day)
    figures = {
        "base_ms": _cost(first, start + day * STEP, SLOTS),
        "base_late_ms": _late(first, start + timedelta(hours=5)),
    }
    _fill(first, now, 9 * day - SLOTS)
    figures["history_ms"] = _cost(first, now, SLOTS)
    figures["history_late_ms"] = _late(first, start + timedelta(hours=6))
    _fill(everyone, now + (SLOTS + 4) * STEP, 4)
    figures["devices_ms"] = _cost(everyone, now + (SLOTS + 4) * STEP, SLOTS // 10)
    figures["history_ratio"] = figures["history_ms"] / figures["base_ms"]
    figures["devices_ratio"] = figures["devices_ms"] / figures["base_ms"]
    figures["memory_mb"] = probes.memory_mb()
    return {name: round(value, 3) for name, value in figures.items()} | screens.measure(port, everyone)


def _fill(devices: list[Device], end: datetime, slots: int) -> None:
    probes.say(f"Storing {slots * len(devices)} packets of history ...")
    packets: Iterator[bytes] = fleet.packets(devices, end, slots)
    while some := list(itertools.islice(packets, 100_000)):
        load.upload(probes.port(), some)
        probes.settle()
    probes.database_size()  # which vacuums, so that no measurement pays for this history


def _cost(devices: list[Device], start: datetime, slots: int) -> float:
    return probes.drain(list(fleet.packets(devices, start + slots * STEP, slots)))[1]


def _late(devices: list[Device], time: datetime) -> float:
    """Into a day that has been finalised."""
    return probes.drain(list(fleet.packets(devices[:LATE_DEVICES], time + timedelta(seconds=1), 1)))[1]
