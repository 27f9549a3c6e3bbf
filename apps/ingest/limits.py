"""Counts per minute or hour, in Redis. While it is away nothing is limited: a packet matters more than a limit."""

from collections.abc import Sequence

from apps.core import redis_link
from apps.core.envelope import Cause, Error
from apps.core.publishing import publish_all
from apps.ingest import events

REQUESTS_A_MINUTE = 600
RECORDS_AN_HOUR = 100
FLOODING = Error("RATE_LIMIT_ERROR", f"Over {REQUESTS_A_MINUTE} requests a minute for this device.", True)


def flooding(device_ids: Sequence[str]) -> list[bool]:
    """Count a request for each of these devices, and say of each whether it is one too many."""
    counts = redis_link.count([f"qapu:requests:{device}" for device in device_ids], 60) if device_ids else []
    first = [device_id for device_id, count in zip(device_ids, counts, strict=True) if count == REQUESTS_A_MINUTE + 1]
    publish_all(events.Flood(Cause.of_device(device_id), limit=REQUESTS_A_MINUTE) for device_id in first)
    return [count > REQUESTS_A_MINUTE for count in counts]


def room_for_refusals(source: str, wanted: int) -> int:
    """How many of a sender's refusals may still be kept, so that one sender cannot push out all the others'."""
    (count,) = redis_link.count([f"qapu:refusals:{source}"], 3600, wanted)
    return max(0, min(wanted, RECORDS_AN_HOUR - (count - wanted)))
