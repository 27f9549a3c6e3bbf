"""Since when an owner or a site has had a device. Staff may correct either, but never into another owner's time."""

from datetime import UTC, datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices import events, ownership
from apps.devices.field_errors import field_error
from apps.devices.models import Device, Ownership, Placement, Site

EARLIEST = datetime(2019, 1, 1, tzinfo=UTC)  # No reading is older.


def local_time(moment: datetime, device: Device) -> str:
    """Rounded up to the second, so that a limit which a message names can be typed back in."""
    rounded = moment + timedelta(microseconds=-moment.microsecond % 1_000_000)
    return rounded.astimezone(device.zone).isoformat(" ")


@transaction.atomic
def install_since(device: Device, owner: User, site: Site | None, since: datetime | None) -> None:
    """Install a device that its owner has had since an earlier date, if one is given."""
    ownership.install(device, owner, site)
    if since:
        correct_ownership(device.ownerships.get(end_time=None), since)


@transaction.atomic
def correct_ownership(owned: Ownership, since: datetime) -> None:
    """A site that has had the device from the owner's first moment keeps doing so."""
    device = owned.device
    ownership.lock(device)
    owned.refresh_from_db()
    _check_range(since, owned.end_time, device)
    _check_after(device.ownerships.filter(id__lt=owned.pk).last(), since, device)

    placements = device.placements.filter(site__owner=owned.owner_id, start_time__gte=owned.start_time)
    if owned.end_time:
        placements = placements.filter(end_time__lte=owned.end_time)
    first = placements.first()
    if first and (first.start_time == owned.start_time or first.start_time < since):
        if first.end_time and first.end_time <= since:
            raise _limit_error(_("The device had already left a site of this owner by {}."), first.end_time, device)
        first.start_time = since
        first.save()

    publish(events.OwnershipCorrected(Cause.of_device(device.pk), ownership=owned.pk, old=owned.start_time, new=since))
    owned.start_time = since
    owned.save()
    if not owned.end_time:
        device.owned_since = since
        device.save()


@transaction.atomic
def correct_placement(placement: Placement, since: datetime) -> None:
    """If the device came straight from another site of the same owner, its time there ends at the new date."""
    device = placement.device
    ownership.lock(device)
    placement.refresh_from_db()
    _check_range(since, placement.end_time, device)
    owned = device.ownerships.filter(owner=placement.site.owner_id, start_time__lte=placement.start_time).last()
    owned_since = owned.start_time if owned else placement.start_time
    if since < owned_since:
        message = _("The site's owner has had the device only since {}. Correct that first, under Ownerships.")
        raise _limit_error(message, owned_since, device)

    former = device.placements.filter(id__lt=placement.pk, start_time__gte=owned_since).last()
    if former and former.end_time and (since < former.end_time or former.end_time == placement.start_time):
        if since < former.start_time:
            message = _("The device came to its former site at {}. Correct that placement first.")
            raise _limit_error(message, former.start_time, device)
        former.end_time = since
        former.save()

    cause = Cause.of_device(device.pk)
    publish(events.PlacementCorrected(cause, placement=placement.pk, old=placement.start_time, new=since))
    placement.start_time = since
    placement.save()


def check_new_ownership(device: Device, since: datetime) -> None:
    """Raise if the device's next owner could not have had it since then."""
    _check_range(since, None, device)
    _check_after(device.ownerships.last(), since, device)


def _check_after(former: Ownership | None, since: datetime, device: Device) -> None:
    if former and former.end_time and since < former.end_time:
        message = _("That reaches into a former owner's time, which lasted until {}.")
        raise _limit_error(message, former.end_time, device)


def _check_range(since: datetime, end: datetime | None, device: Device) -> None:
    if since < EARLIEST:
        raise _limit_error(_("Qapu keeps nothing from before {}."), EARLIEST, device)
    if end and since >= end:
        raise _limit_error(_("It must be before its end, which is {}."), end, device)
    if since > timezone.now():
        raise field_error("since", _("It is in the future."), code="in_future")


def _limit_error(message: str, limit: datetime, device: Device) -> ValidationError:
    return field_error("since", message.format(local_time(limit, device)), code="out_of_range")
