from apps.core.publishing import subscribe_in_transaction
from apps.irrigation.events import Updated
from apps.reports import day_totals


@subscribe_in_transaction(Updated)
def on_irrigations_updated(events: list[Updated]) -> None:
    day_totals.update([(event.device_id, event.start, event.end) for event in events])
