"""Adds up the water that was drawn, for a quota and a report alike: all of WATER_DELTA, and the nameplate's rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from apps.core import sql
from apps.irrigation import usage
from apps.irrigation.lineage import Lineages
from apps.telemetry import amounts
from apps.telemetry.store import Span

SPANS_PER_READ = 100  # Each is at most a day long. This bounds the memory.
# It sums the days and the spells that lie wholly within each span, and lists the parts of those that the span cuts.
SUMS = """
    SELECT k.n, k.id, days.*, spells.*
    FROM unnest(%s::int4[], %s::varchar[], %s::timestamptz[], %s::timestamptz[]) k(n, id, since, until), LATERAL (
        SELECT sum(m3) FILTER (WHERE is_whole), sum(estimated_m3) FILTER (WHERE is_whole),
            array_agg(ARRAY[greatest(start_time, k.since), least(end_time, k.until)]) FILTER (WHERE NOT is_whole)
        FROM (
            SELECT *, start_time >= k.since AND end_time <= k.until AS is_whole FROM report_days
            WHERE device_id = k.id AND day BETWEEN k.since::date - 1 AND k.until::date + 1
            AND m3 IS NOT NULL AND start_time < k.until AND end_time > k.since
        ) d
    ) days, LATERAL (
        SELECT sum(nameplate_m3) FILTER (WHERE is_whole), extract(epoch FROM sum(until - since)),
            extract(epoch FROM sum(until - since) FILTER (WHERE m3 IS NULL)),
            array_agg(ARRAY[since, until]) FILTER (WHERE NOT is_whole AND nameplate_m3 > 0)
        FROM (
            SELECT m3, nameplate_m3, start_time >= k.since AND end_time <= k.until AS is_whole,
                greatest(start_time, k.since) AS since, least(end_time, k.until) AS until
            FROM irrigation_spells WHERE device_id = k.id AND end_time > k.since
            AND start_time >= k.since - interval '2 days' AND start_time < k.until
        ) s
    ) spells
"""


@dataclass
class Water:
    m3: float = 0
    estimated_m3: float = 0  # the part that is from the nameplate, or from readings over 65 minutes apart
    unknown_hours: float = 0  # of running, with neither a reading nor a nameplate
    seconds: Decimal = Decimal(0)  # of all running

    def add(self, m3: float, *, is_estimated: bool) -> None:
        self.m3 += m3
        self.estimated_m3 += m3 if is_estimated else 0


def used(wells: Sequence[Sequence[Span]]) -> list[Water]:
    """Return the water of each well, which is given as its devices' spans."""
    found = [Water() for _ in wells]
    keys = [(number, *span) for number, spans in enumerate(wells) for span in spans]
    cut_days: list[tuple[Water, Span]] = []
    cut_spells: list[tuple[Water, Span]] = []
    rows = sql.fetch(SUMS, sql.columns(keys)) if keys else []
    for number, device_id, m3, estimated_m3, days, nameplate_m3, seconds, unknown_seconds, spells in rows:
        water = found[number]
        water.m3 += m3 or 0
        water.estimated_m3 += estimated_m3 or 0
        water.add(float(nameplate_m3 or 0), is_estimated=True)
        water.seconds += seconds or 0
        water.unknown_hours += float(unknown_seconds or 0) / 3600
        cut_days += [(water, (device_id, start, end)) for start, end in days or ()]
        cut_spells += [(water, (device_id, start, end)) for start, end in spells or ()]

    for first in range(0, len(cut_days), SPANS_PER_READ):
        some = cut_days[first : first + SPANS_PER_READ]
        every = amounts.stretches_within(usage.WATER, [span for _, span in some])
        for (water, (_, start, end)), stretches in zip(some, every, strict=True):
            for stretch in stretches:
                water.add(stretch.share(start, end), is_estimated=stretch.is_estimated)

    # A spell may have been measured for a part of its time, so it cannot be shared by time.
    spans = [span for _, span in cut_spells]
    for (water, _), own in zip(cut_spells, usage.read(spans, Lineages({span[0] for span in spans})), strict=True):
        water.add(usage.total(own.water.from_nameplate), is_estimated=True)
    return found
