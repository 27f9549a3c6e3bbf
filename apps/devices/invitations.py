"""Sharing a device or a project by invitation.

Whoever holds an invitation's code may accept it once, so no unproven e-mail address decides. The holder of a verified
number is shown the codes of the invitations to that number.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.accounts.projects import projects_of
from apps.core.envelope import Cause, Conflict
from apps.core.publishing import publish
from apps.devices import access, events
from apps.devices.field_errors import field_error
from apps.devices.models import Invitation

LIFETIME = timedelta(days=14)
INSTALLATION_LIFETIME = timedelta(days=180)  # a device that is fitted in autumn may not be needed until spring
MAX_OPEN_ON_DEVICE = 20
MAX_OPEN_ON_PROJECT = 500


def still_open() -> QuerySet[Invitation]:
    return Invitation.objects.filter(expire_time__gt=timezone.now())


def to_number(phone: str) -> QuerySet[Invitation]:
    return still_open().filter(phone=phone).exclude(phone="")


def received_by(user: User) -> QuerySet[Invitation]:
    return to_number(user.verified_phone)


def code_of(invitation: Invitation) -> str:
    """Derived from the secret key, so that it is stored nowhere."""
    facts = f"{invitation.pk} {invitation.device_id} {invitation.role} {invitation.expire_time.timestamp()}"
    return f"{invitation.pk}-{salted_hmac('invitation', facts, algorithm='sha256').hexdigest()[:24]}"


def mailed_code_of(invitation: Invitation) -> str:
    """It works like the code that the sender is shown. Its end is only in the e-mail, and so proves the address."""
    code = code_of(invitation)
    return f"{code}-{salted_hmac('mailed invitation', code, algorithm='sha256').hexdigest()[:12]}"


def proved_address(invitation: Invitation, code: str) -> str:
    """The sender may have given their own address, and could then reset the password of an account that has it."""
    return invitation.email if constant_time_compare(mailed_code_of(invitation), code.strip()) else ""


@transaction.atomic
def add(invitation: Invitation) -> None:
    """A number has one invitation to a device or project, so a new one replaces it."""
    others = still_open().filter(device=invitation.device, project=invitation.project)
    if invitation.phone:
        others.filter(phone=invitation.phone).delete()
    limit = MAX_OPEN_ON_DEVICE if invitation.device else MAX_OPEN_ON_PROJECT
    if others.count() >= limit:
        message = _("At most {} invitations can be open here at once.").format(limit)
        raise Conflict("TOO_MANY", message, details={"limit": limit})
    invitation.expire_time = timezone.now() + (INSTALLATION_LIFETIME if invitation.installed_since else LIFETIME)
    invitation.save()
    cause = Cause.of_device(invitation.device_id)
    publish(events.Invited(cause, invitation_id=invitation.pk, role=invitation.role, by=invitation.invited_by_id))


def is_valid(invitation: Invitation) -> bool:
    """An invitation ends with its sender's rights. An installation has been made, and outlasts the technician's."""
    if invitation.installed_since:
        return True
    if invitation.device_id:
        return access.may(invitation.invited_by, invitation.device_id, access.OWNER)
    return projects_of(invitation.invited_by, to_manage=True).filter(invitations=invitation).exists()


def with_code(code: str) -> Invitation | None:
    number = code.strip().partition("-")[0]
    found = still_open().filter(pk=number).first() if number.isascii() and number.isdigit() else None
    if found and (constant_time_compare(code_of(found), code.strip()) or proved_address(found, code)):
        return found if is_valid(found) else None
    return None


def find(code: str) -> Invitation:
    if found := with_code(code):
        return found
    raise field_error("code", _("This invitation does not exist, has expired or has been used."), code="does_not_exist")
