"""Rate limits, counted in Redis. While Redis is down nothing is limited, since a packet matters more than a limit."""

from collections import defaultdict

from apps.core import redis_link
from apps.core.envelope import Cause, Error
from apps.core.publishing import publish
from apps.ingest import events
from apps.ingest.receipt import Receipt

REQUESTS_A_MINUTE = 600
REFUSALS_KEPT_AN_HOUR = 100
FLOOD_ERROR = Error("RATE_LIMIT_ERROR", f"Over {REQUESTS_A_MINUTE} requests a minute for this device.", retryable=True)


def refuse_floods(receipts: list[Receipt]) -> None:
    """A request counts once for each device in it. The MQTT broker is exempt, as it would not send a packet again."""
    requests = defaultdict(list)
    for receipt in receipts:
        if receipt.arrival and not receipt.sender.is_broker:
            requests[receipt.arrival.device_id, receipt.sender].append(receipt)
    if not requests:
        return
    counts = redis_link.count([f"qapu:requests:{device_id}" for device_id, _ in requests], 60)
    for (device_id, sender), count in zip(requests, counts, strict=True):
        if count == REQUESTS_A_MINUTE + 1:
            publish(events.Flood(Cause.of_device(device_id), limit=REQUESTS_A_MINUTE))
        if count > REQUESTS_A_MINUTE:
            for receipt in requests[device_id, sender]:
                receipt.arrival = None
                receipt.error = FLOOD_ERROR


def reserve_refusals(source: str, wanted: int) -> int:
    """Return how many of these refusals may be kept. The quota keeps one sender from pushing out all the others'."""
    (count,) = redis_link.count([f"qapu:refusals:{source}"], 3600, wanted)
    return max(0, min(wanted, REFUSALS_KEPT_AN_HOUR - (count - wanted)))
