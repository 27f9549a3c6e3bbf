"""Cuts the irrigations of whole local days into spells, and gives each its energy and water."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise

from apps.accounts.models import SYSTEM_ID
from apps.core import sql
from apps.devices.models import Device
from apps.devices.nameplates import Nameplates
from apps.finance.arithmetic import rounded
from apps.irrigation import causes, lineage, records, usage
from apps.irrigation.causes import Turn
from apps.irrigation.lineage import Lineages, Range
from apps.irrigation.models import PLACES, Assignment, Irrigation, Spell
from apps.irrigation.usage import Usage, Used
from apps.telemetry import periods
from apps.telemetry.store import Span

# At a swap, the old device's placement ends a moment before the new one's begins. That moment is no spell of its own.
HANDOVER_TIMES = """
    SELECT device_id, unnest(ARRAY[start_time, CASE WHEN NOT EXISTS (
        SELECT FROM swaps WHERE old_id = device_id AND time BETWEEN end_time AND end_time + interval '10 seconds'
    ) THEN end_time END]) FROM placements WHERE device_id = ANY(%(devices)s)
    UNION SELECT device_id, unnest(ARRAY[start_time, end_time]) FROM ownerships WHERE device_id = ANY(%(devices)s)
"""
# After a change of time zone, a spell may lie across the new midnight.
DELETE_SPELLS = """
    DELETE FROM irrigation_spells WHERE id IN (
        SELECT s.id FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[]) k(id, since, until), LATERAL (
            SELECT id FROM irrigation_spells
            WHERE device_id = k.id AND start_time > k.since - interval '2 days' AND start_time < k.until
            AND (start_time >= k.since OR end_time > k.since) OFFSET 0
        ) s
    )
"""
COLUMNS = [field.attname for field in Spell._meta.concrete_fields if not field.primary_key]
Turns = dict[Irrigation, list[Turn]]


def update(
    ranges: Sequence[Range], devices: Mapping[str, Device], lineages: Lineages, plates: Nameplates
) -> list[Span]:
    """Replace the spells of the days that the ranges touch, and return those days as each device's span."""
    spans, all_turns = [], []
    for each, turns in zip(ranges, _explain(ranges), strict=True):
        for span in each.lineage.within(each.start, each.end):
            spans.append(span)
            all_turns.append(turns)
    if not spans:
        return []
    sql.execute(DELETE_SPELLS, sql.columns(spans))

    running = [(span, turns) for span, turns in zip(spans, all_turns, strict=True) if turns]
    used = usage.read([span for span, _ in running], lineages, plates)
    handovers = _handover_times({span[0] for span, _ in running})
    spells: list[Spell] = []
    for (span, turns), own in zip(running, used, strict=True):
        device_id, start, end = span
        zone = devices[device_id].zone
        days = periods.days_between(periods.local_day(start, zone), periods.local_day(end, zone) + timedelta(1))
        spells += _cut(span, turns, {*handovers[device_id], *(periods.midnight(day, zone) for day in days)}, own)
    if spells:
        sql.copy(Spell, COLUMNS, ([getattr(spell, name) for name in COLUMNS] for spell in spells))
    return spans


def _explain(ranges: Sequence[Range]) -> list[Turns]:
    """Store who started each irrigation of the ranges and why it ended. Return each range's irrigations with turns."""
    reaches = [each._replace(start=each.start - causes.LONGEST_DELAY) for each in ranges]
    near = lineage.overlapping(Irrigation, reaches)
    extents = [
        Range(each.lineage, rows[0].start_time - causes.LONGEST_DELAY, rows[-1].end_time)
        for each, rows in zip(ranges, near, strict=True)
        if rows
    ]
    context = zip(
        lineage.overlapping(Irrigation, extents),
        causes.commands_around(extents),
        lineage.overlapping(Assignment, extents),
        causes.sales_within(extents),
        strict=True,
    )
    found: list[Turns] = [{} for _ in ranges]
    changed = []
    for each, turns, is_running in zip(ranges, found, map(bool, near), strict=True):
        irrigations, commands, assignments, sales = next(context) if is_running else ([], [], [], [])
        for previous, irrigation in pairwise([None, *irrigations]):
            if irrigation and irrigation.end_time >= each.start and irrigation.start_time <= each.end:
                start = causes.start_command(irrigation, commands, previous)
                turns[irrigation] = causes.turns(irrigation, start, commands, assignments, sales)
                if _set_causes(irrigation, start, causes.end_reason(irrigation, commands)):
                    changed.append(irrigation)
    records.save_all(Irrigation, changed)
    return found


def _set_causes(irrigation: Irrigation, start: causes.Sent | None, end_reason: str) -> bool:
    """Return whether they have changed."""
    old = irrigation.source, irrigation.started_by_id, irrigation.end_reason
    irrigation.source = start.source if start else ""
    irrigation.started_by_id = start.author_id if start and start.author_id != SYSTEM_ID else None
    irrigation.end_reason = end_reason
    return old != (irrigation.source, irrigation.started_by_id, irrigation.end_reason)


def _handover_times(device_ids: Collection[str]) -> dict[str, list[datetime]]:
    times = defaultdict(list)
    for device_id, time in sql.fetch(HANDOVER_TIMES, {"devices": list(device_ids)}) if device_ids else ():
        if time:
            times[device_id].append(time)
    return times


def _cut(span: Span, all_turns: Turns, cuts: Collection[datetime], used: Usage) -> Iterator[Spell]:
    device_id, since, until = span
    for irrigation, turns in all_turns.items():
        start, end = max(irrigation.start_time, since), min(irrigation.end_time, until)
        if start >= end and not (irrigation.start_time == irrigation.end_time and since <= start < until):
            continue
        starts = [turn.start for turn in turns]
        inner = sorted({time for time in (*cuts, *starts) if start < time < end})
        for first, last in pairwise([start, *inner, end]):
            turn = turns[bisect_right(starts, first) - 1]
            own = used.within(first, last)
            yield Spell(
                irrigation_id=irrigation.pk,
                device_id=device_id,
                start_time=first,
                end_time=last,
                user_id=turn.user_id,
                field=turn.field,
                seconds=_decimal((last - first).total_seconds()),
                kwh=_whole(own.energy),
                estimated_kwh=_decimal(usage.total(own.energy.estimated)),
                m3=_whole(own.water),
                estimated_m3=_decimal(usage.total(own.water.estimated)),
                nameplate_m3=_decimal(usage.total(own.water.from_nameplate)),
            )


def _whole(used: Used) -> Decimal | None:
    stretches = used.stretches
    return _decimal(usage.total(stretches)) if stretches else None


def _decimal(value: float) -> Decimal:
    return rounded(Decimal(value), PLACES)
