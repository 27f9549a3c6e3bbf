from apps.core.envelope import Envelope
from apps.devices.models import Placement
from apps.notes.models import Note


def on_replaced(envelope: Envelope) -> None:
    """The old device's notes stay with its site."""
    placement = Placement.objects.filter(device=envelope.context.device_id).latest("start_time", "id")
    notes = Note.objects.filter(device=placement.device_id, create_time__gte=placement.start_time)
    notes.update(device=None, site=placement.site_id)


def on_account_deleted(envelope: Envelope) -> None:
    Note.objects.filter(author=envelope.data["user"]).delete()
