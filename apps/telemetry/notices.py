"""Explains why a user sees less history than is stored, and who can correct that."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import TypedDict

from django.db.models import Max
from django.utils.translation import gettext as _

from apps.devices.installation_dates import local_time
from apps.devices.models import Device, Site
from apps.telemetry import days, history, latest, packets, periods
from apps.telemetry.models import WINDOW_MODELS


class Notice(TypedDict):
    code: str
    message: str


def before_ownership(device: Device, since: datetime) -> Notice:
    message = _(
        "Only staff see the readings of {device} from before {since}, when its owner got it."
        " If that was earlier, staff can correct the date in the admin, under Ownerships."
    )
    return Notice(code="BEFORE_OWNERSHIP", message=message.format(device=device.pk, since=local_time(since, device)))


def former_owner(device: Device, until: datetime) -> Notice:
    message = _("The time before {} was a former owner's, and is not shown to the present one.")
    return Notice(code="FORMER_OWNER", message=message.format(local_time(until, device)))


def former_owners_end(device: Device) -> datetime | None:
    return device.ownerships.aggregate(end=Max("end_time"))["end"]


def of_device(device: Device, since: datetime | None, start: datetime | None) -> list[Notice]:
    """The range begins at `start`, and the user may see the device from `since` on."""
    if not since or (start and start >= since):
        return []
    found = []
    until = former_owners_end(device)
    if _has_readings(device, until or history.BEGINNING, since):
        found.append(before_ownership(device, since))
    if until and (not start or start < until):
        found.append(former_owner(device, until))
    return found


def of_site(site: Site, start: datetime | None) -> list[Notice]:
    placements = list(site.placements.select_related("device"))
    if not placements:
        message = _("No device has been installed at this site. Its owner or staff can install one.")
        return [Notice(code="NO_DEVICE", message=message)]
    first = placements[0]
    device = first.device
    if start and start >= first.start_time:
        return []
    taken = [
        *device.placements.filter(end_time__lte=first.start_time).values_list("end_time", flat=True),
        *device.ownerships.filter(end_time__lte=first.start_time).values_list("end_time", flat=True),
    ]
    if not _has_readings(device, max(filter(None, taken), default=history.BEGINNING), first.start_time):
        return []
    message = _(
        "The site has had {device} only since {since}, so its earlier readings are left out."
        " If it came earlier, staff can correct the date in the admin, under Ownerships and Placements."
    ).format(device=device.pk, since=local_time(first.start_time, device))
    return [Notice(code="BEFORE_PLACEMENT", message=message)]


def _has_readings(device: Device, start: datetime, end: datetime) -> bool:
    """Windows outlast the packets."""
    windows = WINDOW_MODELS[periods.DAY].objects.filter(device=device, start_time__gte=start, end_time__lte=end)
    return windows.exists() or packets.exist((device.pk, start, end))


def of_empty_chart(spans: Sequence[history.Span], variables: Collection[str], start: datetime) -> Notice:
    if (horizon := days.horizon()) and start < horizon:
        message = _("Values from before {} were archived. The operator can restore them, under Archives.")
        return Notice(code="ARCHIVED", message=message.format(horizon.date()))
    newest = latest.load([span.device_id for span in spans])
    times = [
        datetime.fromtimestamp(entry[0], UTC).astimezone(span.zone)
        for span in spans
        for name, entry in newest[span.device_id].items()
        if name in variables and span.start.timestamp() <= entry[0] < span.end.timestamp()
    ]
    message = _("There are no values in this range.")
    if times:
        message += " " + _("Choose another: the newest is from {}.").format(max(times).isoformat(" ", "seconds"))
    return Notice(code="NO_VALUES", message=message)
