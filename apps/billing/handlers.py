from apps.billing import charging
from apps.core.publishing import subscribe_in_transaction
from apps.irrigation.events import Updated


@subscribe_in_transaction(Updated)
def on_irrigations_updated(events: list[Updated]) -> None:
    charging.update([(event.device_id, event.start, event.end) for event in events])
