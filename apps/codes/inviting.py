"""Makes an invitation within its limits, and tells a phone number of it."""

from django.db import transaction
from django.utils import translation
from django.utils.translation import gettext as _

from apps.accounts import app_links
from apps.codes import sms_budget
from apps.codes.limits import DAY, Limit, LimitReached
from apps.core import outbox
from apps.core.envelope import Cause
from apps.core.payloads import Payload
from apps.devices import invitations
from apps.devices.models import Invitation
from apps.notifications.channels import BACKENDS, sms
from apps.notifications.models import Channel

BY_PERSON = Limit("invitations by person", 100, DAY)
BY_NUMBER = Limit("invitations by number", 3, DAY)


class InvitationToSend(Payload, name="account.invitation.requested.v1", service="accounts"):
    invitation_id: int


@transaction.atomic
def invite(invitation: Invitation) -> Invitation:
    """Save a new invitation. Nothing here depends on whether its address has an account."""
    BY_PERSON.spend(invitation.invited_by_id)
    if invitation.phone:
        sms_budget.require_served(invitation.phone)
        invitation.is_sent = sms_budget.has_provider() and _try_to_spend_sms(invitation.phone)
    else:
        invitation.is_sent = BACKENDS[Channel.EMAIL].is_configured
    invitations.add(invitation)
    if invitation.phone and invitation.is_sent:
        outbox.add(outbox.Job("sms", send, InvitationToSend(Cause(), invitation_id=invitation.pk)))
    return invitation


def _try_to_spend_sms(phone: str) -> bool:
    """An invitation works without its SMS, so nobody who uses up the limits can keep others from inviting."""
    try:
        BY_NUMBER.spend(phone)
        sms_budget.spend("invitations")
    except LimitReached:
        return False
    return True


def send(job: InvitationToSend) -> None:
    """The text has nothing that a user wrote, so nobody can send their own words under the operator's name."""
    if invitation := invitations.still_open().filter(pk=job.invitation_id).first():
        with translation.override(invitation.invited_by.language):
            text = _("You have an invitation. Open the Qapu app with this number.")
        sms.send(invitation.phone, f"{text} {app_links.to('invitations')}".strip())
