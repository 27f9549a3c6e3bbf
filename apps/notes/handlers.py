from apps.core.envelope import Envelope
from apps.notes.models import Note
from apps.telemetry import history


def on_replaced(envelope: Envelope) -> None:
    """The old device's notes stay with its site."""
    since = envelope.data["owned_since"] or history.BEGINNING
    notes = Note.objects.filter(device=envelope.context.device_id, create_time__gte=since)
    notes.update(device=None, site=envelope.data["site"])


def on_account_deleted(envelope: Envelope) -> None:
    Note.objects.filter(author=envelope.data["user"]).delete()
