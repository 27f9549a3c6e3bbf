"""Cuts a device's or a site's time wherever its owner or its terms change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

from apps.devices.models import Device, Ownership, Placement, Site
from apps.finance.terms import Terms
from apps.telemetry import history, periods
from apps.telemetry.history import Span


@dataclass(frozen=True)
class Supply:
    """A span of a device's time, with its owner then, and the terms of the site at which it was installed."""

    span: Span
    owner_id: int | None
    terms: Terms | None
    zone: ZoneInfo


def of_site(site: Site) -> list[Supply]:
    terms = Terms.of(site)
    placements = site.placements.select_related("device")
    return [Supply(history.of_placement(each), site.owner_id, terms, each.zone) for each in placements]


def of_device(device: Device, since: datetime | None) -> list[Supply]:
    (whole,) = history.of_device(device, since)
    placements = list(device.placements.select_related("site"))
    terms = Terms.of_sites({each.site_id for each in placements})
    return cut(whole, placements, list(device.ownerships.all()), terms)


def cut(
    whole: Span, placements: Sequence[Placement], ownerships: Sequence[Ownership], terms: Mapping[int, Terms]
) -> list[Supply]:
    """Cut a span of one device by its placements and ownerships. A site that is not in `terms` has no prices."""
    rows: list[Placement | Ownership] = [*placements, *ownerships]
    changes = {time for row in rows for time in (row.start_time, row.end_time) if time}
    changes = {time for time in changes if whole.start < time < whole.end}
    supplies = []
    for start, end in pairwise(sorted({whole.start, *changes, whole.end})):
        span = replace(whole, start=start, end=end)
        if placement := next((each for each in placements if _covers(each, start)), None):
            supplies.append(Supply(span, placement.site.owner_id, terms.get(placement.site_id), placement.zone))
        else:
            owner_id = next((each.owner_id for each in ownerships if _covers(each, start)), None)
            supplies.append(Supply(span, owner_id, None, span.zone))
    return supplies


def _covers(row: Placement | Ownership, time: datetime) -> bool:
    return row.start_time <= time < (row.end_time or history.END)


def clip(supplies: Sequence[Supply], start: datetime | None, end: datetime | None) -> list[Supply]:
    return [replace(supply, span=span) for supply in supplies for span in history.clip([supply.span], start, end)]


def clip_to_days(supplies: Sequence[Supply], start: date, end: date) -> list[Supply]:
    """Each supply has the days of its own time zone. The day `end` is not included."""
    clipped = []
    for supply in supplies:
        clipped += clip([supply], periods.midnight(start, supply.zone), periods.midnight(end, supply.zone))
    return clipped


def by_owner(supplies: Sequence[Supply]) -> dict[int | None, list[Supply]]:
    grouped: dict[int | None, list[Supply]] = {}
    for supply in supplies:
        grouped.setdefault(supply.owner_id, []).append(supply)
    return grouped
