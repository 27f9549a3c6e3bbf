from apps.commands import limits
from apps.core.publishing import Event, subscribe, subscribe_in_transaction
from apps.devices.events import Placed, Transferred
from apps.irrigation.events import Updated
from apps.wells import efficiency, quota_notices, quotas
from apps.wells.events import QuotaReached
from apps.wells.models import Trend

limits.for_pumps(quotas.refusals)


@subscribe(QuotaReached, queue="report")
def on_quota_reached(event: QuotaReached) -> None:
    quota_notices.send(event)


@subscribe_in_transaction(Updated)
def on_irrigations_updated(events: list[Updated]) -> None:
    efficiency.mark_due(events)


def _is_falling(event: Event) -> bool:
    return bool(efficiency.falling([event.device_id]))


@subscribe(Placed, queue="report", only_if=_is_falling)
def on_placed(event: Placed) -> None:
    """The verdict may rest on another site's irrigations and prices."""
    Trend.objects.filter(station__device=event.device_id).update(due_time=event.produced_at)


@subscribe(Transferred, queue="report", only_if=_is_falling)
def on_transferred(event: Transferred) -> None:
    """The verdict rests on the former owner's irrigations."""
    Trend.objects.filter(station__device=event.device_id).delete()
