from django.db import transaction

from apps.core.envelope import Envelope
from apps.devices import ownership
from apps.devices.models import Authority, Invitation, Site


@transaction.atomic
def on_account_deleted(envelope: Envelope) -> None:
    """Their devices are left without an owner, and their sites go with all that belongs to those."""
    user_id = envelope.data["user"]
    for authority in Authority.objects.filter(user=user_id, role="owner").order_by("device_id"):
        ownership.transfer(authority.device, None)
    Authority.objects.filter(user=user_id).delete()
    Invitation.objects.filter(invited_by=user_id).delete()
    Site.objects.filter(owner=user_id).delete()
