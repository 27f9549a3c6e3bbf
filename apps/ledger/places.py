"""Where a device was installed during a period, whose it was, and what it measured there."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise

from django.db.models import Q

from apps.accounts.models import User
from apps.devices import access
from apps.devices.models import Device, Placement, Site
from apps.ledger.evidence_file import Nameplate, Place
from apps.telemetry.periods import midnight


def during(
    device: Device, reader: User, start: datetime, end: datetime, reading_times: Sequence[datetime]
) -> list[Place]:
    """A time at a site that the reader may not see is left out.

    A time at no site is listed only if it has readings, or if neither site nor owner changed during the period.
    """
    placements = list(device.placements.filter(_overlapping(start, end)).select_related("site__owner"))
    owners = list(device.ownerships.filter(_overlapping(start, end)).select_related("owner"))
    visible = set(access.sites_of(reader).filter(placements__in=placements).values_list("pk", flat=True))
    places = [
        _at_site(row, max(row.start_time, start), min(row.end_time or end, end))
        for row in placements
        if row.site_id in visible
    ]
    changes = [time for row in placements for time in (row.start_time, row.end_time)]
    changes += [time for row in owners for time in (row.start_time, row.end_time)]
    cuts = sorted({start, end, *(time for time in changes if time and start < time < end)})
    for since, until in pairwise(cuts):
        is_placed = any(row.start_time <= since < (row.end_time or end) for row in placements)
        if not is_placed and (len(cuts) == 2 or any(since <= time < until for time in reading_times)):
            owner = next((row.owner for row in owners if row.start_time <= since < (row.end_time or end)), None)
            places.append(Place(since, until, _name(owner)))
    return sorted(places, key=lambda place: place.start)


def _overlapping(start: datetime, end: datetime) -> Q:
    return Q(start_time__lt=end) & (Q(end_time=None) | Q(end_time__gt=start))


def _name(owner: User | None) -> str:
    return (owner.get_full_name() or owner.username) if owner else ""


def _at_site(placement: Placement, start: datetime, end: datetime) -> Place:
    site = placement.site
    address = ", ".join(str(part) for part in (site.address, site.district, site.province) if part)
    position = None if site.latitude is None or site.longitude is None else (site.latitude, site.longitude)
    equipment = _equipment(site, placement.device_id, start, end)
    return Place(start, end, _name(site.owner), site.name, address, position, equipment)


def _equipment(site: Site, device_id: str, start: datetime, end: datetime) -> list[Nameplate]:
    """The site's equipment, except that of other devices there, and replacements that were added after the period."""
    neighbours = site.placements.filter(_overlapping(start, end)).exclude(device=device_id).values("device")
    rows = list(site.equipment.exclude(device__in=neighbours).select_related("model").order_by("type", "id"))
    there = [row for row in rows if (midnight(row.since, site.zone) if row.since else row.create_time) < end]
    types_then = {row.type_id for row in there}
    return [
        Nameplate(row.type_id, row.name, str(row.model or ""), row.values, row.update_time.astimezone(UTC))
        for row in rows
        if row in there or row.type_id not in types_then
    ]
