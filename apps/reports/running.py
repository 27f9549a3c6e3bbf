"""Adds up how long pumps ran, how often they started, and how long they had no supply."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from apps.core import sql
from apps.reports.pumps import Pump

# A spell lies within one day and has one device. An outage goes on across a swap, under the device at its start.
SUMS = """
    SELECT k.n, spells.*, starts.*, outages.*
    FROM unnest(%s::int4[], %s::varchar[], %s::timestamptz[], %s::timestamptz[], %s::timestamptz[], %s::timestamptz[])
    k(n, id, fitted, removed, since, until), LATERAL (
        SELECT coalesce(sum(CASE WHEN is_whole THEN seconds ELSE inside END), 0),
            coalesce(sum(CASE WHEN is_whole THEN nameplate_m3 ELSE nameplate_m3 * inside / seconds END), 0)
        FROM (
            SELECT seconds, nameplate_m3, start_time >= k.since AND end_time <= k.until AS is_whole,
                extract(epoch FROM least(end_time, k.until) - greatest(start_time, k.since)) AS inside
            FROM irrigation_spells WHERE device_id = k.id AND end_time > k.since AND start_time < end_time
            AND start_time >= greatest(k.fitted, k.since - interval '2 days') AND start_time < least(k.removed, k.until)
        ) s
    ) spells, LATERAL (
        SELECT count(*) FROM irrigations WHERE device_id = k.id AND end_time >= k.since
        AND start_time >= greatest(k.fitted, k.since) AND start_time < least(k.removed, k.until)
    ) starts, LATERAL (
        SELECT coalesce(extract(epoch FROM sum(least(end_time, k.until) - greatest(start_time, k.since))), 0)
        FROM outages WHERE device_id = k.id AND end_time > k.since
        AND start_time >= k.fitted AND start_time < least(k.removed, k.until)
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
    for number, seconds, nameplate_m3, starts, outage_seconds in sql.fetch(SUMS, sql.columns(keys)) if keys else ():
        found[number].seconds += seconds
        found[number].nameplate_m3 += nameplate_m3
        found[number].starts += starts
        found[number].outage_seconds += outage_seconds
    return found
