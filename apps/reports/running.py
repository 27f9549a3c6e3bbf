"""Adds up how often pumps started, and how long they had no supply."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from apps.core import sql
from apps.reports.pumps import Pump

# An outage goes on across a swap, under the device at its start.
# OFFSET 0 keeps the planner from the index of start times, of which it would read a whole season for each pump.
SUMS = """
    SELECT k.n, starts.*, outages.*
    FROM unnest(%s::int4[], %s::varchar[], %s::timestamptz[], %s::timestamptz[], %s::timestamptz[], %s::timestamptz[])
    k(n, id, fitted, removed, since, until), LATERAL (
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
    starts: int = 0
    outage_seconds: Decimal = Decimal(0)


def of(pumps: Sequence[Pump]) -> list[Running]:
    found = [Running() for _ in pumps]
    keys = [(number, *span, pump.start, pump.end) for number, pump in enumerate(pumps) for span in pump.lineage.spans]
    rows = sql.fetch(SUMS, sql.columns(keys)) if keys else []
    for number, starts, outage_seconds in rows:
        found[number].starts += starts
        found[number].outage_seconds += outage_seconds
    return found
