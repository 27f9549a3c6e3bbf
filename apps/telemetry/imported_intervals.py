"""Keeps the ends of imported amounts' intervals, in their table and its blocks."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from apps.blocks import reading
from apps.blocks.reading import Blocks, Span
from apps.core import partitions, sql
from apps.telemetry.models import ImportedInterval

Ends = dict[datetime, datetime]  # by the time of the reading
WITHIN = """
    SELECT s.n, i.device_time, i.end_time
    FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[]) WITH ORDINALITY s(id, since, until, n), LATERAL (
        SELECT * FROM imported_intervals WHERE device_id = s.id AND variable = %s
        AND device_time >= s.since AND device_time < s.until AND device_time >= %s AND device_time < %s OFFSET 0
    ) i
"""


def ends(spans: Sequence[Span], variable: str) -> list[Ends]:
    return reading.read([ImportedInterval], spans, lambda blocks: ends_in(blocks, spans, variable))


def ends_in(blocks: Blocks, spans: Sequence[Span], variable: str) -> list[Ends]:
    compacted = blocks.rows(ImportedInterval, spans, ["variable", "device_time", "end_time"])
    found = [{time: end for name, time, end in rows if name == variable} for rows in compacted]
    device_ids, since, until = sql.columns(spans)
    for number, time, end in sql.fetch(WITHIN, [device_ids, since, until, variable, min(since), max(until)]):
        found[number - 1][time] = end
    return found


def add(intervals: Sequence[ImportedInterval]) -> None:
    """One that is stored already stays as it is."""
    partitions.ensure([ImportedInterval], (each.device_time for each in intervals))
    for variable in sorted({each.variable for each in intervals}):
        own = [each for each in intervals if each.variable == variable]
        spans = [(each.device_id, each.device_time, each.device_time + timedelta.resolution) for each in own]
        new = [each for each, stored in zip(own, ends(spans, variable), strict=True) if not stored]
        ImportedInterval.objects.bulk_create(new, ignore_conflicts=True)
