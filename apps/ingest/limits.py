"""Counts per minute or hour, in Redis. While it is away nothing is limited: a packet matters more than a limit."""

from collections.abc import Collection

from apps.core import redis_link
from apps.core.envelope import Cause
from apps.core.publishing import publish_all
from apps.ingest import events

REQUESTS_A_MINUTE = 600
RECORDS_AN_HOUR = 100


def flooding(device_ids: Collection[str]) -> set[str]:
    """Count a request for each of these devices, and return those that have made too many."""
    counts = dict(
        zip(device_ids, redis_link.count([f"qapu:requests:{device}" for device in device_ids], 60), strict=True)
    )
    first = [device_id for device_id, count in counts.items() if count == REQUESTS_A_MINUTE + 1]
    publish_all(events.FLOOD(Cause.of_device(device_id), limit=REQUESTS_A_MINUTE) for device_id in first)
    return {device_id for device_id, count in counts.items() if count > REQUESTS_A_MINUTE}


def room_for_refusals(address: str | None, wanted: int) -> int:
    """How many of a sender's refusals may still be kept, so that one sender cannot push out all the others'."""
    (count,) = redis_link.count([f"qapu:refusals:{address}"], 3600, wanted)
    return max(0, min(wanted, RECORDS_AN_HOUR - (count - wanted)))
