"""Keeps `counter_readings`: for meters that send running totals, what each reading books in device-time order."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from itertools import starmap
from math import inf

import msgspec

from apps.core import partitions, sql
from apps.core.envelope import Cause, Context
from apps.core.publishing import publish_all
from apps.pipeline import counters, energy_alerts, events, intervals, phase_counters
from apps.pipeline.models import CounterReading
from apps.pipeline.packet_batch import PacketBatch
from apps.pipeline.phase_counters import Booking
from apps.pipeline.recipe import RAIN_TOTALS, Recipe, Values
from apps.telemetry import catalogue
from apps.telemetry.store import Sample

Counter = tuple[str, str]  # a device, and an energy or rain
COUNTED = (*catalogue.ENERGIES, *RAIN_TOTALS)
MOST_RAIN_AN_HOUR = {"RA": 1000.0, "R": 10_000.0}  # far above any cloudburst, in mm and in tips of 0.1 mm
INCIDENTS = {"reset": events.CounterReset, "replaced": events.CounterReplaced}
LOOK_AHEAD = 4
COLUMNS = {
    "device_id": "varchar",
    "energy": "varchar",
    "device_time": "timestamptz",
    "stream_id": "int8",
    "parts": "float8[]",
    "scales": "float8[]",
    "max_rate": "float8",
    "amount": "float8",
    "is_partial": "bool",
    "state": "bytea",
}
# For each counter: the readings within a range of time, and those at the nearest times before and after it
AROUND = f"""
    SELECT r.*
    FROM unnest(%s::varchar[], %s::varchar[], %s::timestamptz[], %s::timestamptz[]) k(id, kind, since, until),
    LATERAL (
        (SELECT {", ".join(COLUMNS)} FROM counter_readings WHERE (device_id, energy) = (k.id, k.kind)
            AND device_time < k.since ORDER BY device_time DESC FETCH FIRST 1 ROW WITH TIES)
        UNION ALL (SELECT {", ".join(COLUMNS)} FROM counter_readings WHERE (device_id, energy) = (k.id, k.kind)
            AND device_time BETWEEN k.since AND k.until)
        UNION ALL (SELECT {", ".join(COLUMNS)} FROM counter_readings WHERE (device_id, energy) = (k.id, k.kind)
            AND device_time > k.until ORDER BY device_time FETCH FIRST %s ROWS WITH TIES)
    ) r
"""
FORGET = """
    DELETE FROM counter_readings c
    USING unnest(%s::varchar[], %s::varchar[], %s::timestamptz[], %s::int8[]) k(id, kind, time, stream)
    WHERE (c.device_id, c.energy, c.device_time, c.stream_id) = (k.id, k.kind, k.time, k.stream)
    RETURNING c.device_id, c.energy, c.device_time
"""
_decode_state = msgspec.msgpack.Decoder(counters.State).decode


class Row(msgspec.Struct):
    device_id: str
    energy: str
    time: datetime
    stream_id: int
    parts: list[float | None]
    scales: list[float]
    max_rate: float | None
    amount: float | None = None
    is_partial: bool = False
    state: bytes | None = None  # None until it is booked

    @property
    def key(self) -> tuple[str, str, datetime, int]:
        return self.device_id, self.energy, self.time, self.stream_id

    @property
    def rank(self) -> tuple[object, ...]:
        """Equal times are ordered by content."""
        parts = [-inf if part is None else part for part in self.parts]
        return self.time, self.level, parts, self.scales, self.stream_id

    @property
    def level(self) -> float:
        return sum(part for part in self.parts if part is not None)

    def books_the_same(self, booking: Booking) -> bool:
        if (self.amount, self.is_partial) != (booking.amount, booking.is_partial):
            return False
        return self.state is None or self.is_doubted(_decode_state(self.state)) == self.is_doubted(booking.state)

    def is_doubted(self, state: counters.State) -> bool:
        """Recipes of version 1, which have no `max_rate`, mark nothing. Nor does rain, whose total often rests at 0."""
        if self.amount is not None or self.max_rate is None or self.energy not in catalogue.ENERGIES:
            return False
        return not phase_counters.is_believed(state, self.time.timestamp())


def book(batch: PacketBatch) -> list[Sample]:
    """Book the batch's counter readings. Returns their streams, and any others whose amount they change."""
    new: dict[Counter, list[Row]] = defaultdict(list)
    for row in _readings(batch):
        new[row.device_id, row.energy].append(row)
    touched = {counter: [row.time for row in rows] for counter, rows in new.items()}
    if again := [
        (t.device_id, e, t.device_time, t.stream_id) for t in batch.checkpoints if t.recompute for e in COUNTED
    ]:
        for device_id, energy, time in sql.fetch(FORGET, sql.columns(again)):
            touched.setdefault((device_id, energy), []).append(time)
    if not touched:
        return []

    changed: list[tuple[Row, Booking]] = []
    ranges, ahead = {counter: (min(times), max(times)) for counter, times in touched.items()}, LOOK_AHEAD
    while ranges:  # a late reading usually changes only the next one, but a doubt can carry far
        stored: dict[Counter, list[Row]] = defaultdict(list)
        for found in sql.fetch(AROUND, [*sql.columns((*key, *span) for key, span in ranges.items()), ahead]):
            stored[found[0], found[1]].append(Row(*found))
        for counter, span in list(ranges.items()):
            if (bookings := _rebook([*stored[counter], *new[counter]], *span, ahead)) is not None:
                changed += bookings
                del ranges[counter]
        ahead *= 8
    return _save(changed, batch)


def _readings(batch: PacketBatch) -> Iterator[Row]:
    if not any(recipe.is_counter or recipe.is_rain_counter for recipe in batch.recipes):
        return
    for checkpoint, recipe, packet, measured in zip(
        batch.checkpoints, batch.recipes, batch.packets, batch.measurements, strict=True
    ):
        for counted, names, max_rate in _counters(recipe, packet.values, measured):
            parts, scales = list(map(packet.values.get, names)), list(map(recipe.scale, names))
            yield Row(
                checkpoint.device_id, counted, checkpoint.device_time, checkpoint.stream_id, parts, scales, max_rate
            )


def _counters(recipe: Recipe, sent: Values, measured: Values) -> Iterator[tuple[str, list[str], float | None]]:
    """What a packet has running totals of, with the variables that it sent them in and their highest rate."""
    for energy in catalogue.ENERGIES if recipe.is_counter else ():
        if names := recipe.counter_variables(energy, sent):
            yield energy, names, recipe.max_power_kw
    for rain, total in RAIN_TOTALS.items() if recipe.is_rain_counter else ():
        if total in measured:
            yield rain, [total if total in sent else rain], MOST_RAIN_AN_HOUR[rain]


def _rebook(rows: list[Row], since: datetime, until: datetime, ahead: int) -> list[tuple[Row, Booking]] | None:
    """The rows whose booking changes, or None if the change may reach beyond the rows at hand."""
    state, changed = counters.State(), []
    for row in sorted(rows, key=lambda row: row.rank):
        before = _decode_state(row.state) if row.state else None
        if before and row.time < since:
            state = before
            continue
        booking = phase_counters.step(state, row.time.timestamp(), row.parts, row.scales, row.max_rate)
        state = booking.state
        if before != state or not row.books_the_same(booking):
            changed.append((row, booking))
        if row.time > until and before == state:
            return changed
    return changed if sum(row.time > until for row in rows) < ahead else None


def _save(changed: list[tuple[Row, Booking]], batch: PacketBatch) -> list[Sample]:
    if stale := [row.key for row, _ in changed if row.state]:
        sql.fetch(FORGET, sql.columns(stale))
    partitions.ensure([CounterReading], (row.time for row, _ in changed))
    rows = (
        (*row.key, row.parts, row.scales, row.max_rate, new.amount, new.is_partial, msgspec.msgpack.encode(new.state))
        for row, new in changed
    )
    sql.copy(CounterReading, COLUMNS, rows)
    moved = [(row, new) for row, new in changed if row.state is None or not row.books_the_same(new)]
    publish_all(_incidents(moved, batch))
    energy_alerts.publish(_refusals(moved, batch))
    return [Sample(row.device_id, row.time, row.stream_id, {}) for row, _ in moved]


def amounts_of(streams: Collection[Sample]) -> dict[int, Values]:
    """By stream, the amounts and marks that all of its counters have booked."""
    booked: dict[int, Values] = defaultdict(dict)
    if streams:
        query = (
            "SELECT r.* FROM unnest(%s::varchar[], %s::timestamptz[], %s::int8[]) k(id, time, stream), LATERAL"
            f" (SELECT {', '.join(COLUMNS)} FROM counter_readings WHERE device_id = k.id"
            " AND energy = ANY(%s) AND device_time = k.time AND stream_id = k.stream OFFSET 0) r"
        )
        keys = sql.columns({(sample.device_id, sample.time, sample.stream_id) for sample in streams})
        for row in starmap(Row, sql.fetch(query, [*keys, list(COUNTED)])):
            own = booked[row.stream_id]
            if row.amount is not None:
                own[row.energy if row.energy in RAIN_TOTALS else f"{row.energy}_DELTA"] = row.amount
            elif row.state and row.is_doubted(_decode_state(row.state)):
                own[f"{row.energy}_DOUBTED"] = 1.0
            if row.is_partial and row.energy in catalogue.ENERGIES:
                own[f"{row.energy}_PARTIAL"] = 1.0
    return booked


def _incidents(moved: list[tuple[Row, Booking]], batch: PacketBatch) -> Iterator[events.CounterIncident]:
    recomputed = {checkpoint.stream_id for checkpoint in batch.checkpoints if checkpoint.recompute}
    for row, booking in moved:
        if booking.incident and row.stream_id not in recomputed:
            yield INCIDENTS[booking.incident](_cause(row, batch), energy=row.energy, level=row.level)


def _refusals(moved: list[tuple[Row, Booking]], batch: PacketBatch) -> Iterator[energy_alerts.Refusal]:
    for row, booking in moved:
        for phase, problem in booking.refused.items() if row.energy in catalogue.ENERGIES else ():
            yield _cause(row, batch), row.energy if phase is None else intervals.PHASES[row.energy][phase], problem


def _cause(row: Row, batch: PacketBatch) -> Cause:
    own = (cause for cause in batch.causes if cause.context.stream_id == row.stream_id)
    return next(own, Cause(Context(row.device_id, stream_id=row.stream_id, device_time=row.time)))
