"""Adds up how long pumps ran, how often they started, and how long they had no supply."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from apps.core import sql
from apps.irrigation import usage
from apps.irrigation.lineage import Lineages
from apps.reports.pumps import Pump
from apps.telemetry.store import Span

# A spell lies within one day and has one device. An outage goes on across a swap, under the device at its start.
# OFFSET 0 keeps the planner from the index of start times, of which it would read a whole season for each pump.
SUMS = """
    SELECT k.n, k.id, spells.*, starts.*, outages.*
    FROM unnest(%s::int4[], %s::varchar[], %s::timestamptz[], %s::timestamptz[], %s::timestamptz[], %s::timestamptz[])
    k(n, id, fitted, removed, since, until), LATERAL (
        SELECT coalesce(extract(epoch FROM sum(until - since)), 0),
            coalesce(sum(nameplate_m3) FILTER (WHERE is_whole), 0),
            array_agg(ARRAY[since, until]) FILTER (WHERE NOT is_whole AND nameplate_m3 > 0)
        FROM (
            SELECT nameplate_m3, start_time >= k.since AND end_time <= k.until AS is_whole,
                greatest(start_time, k.since) AS since, least(end_time, k.until) AS until
            FROM irrigation_spells WHERE device_id = k.id AND end_time > k.since
            AND start_time >= greatest(k.fitted, k.since - interval '2 days') AND start_time < least(k.removed, k.until)
        ) s
    ) spells, LATERAL (
        SELECT count(*)
        FROM (SELECT start_time FROM irrigations WHERE device_id = k.id AND end_time >= k.since OFFSET 0) i
        WHERE start_time >= greatest(k.fitted, k.since) AND start_time < least(k.removed, k.until)
    ) starts, LATERAL (
        SELECT coalesce(extract(epoch FROM sum(least(end_time, k.until) - greatest(start_time, k.since))), 0)
        FROM (SELECT start_time, end_time FROM outages WHERE device_id = k.id AND end_time > k.since OFFSET 0) o
        WHERE start_time >= k.fitted AND start_time < least(k.removed, k.until)
    ) outages
"""


@dataclass
class Running:
    seconds: Decimal = Decimal(0)
    nameplate_m3: Decimal = Decimal(0)  # the water that was estimated, since nothing measured it
    starts: int = 0
    outage_seconds: Decimal = Decimal(0)


def of(pumps: Sequence[Pump]) -> list[Running]:
    found = [Running() for _ in pumps]
    keys = [(number, *span, pump.start, pump.end) for number, pump in enumerate(pumps) for span in pump.lineage.spans]
    cut: list[tuple[Running, Span]] = []
    rows = sql.fetch(SUMS, sql.columns(keys)) if keys else []
    for number, device_id, seconds, nameplate_m3, cut_spells, starts, outage_seconds in rows:
        found[number].seconds += seconds
        found[number].nameplate_m3 += nameplate_m3
        found[number].starts += starts
        found[number].outage_seconds += outage_seconds
        cut += [(found[number], (device_id, start, end)) for start, end in cut_spells or ()]

    # A spell that the period cuts may have been measured for a part of its time, so it cannot be shared by time.
    spans = [span for _, span in cut]
    for (ran, _), used in zip(cut, usage.read(spans, Lineages({span[0] for span in spans})), strict=True):
        ran.nameplate_m3 += Decimal(usage.total(used.water.from_nameplate))
    return found
