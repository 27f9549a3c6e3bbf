"""Sends past readings through the chain as packets. They meet no rule, and are no sign of life."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
from django.db.models import QuerySet
from django.utils import timezone

from apps.core import ids
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices.models import Device
from apps.ingest import events, storage
from apps.ingest.arrival import Arrival
from apps.ingest.readings import Readings
from apps.pipeline import lanes
from apps.telemetry import decoding, dictionary
from apps.telemetry.models import RawPacket


def stored_within(device: Device, readings: Readings) -> QuerySet[RawPacket]:
    return RawPacket.objects.filter(device=device, device_time__range=(min(readings), max(readings)))


def bring_in(device: Device, readings: Readings, by: str) -> Iterator[int]:
    """Commits a thousand at a time, and says how many each time. Run again, it leaves out what it has done."""
    times = list(readings)
    publish(events.IMPORTED(Cause.of_device(device.pk), by=by, start=times[0], last=times[-1], readings=len(times)))
    for first in range(0, len(times), decoding.MAX_BATCH):
        now, some = timezone.now(), times[first : first + decoding.MAX_BATCH]
        storage.store([_arrival(device, time, readings[time], now) for time in some], 0, imported=True)
        lanes.wake_for([device.pk])
        yield len(some)


def _arrival(device: Device, time: datetime, values: dict[str, float], now: datetime) -> Arrival:
    body = msgspec.json.encode({"Info": {"ID": device.pk, "TimeStamp": time}, "Payload": values})
    document = decoding.parse(body)
    packet, key = decoding.decode(document, dictionary.cached()), (time, decoding.fingerprint(document, time))
    return Arrival(body, packet, ids.new_trace_id(), device.pk, now, time, clock_flagged=False, claim=None, key=key)
