"""Finds a project's pumps, each with the time of it that a user may see, and the prices that they may see."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext

from apps.accounts import staff
from apps.accounts.models import Project, User
from apps.devices import access
from apps.devices.models import Device, DeviceKind, Ownership, Placement, Site
from apps.finance import supplies
from apps.finance.supplies import Supply
from apps.finance.terms import Terms
from apps.irrigation.lineage import Lineage, Lineages
from apps.telemetry.history import BEGINNING, END, Span

MAX_PUMPS = 5000
Bounds = Callable[[ZoneInfo], tuple[datetime | None, datetime | None]]  # a period, for a device in this zone


@dataclass(frozen=True)
class Pump:
    device: Device  # its newest
    site: Site | None  # None also if the user may not see it
    lineage: Lineage  # only the time that the user may see
    start: datetime
    end: datetime
    supplies: list[Supply]  # from `start` up to `end`


def devices_in(project: Project, user: User) -> QuerySet[Device]:
    """Return the project's devices that the user may see, without those that were swapped out."""
    return access.devices_of(user).filter(project=project, station__swapped_from=None)


def find(devices: QuerySet[Device], user: User, bounds: Bounds) -> list[Pump]:
    devices = devices.exclude(kind=DeviceKind.WEATHER_STATION).order_by("name", "pk")
    newest_ids = list(devices.values_list("pk", flat=True))
    if len(newest_ids) > MAX_PUMPS:
        raise ValidationError(gettext("A report covers at most {} pumps.").format(MAX_PUMPS), code="too_many")
    lineages = Lineages(newest_ids)
    known = Device.objects.only("name", "time_zone", "owned_since").in_bulk(lineages.device_ids)
    placements, ownerships = defaultdict(list), defaultdict(list)
    for placement in Placement.objects.filter(device__in=known).select_related("site"):
        placement.device = known[placement.device_id]
        placements[placement.device_id].append(placement)
    for ownership in Ownership.objects.filter(device__in=known):
        ownerships[ownership.device_id].append(ownership)
    site_ids = {each.site_id for own in placements.values() for each in own}
    terms = Terms.of_sites(list(access.sites_of(user).filter(pk__in=site_ids).values_list("pk", flat=True)))

    sees_all = staff.sees_all(user, Device)
    now = timezone.now()
    pumps = []
    for device in (known[device_id] for device_id in newest_ids):
        lineage = lineages.at(device.pk, now)
        if not sees_all:
            lineage = Lineage(tuple(lineage.within(_owned_since(device, lineage, ownerships), END)))
        start, end = bounds(device.zone)
        start, end = start or BEGINNING, end or END
        own: list[Supply] = []
        for device_id, since, until in lineage.within(start, end):
            span = Span(device_id, known[device_id].zone, since, until)
            own += supplies.cut(span, placements[device_id], ownerships[device_id], terms)
        sites = [each.site for each in placements[device.pk] if not each.end_time and each.site_id in terms]
        pumps.append(Pump(device, sites[0] if sites else None, lineage, start, end, own))
    return pumps


def _owned_since(device: Device, lineage: Lineage, ownerships: dict[str, list[Ownership]]) -> datetime:
    """An owner who has had the device since it was swapped in also had the one before it."""
    since = device.owned_since or BEGINNING
    for device_id, _, removed in reversed(lineage.spans[:-1]):
        if since > removed:
            break
        since = _start_of_ownership(ownerships[device_id], removed - timedelta.resolution)
    return since


def _start_of_ownership(ownerships: Sequence[Ownership], time: datetime) -> datetime:
    return max((each.start_time for each in ownerships if each.start_time <= time), default=time)
