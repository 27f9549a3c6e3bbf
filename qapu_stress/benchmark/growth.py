"""What a packet costs, and how long the screens take, as the history and the fleet grow tenfold."""

import itertools
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.utils import timezone

from apps.devices.models import Device
from qapu_stress.benchmark import fleet, load, probes, screens

SLOTS = 40  # packets from each of the first devices, in each measurement
LIVE_SLOTS = 10
STEP = timedelta(minutes=10)
LATE_DEVICES = 100


def history(device_count: int) -> dict[str, float]:
    devices, day = fleet.register(device_count), fleet.PACKETS_A_DAY
    now = timezone.localtime().replace(hour=6, minute=0) - timedelta(2)  # no measurement has a midnight in it
    start = now - timedelta(10)
    _fill(devices, start + day * STEP, day)
    base, base_late = _cost(devices, start + day * STEP, SLOTS), _late(devices, start + timedelta(hours=5))
    _fill(devices, now, 9 * day - SLOTS)
    grown, grown_late = _cost(devices, now, SLOTS), _late(devices, start + timedelta(hours=6))
    late = _compare(base_late, grown_late, "late_")
    return _compare(base, grown) | late | screens.measure(probes.port(), devices)


def devices(device_count: int) -> dict[str, float]:
    start = timezone.now() - (SLOTS + LIVE_SLOTS + 12) * STEP  # so that no packet is new enough to raise an alarm
    # A zone in which no day ends meanwhile. That comes once in 144 packets in any fleet; here it would be once in 4.
    everyone = fleet.register(10 * device_count, f"Etc/GMT{(start.hour + 7) % 24 - 11:+}")
    costs = []
    for some, share in ((everyone[:device_count], 1), (everyone, 10)):
        slots, live_slots = SLOTS // share, LIVE_SLOTS // share
        _fill(some, start, 4)
        costs.append((_cost(some, start, slots), _live_cost(some, start + slots * STEP, live_slots)))
        start += (slots + live_slots + 4) * STEP
    (base, live_base), (grown, live_grown) = costs
    return _compare(live_base, live_grown, "live_") | _compare(base, grown) | screens.measure(probes.port(), everyone)


def _compare(base: float, grown: float, kind: str = "") -> dict[str, float]:
    return {
        f"{kind}base_ms": round(base, 3),
        f"{kind}grown_ms": round(grown, 3),
        f"{kind}ratio": round(grown / base, 2),
    }


def _fill(devices: list[Device], end: datetime, slots: int) -> None:
    probes.say(f"Storing {slots * len(devices)} packets of history ...")
    packets: Iterator[bytes] = fleet.packets(devices, end, slots)
    while some := list(itertools.islice(packets, 100_000)):
        load.upload(probes.port(), some)
        probes.settle()
    probes.database_size()  # which vacuums, so that no measurement pays for this history


def _cost(devices: list[Device], start: datetime, slots: int) -> float:
    return probes.drain(list(fleet.packets(devices, start + slots * STEP, slots)))[1]


def _live_cost(devices: list[Device], start: datetime, slots: int) -> float:
    """Of packets that are posted one at a time, with their way in."""
    packets, used = list(fleet.packets(devices, start + slots * STEP, slots)), probes.processor_seconds()
    load.post_each(probes.port(), packets)
    probes.settle()
    return 1000 * (probes.processor_seconds() - used) / len(packets)


def _late(devices: list[Device], time: datetime) -> float:
    """Into a day that has been finalised."""
    return probes.drain(list(fleet.packets(devices[:LATE_DEVICES], time + timedelta(seconds=1), 1)))[1]
