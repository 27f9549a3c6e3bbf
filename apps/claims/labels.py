"""Issuing a label's code, and claiming a device with it."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from apps.accounts import staff
from apps.accounts.models import User
from apps.claims import claim_codes, events
from apps.claims.models import Label
from apps.codes import guesses
from apps.codes.limits import HOUR, Limit
from apps.core.envelope import Cause, Conflict
from apps.core.publishing import publish
from apps.devices import invitations, ownership
from apps.devices.models import Authority, Device
from apps.handovers import devices as handovers

WRONG_BY_PERSON = Limit("wrong claim codes by person", 10, HOUR)


@transaction.atomic
def issue(device: Device, by: User) -> str:
    """Return a new code, which cannot be shown again. An earlier one stops working."""
    ownership.lock(device)
    require_unowned(device)
    code = claim_codes.new()
    Label.objects.update_or_create(device=device, defaults={"digest": claim_codes.digest(code), "issued_by": by})
    publish(events.LabelIssued(Cause.of_device(device.pk), by=by.pk))
    return code


@transaction.atomic
def issue_missing(devices: QuerySet[Device], by: User) -> list[tuple[Device, str]]:
    """Devices that have a code are left out, because their labels may be on a wall already."""
    wanting = Device.objects.filter(pk__in=ownership.lock_all(devices), is_active=True, claim_label=None)
    unowned = wanting.exclude(authorities__role=Authority.Role.OWNER)
    return [(device, issue(device, by)) for device in unowned.order_by("pk")]


def require_unowned(device: Device) -> None:
    if ownership.owner_of(device):
        raise Conflict("HAS_OWNER", _("This device has an owner; transfer it instead."))
    if not device.is_active:
        raise Conflict("INACTIVE_DEVICE", _("This device is not active."))


def with_code(code: str) -> Label | None:
    return Label.objects.filter(digest=claim_codes.digest(code), device__is_active=True).first()


def find(code: str, user: User, address: str) -> Label:
    """Return the code's label, or count a wrong guess and raise."""
    guesses.BY_ADDRESS.check(address)
    WRONG_BY_PERSON.check(user.pk)
    if label := with_code(code):
        return label
    WRONG_BY_PERSON.add(user.pk)
    raise guesses.wrong(address, "code", _("This code is wrong, has expired or has been used."), "does_not_exist")


@transaction.atomic
def claim(label: Label, user: User) -> None:
    ownership.lock_new_owner(user)
    ownership.lock(label.device)
    if not Label.objects.filter(pk=label.pk, digest=label.digest).exists():
        raise Conflict("CODE_USED", _("This code is wrong, has expired or has been used."))
    if not staff.may_give_role(label.issued_by, user):
        raise Conflict("GRANT_TO_SELF", str(staff.GRANT_TO_SELF))
    installation = invitations.still_open().filter(device=label.device, installed_since__isnull=False).first()
    if not installation:
        ownership.install(label.device, user)
    elif installation.phone == user.verified_phone:
        handovers.accept_invitation(invitations.code_of(installation), user)
    else:
        raise Conflict("RESERVED", _("This device was installed for another phone number."))
