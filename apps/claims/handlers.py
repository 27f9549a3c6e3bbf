from apps.claims.models import Label
from apps.core.publishing import Event, subscribe_in_transaction
from apps.devices.events import Installed, Replaced, Transferred


@subscribe_in_transaction(Installed, Transferred, Replaced)
def on_owner_changed(events: list[Event]) -> None:
    """The label stays on the wall, and must not work again if the device is ever left without an owner."""
    device_ids = [event.new if isinstance(event, Replaced) else event.cause.context.device_id for event in events]
    Label.objects.filter(device__in=device_ids).delete()
