"""Reads and deletes the rows of `counter_readings`, in their table and its blocks."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import starmap
from math import inf

import msgspec

from apps.core import sql
from apps.pipeline import compacted, counters, phase_counters, water
from apps.pipeline.compacted import CounterId
from apps.pipeline.counters import Booking
from apps.telemetry import catalogue
from apps.telemetry.store import Sample

WATER = "WATER"


class CounterRow(msgspec.Struct):
    device_id: str
    energy: str
    device_time: datetime
    stream_id: int
    parts: list[float | None]
    scales: list[float]
    max_rate: float | None
    amount: float | None = None
    is_partial: bool = False
    since: datetime | None = None
    state: bytes | None = None  # None until the row is stored

    @property
    def key(self) -> tuple[str, str, datetime, int]:
        return self.device_id, self.energy, self.device_time, self.stream_id

    @property
    def sample(self) -> Sample:
        return Sample(self.device_id, self.device_time, self.stream_id, {})

    @property
    def sort_key(self) -> tuple[object, ...]:
        """Readings with equal times are ordered by their content, so that their order of arrival does not matter."""
        parts = [-inf if part is None else part for part in self.parts]
        return self.device_time, self.level, parts, self.scales, self.stream_id

    @property
    def level(self) -> float:
        parts = self.parts[phase_counters.PHASE_COUNT :] or self.parts  # the total, if it came beside the phases
        return sum(part for part in parts if part is not None)

    def as_total(self) -> water.Total:
        is_accepted = phase_counters.is_accepted(decode_state(self.state or b""), self.device_time.timestamp())
        return water.Total(self.device_time, self.stream_id, is_accepted, self.amount, self.since)

    def has_booked(self, booking: Booking) -> bool:
        if self.state is None or (self.amount, self.is_partial) != (booking.amount, booking.is_partial):
            return False
        return self.is_unconfirmed(decode_state(self.state)) == self.is_unconfirmed(booking.state)

    def is_unconfirmed(self, state: counters.State) -> bool:
        """Recipes of version 1, which have no `max_rate`, flag nothing. Nor does rain, whose total often rests at 0."""
        if self.amount is not None or self.max_rate is None or self.energy not in catalogue.ENERGIES:
            return False
        return not phase_counters.is_accepted(state, self.device_time.timestamp())


COLUMNS = CounterRow.__struct_fields__  # Its fields are named after the table's columns.
SELECT = f"SELECT {', '.join(COLUMNS)} FROM counter_readings WHERE device_id = k.id"
# For each counter, the readings within a range of time and those at the nearest times before and after it
READINGS_AROUND = f"""
    SELECT r.*
    FROM unnest(%s::varchar[], %s::varchar[], %s::timestamptz[], %s::timestamptz[]) k(id, kind, since, until),
    LATERAL (
        ({SELECT} AND energy = k.kind AND device_time < k.since ORDER BY device_time DESC FETCH FIRST 1 ROW WITH TIES)
        UNION ALL ({SELECT} AND energy = k.kind AND device_time BETWEEN k.since AND k.until)
        UNION ALL
        ({SELECT} AND energy = k.kind AND device_time > k.until ORDER BY device_time FETCH FIRST %s ROWS WITH TIES)
    ) r
"""
READINGS_OF_STREAMS = f"""
    SELECT r.* FROM unnest(%s::varchar[], %s::timestamptz[], %s::int8[]) k(id, time, stream),
    LATERAL ({SELECT} AND energy = ANY(%s) AND device_time = k.time AND stream_id = k.stream OFFSET 0) r
"""
# The readings of a water meter within a range, and the next that has an amount, which may be counted from within it
WATER_TOTALS = f"""
    SELECT k.number, r.*
    FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[]) WITH ORDINALITY k(id, first, last, number),
    LATERAL (
        ({SELECT} AND energy = '{WATER}' AND device_time BETWEEN k.first AND k.last)
        UNION ALL
        ({SELECT} AND energy = '{WATER}' AND device_time > k.last AND since IS NOT NULL
            ORDER BY device_time, since LIMIT 1)
    ) r
"""
DELETE_READINGS = """
    DELETE FROM counter_readings c
    USING unnest(%s::varchar[], %s::varchar[], %s::timestamptz[], %s::int8[]) k(id, kind, time, stream)
    WHERE (c.device_id, c.energy, c.device_time, c.stream_id) = (k.id, k.kind, k.time, k.stream)
    RETURNING c.device_id, c.energy, c.device_time, c.stream_id, c.since
"""
decode_state = msgspec.msgpack.Decoder(counters.State).decode


def around(spans: dict[CounterId, tuple[datetime, datetime]], look_ahead: int) -> dict[CounterId, list[CounterRow]]:
    stored: dict[CounterId, list[CounterRow]] = defaultdict(list)
    columns = sql.columns((*counter, *span) for counter, span in spans.items())
    for row in starmap(CounterRow, sql.fetch(READINGS_AROUND, [*columns, look_ahead])):
        stored[row.device_id, row.energy].append(row)
    times = {counter: [row.device_time for row in rows] for counter, rows in stored.items()}
    for counter, in_blocks in compacted.readings_around(spans, times, look_ahead, COLUMNS).items():
        rows = [*stored[counter], *starmap(CounterRow, in_blocks)]
        # Beyond the nearest of both kinds, some readings may be missing.
        later = sorted(row.device_time for row in rows if row.device_time > spans[counter][1])[:look_ahead]
        stored[counter] = [row for row in rows if not later or row.device_time <= later[-1]]
    return stored


def of_streams(streams: Collection[Sample], energies: Sequence[str]) -> list[CounterRow]:
    compacted.unpack_at([(sample.device_id, sample.time) for sample in streams])
    keys = sql.columns({sample.key for sample in streams})
    return list(starmap(CounterRow, sql.fetch(READINGS_OF_STREAMS, [*keys, list(energies)])))


def water_totals(ranges: Sequence[tuple[str, datetime, datetime]]) -> list[list[water.Total]]:
    """Return the meter's readings that bear on each (device, first time, last time)."""
    if not ranges:
        return []
    stored = [list(starmap(CounterRow, rows)) for rows in compacted.readings_to_next_amount(WATER, ranges, COLUMNS)]
    for number, *columns in sql.fetch(WATER_TOTALS, sql.columns(ranges)):
        stored[number - 1].append(CounterRow(*columns))
    found = []
    for (_, _, last), rows in zip(ranges, stored, strict=True):
        within = sorted((row for row in rows if row.device_time <= last), key=lambda row: row.key)
        later = [row for row in rows if row.device_time > last and row.since]
        later.sort(key=lambda row: (row.device_time, row.since))
        found.append([row.as_total() for row in (*within, *later[:1])])
    return found


def delete(keys: list[tuple[str, str, datetime, int]]) -> list[sql.Row]:
    compacted.unpack_at([(device_id, time) for device_id, _, time, _ in keys])
    return sql.fetch(DELETE_READINGS, sql.columns(keys)) if keys else []
