"""Sharing by invitation. Whoever holds its code may accept it once, so no unproven e-mail address decides."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.core.envelope import Cause, Conflict
from apps.core.publishing import publish
from apps.devices import access, events
from apps.devices.field_errors import field_error
from apps.devices.models import Device, Invitation

LIFETIME = timedelta(days=14)
MAX_OPEN = 20


def still_open() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expire_time__gt=timezone.now())


def code_of(invitation: Invitation) -> str:
    """Derived from the secret key, so that it is stored nowhere."""
    facts = f"{invitation.pk} {invitation.device_id} {invitation.role} {invitation.expire_time.timestamp()}"
    return f"{invitation.pk}-{salted_hmac('invitation', facts, algorithm='sha256').hexdigest()[:24]}"


@transaction.atomic
def invite(device: Device, email: str, role: str, by: User) -> Invitation:
    if still_open().filter(device=device).count() >= MAX_OPEN:
        message = _("A device has at most {} open invitations.").format(MAX_OPEN)
        raise Conflict("TOO_MANY", message, details={"limit": MAX_OPEN})
    invitation = device.invitations.create(email=email, role=role, invited_by=by, expire_time=timezone.now() + LIFETIME)
    publish(events.Invited(Cause.of_device(device.pk), invitation_id=invitation.pk, role=role, by=by.pk))
    return invitation


def find(code: str) -> Invitation:
    number = code.strip().partition("-")[0]
    found = still_open().filter(pk=number).first() if number.isascii() and number.isdigit() else None
    is_right_code = found and constant_time_compare(code_of(found), code.strip())
    if found and is_right_code and access.may(found.invited_by, found.device_id, access.OWNER):
        return found
    raise field_error("code", _("This invitation does not exist, has expired or has been used."), code="does_not_exist")
