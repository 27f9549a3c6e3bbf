"""Works through the backlog. This runs in a tick, so that no packet and no stop ever waits for it."""

import logging
import time
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.core import locks, sql, ticks
from apps.core.envelope import Cause, Error
from apps.core.locks import Lock
from apps.core.publishing import publish_all, publish_throttled
from apps.devices.models import Device
from apps.devices.nameplates import Nameplates
from apps.irrigation import backlog, causes, events, lineage, records, spells, usage
from apps.irrigation.lineage import Lineages, Range
from apps.irrigation.models import Assignment, Irrigation
from apps.irrigation.sightings import Reader
from apps.telemetry import amounts, days, periods
from apps.telemetry.amounts import Extent
from apps.telemetry.history import BEGINNING
from apps.telemetry.store import Span

log = logging.getLogger(__name__)

EXTENT_MARGIN = timedelta(days=1)  # A recompute may just have removed an amount's first or last readings.


def advance(
    busy: QuerySet, seconds: float = ticks.SECONDS, importing: QuerySet | None = None, *, is_behind: bool = False
) -> bool:
    """Update all devices but the `busy` ones, whose packets wait. A device that fails holds up no other.

    Of the devices whose imports or recomputes wait, only the new packets are dealt with. Return whether time ran out.
    """
    deadline = time.monotonic() + seconds
    with locks.for_session(Lock.IRRIGATION_TICK) as is_ours:
        while is_ours and (device_ids := backlog.next_devices(busy, importing, is_behind=is_behind)):
            if time.monotonic() > deadline:
                return True
            ticks.process_in_groups("irrigations", device_ids, _update_devices)
    return False


def _update_devices(device_ids: list[str]) -> None:
    try:
        with transaction.atomic():
            locks.hold(Lock.IRRIGATIONS)
            update(backlog.take(device_ids))
    except Exception as exception:
        if len(device_ids) > 1 or sql.is_outage(exception):
            raise
        (device_id,) = device_ids
        log.exception("Cannot update the irrigations of %s", device_id)
        backlog.mark_failed(device_id)
        error = Error.of(exception, "IRRIGATION_ERROR")
        publish_throttled(events.Failed(Cause.of_device(device_id), error, device=device_id), device=device_id)


def update(spans: Sequence[Span]) -> None:
    """Bring up to date whatever depends on the readings in these spans. The caller holds `Lock.IRRIGATIONS`."""
    if not spans:
        return
    lineages = Lineages({device_id for device_id, _, _ in spans})
    devices = Device.objects.only("time_zone", "failed_inputs").in_bulk(lineages.device_ids)
    nameplates = Nameplates(lineages.device_ids)
    reader = Reader(devices, nameplates, floor=days.horizon() or BEGINNING, now=timezone.now())

    waiting = [each for span in spans for each in lineages.ranges(span)]
    while waiting:  # Two devices of one pump take turns, since both would change the same records.
        ranges = list({each.lineage: each for each in waiting}.values())
        waiting = list(set(waiting) - set(ranges))
        changed = _with_amounts(_with_assignments(records.update(ranges, reader)))
        with amounts.read_once():  # The subscribers need the same days' amounts as the spells.
            updated = spells.update([_whole_days(each, devices) for each in changed], devices, lineages, nameplates)
            publish_all(
                events.Updated(Cause.of_device(device_id), start=start, end=end) for device_id, start, end in updated
            )


def _with_assignments(ranges: list[Range]) -> list[Range]:
    """An irrigation that has reached an assignment, or left one, may now be someone else's from its start."""
    assigned = [index for index, rows in enumerate(lineage.overlapping(Assignment, ranges)) if rows]
    widened = list(ranges)
    for index, rows in zip(assigned, lineage.overlapping(Irrigation, [ranges[i] for i in assigned]), strict=True):
        widened[index] = _covering(ranges[index], [time for row in rows for time in (row.start_time, row.end_time)])
    return widened


def _with_amounts(ranges: list[Range]) -> list[Range]:
    """Widen each range to the readings around it, since the amounts between those are shared anew."""
    owners = [
        (index, span)
        for index, each in enumerate(ranges)
        for span in each.lineage.within(each.start - timedelta.resolution, each.end + timedelta.resolution)
    ]
    # A command that has just been matched with one irrigation no longer is with the next.
    times = [[each.end + causes.LONGEST_DELAY] for each in ranges]
    extents = amounts.load_extents({span[0] for _, span in owners})
    for variable in (usage.ENERGY, usage.WATER):
        if near := [(index, span) for index, span in owners if _is_near(span, extents[span[0]].get(variable))]:
            spans = [span for _, span in near]
            at_starts = amounts.readings_around(variable, [(each, start, start) for each, start, _ in spans], extents)
            at_ends = amounts.readings_around(variable, [(each, end, end) for each, _, end in spans], extents)
            found = zip(near, at_starts, at_ends, amounts.load_catch_ups(variable, spans), strict=True)
            for (index, _), at_start, at_end, catch_ups in found:
                times[index] += [time for each in (*at_start[:1], *at_end[-1:]) for time in (each.time, each.end)]
                times[index] += [time for catch_up in catch_ups for time in (catch_up.start, catch_up.end)]
    return [_covering(each, own) for each, own in zip(ranges, times, strict=True)]


def _is_near(span: Span, extent: Extent | None) -> bool:
    """Otherwise, each packet after a meter's last reading would have all the days since then redone."""
    _, start, end = span
    return extent is not None and start - EXTENT_MARGIN <= extent.end and extent.start <= end + EXTENT_MARGIN


def _covering(each: Range, times: Sequence[datetime]) -> Range:
    return Range(each.lineage, min([each.start, *times]), max([each.end, *times]))


def _whole_days(each: Range, devices: Mapping[str, Device]) -> Range:
    """A day may reach across a swap, and the other device's days are those of its own time zone."""
    pump, instant = each.lineage, timedelta.resolution

    def midnight(time: datetime, days_later: int) -> datetime:
        zone = devices[pump.device_at(time)].zone
        return periods.midnight(periods.local_day(time, zone) + timedelta(days_later), zone)

    start = midnight(each.start - instant, 0)  # A first amount belongs to the moment before its reading.
    end = midnight(each.end, 1)
    return Range(pump, midnight(start, 0), midnight(end - instant, 1))
