"""Grants, installation and placement. What takes a device from someone is in `apps.handovers`."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.core import locks
from apps.core.envelope import Cause, Conflict
from apps.core.locks import Lock
from apps.core.publishing import publish
from apps.devices import events
from apps.devices.field_errors import field_error
from apps.devices.models import Authority, Device, Placement, Site
from apps.devices.models.equipment import detach


def lock(device: Device) -> None:
    locks.hold_rows(Lock.DEVICE, Device.objects.filter(pk=device.pk).only("pk"))
    device.refresh_from_db()


def lock_all(devices: QuerySet[Device]) -> set[str]:
    """Lock these devices' rows and return their ids. A swap that ends during the wait may add a device to them."""
    locked: set[str] = set()
    while more := set(devices.values_list("pk", flat=True)) - locked:
        locks.hold_rows(Lock.DEVICE, Device.objects.filter(pk__in=more).only("pk"))
        locked |= more
    return locked


def lock_person(user: User) -> User:
    """Lock the user's row, and return it as it is after the wait."""
    return locks.hold_rows(Lock.USER, User.objects.filter(pk=user.pk))[0]


def lock_new_owner(user: User) -> None:
    if not lock_person(user).is_active:
        raise Conflict("INACTIVE_USER", _("This user's account is deactivated or deleted."))


def owner_of(device: Device) -> User | None:
    return User.objects.filter(authorities__device=device, authorities__role="owner").first()


@transaction.atomic
def grant(device: Device, user: User, role: str, email: str = "", *, is_accepted: bool = True) -> Authority:
    assert role != Authority.Role.OWNER
    lock(device)
    if device.authorities.filter(user=user).exists():
        raise Conflict("ALREADY_GRANTED", _("This user already has a role on this device."))
    publish(events.Granted(Cause.of_device(device.pk), user=user.pk, role=role))
    return device.authorities.create(user=user, role=role, email=email, is_accepted=is_accepted)


@transaction.atomic
def install(device: Device, owner: User, site: Site | None = None) -> None:
    lock_new_owner(owner)
    lock(device)
    if owner_of(device):
        raise Conflict("HAS_OWNER", _("This device has an owner; transfer it instead."))
    device.authorities.update_or_create(user=owner, defaults={"role": Authority.Role.OWNER, "is_accepted": True})
    device.invitations.all().delete()
    device.owned_since = timezone.now()
    device.save()
    record_owner(device, owner)
    place(device, site)
    publish(events.Installed(Cause.of_device(device.pk), owner=owner.pk))


def record_owner(device: Device, owner: User | None) -> None:
    """End the former owner's time at the device's `owned_since`, and begin the new one's there."""
    assert device.owned_since
    device.ownerships.filter(end_time=None).update(end_time=device.owned_since, update_time=timezone.now())
    if owner:
        device.ownerships.create(owner=owner, start_time=device.owned_since)


@transaction.atomic
def place(device: Device, site: Site | None) -> None:
    """Put a device at one of its owner's sites, or at none. Its first site gets all its time with that owner."""
    current = device.placements.filter(end_time=None).first()
    if (current.site if current else None) == site:
        return
    if site and site.owner != owner_of(device):
        raise field_error("site", _("A device can be installed only at a site of its own owner."), code="other_owner")
    now = timezone.now()
    if current:
        current.end_time, current.time_zone = now, device.time_zone
        current.save()
        detach(device.equipment.all())
    if site:
        owned_since = device.owned_since or now
        had_site = device.placements.filter(end_time__gt=owned_since).exists()
        placement = Placement.objects.create(site=site, device=device, start_time=now if had_site else owned_since)
        publish(events.Placed(Cause.of_device(device.pk), site=site.pk, since=placement.start_time))
