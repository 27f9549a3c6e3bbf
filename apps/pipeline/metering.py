"""Keeps `counter_readings`: for meters that send running totals, what each reading books in device-time order."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

import msgspec

from apps.core import partitions, sql
from apps.core.envelope import Cause, Context, Envelope
from apps.core.publishing import publish_all
from apps.pipeline import counters, events
from apps.pipeline.cargo import Cargo
from apps.pipeline.models import CounterReading
from apps.pipeline.recipe import counter_variables
from apps.telemetry import catalogue
from apps.telemetry.store import Sample

Counter = tuple[str, str]  # a device and an energy
INCIDENTS = {"reset": events.COUNTER_RESET, "replaced": events.COUNTER_REPLACED}
LOOK_AHEAD = 4
COLUMNS = {
    "device_id": "varchar",
    "energy": "varchar",
    "device_time": "timestamptz",
    "stream_id": "int8",
    "parts": "float8[]",
    "scales": "float8[]",
    "amount": "float8",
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
    parts: list[float]
    scales: list[float]
    amount: float | None = None
    state: bytes | None = None  # None until it is booked

    @property
    def key(self) -> tuple[str, str, datetime, int]:
        return self.device_id, self.energy, self.time, self.stream_id

    @property
    def rank(self) -> tuple[object, ...]:
        """Equal times are ordered by content."""
        return self.time, sum(self.parts), self.parts, self.scales, self.stream_id


def book(cargo: Cargo) -> dict[int, Sample]:
    """The `_DELTA` values, by stream, of the batch's counter readings and of any others whose amount they change."""
    new: dict[Counter, list[Row]] = defaultdict(list)
    for row in _readings(cargo):
        new[row.device_id, row.energy].append(row)
    touched = {counter: [row.time for row in rows] for counter, rows in new.items()}
    if again := [
        (t.device_id, e, t.device_time, t.stream_id) for t in cargo.tickets if t.recompute for e in catalogue.ENERGIES
    ]:
        for device_id, energy, time in sql.fetch(FORGET, sql.columns(again)):
            touched.setdefault((device_id, energy), []).append(time)
    if not touched:
        return {}

    changed: list[tuple[Row, counters.Booking]] = []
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
    return _save(changed, cargo)


def _readings(cargo: Cargo) -> Iterator[Row]:
    if not any(recipe.is_counter for recipe in cargo.recipes):
        return
    for ticket, recipe, packet in zip(cargo.tickets, cargo.recipes, cargo.packets, strict=True):
        for energy in catalogue.ENERGIES if recipe.is_counter else ():
            if names := counter_variables(energy, packet.values):
                parts, scales = [packet.values[name] for name in names], list(map(recipe.scale, names))
                yield Row(ticket.device_id, energy, ticket.device_time, ticket.stream_id, parts, scales)


def _rebook(rows: list[Row], since: datetime, until: datetime, ahead: int) -> list[tuple[Row, counters.Booking]] | None:
    """The rows whose booking changes, or None if the change may reach beyond the rows at hand."""
    state, changed = counters.State(), []
    for row in sorted(rows, key=lambda row: row.rank):
        before = _decode_state(row.state) if row.state else None
        if before and row.time < since:
            state = before
            continue
        booking = counters.step(state, counters.Reading(row.time.timestamp(), tuple(row.parts)), tuple(row.scales))
        state = booking.state
        if (before, row.amount) != (state, booking.amount):
            changed.append((row, booking))
        if row.time > until and before == state:
            return changed
    return changed if sum(row.time > until for row in rows) < ahead else None


def _save(changed: list[tuple[Row, counters.Booking]], cargo: Cargo) -> dict[int, Sample]:
    if stale := [row.key for row, _ in changed if row.state]:
        sql.fetch(FORGET, sql.columns(stale))
    partitions.ensure([CounterReading], (row.time for row, _ in changed))
    sql.copy(
        CounterReading,
        COLUMNS,
        ((*row.key, row.parts, row.scales, new.amount, msgspec.msgpack.encode(new.state)) for row, new in changed),
    )
    moved = [(row, new) for row, new in changed if row.state is None or row.amount != new.amount]
    publish_all(_incidents(moved, cargo))

    # A stream is derived as a whole, so it needs the amounts of its other energies too.
    booked = {row.stream_id: Sample(row.device_id, row.time, row.stream_id, {}) for row, _ in moved}
    if booked:
        query = (
            "SELECT r.* FROM unnest(%s::varchar[], %s::timestamptz[], %s::int8[]) k(id, time, stream), LATERAL"
            " (SELECT stream_id, energy, amount FROM counter_readings WHERE device_id = k.id AND energy = ANY(%s)"
            " AND device_time = k.time AND stream_id = k.stream AND amount IS NOT NULL OFFSET 0) r"
        )
        keys = sql.columns((sample.device_id, sample.time, sample.stream_id) for sample in booked.values())
        for stream_id, energy, amount in sql.fetch(query, [*keys, list(catalogue.ENERGIES)]):
            booked[stream_id].values[f"{energy}_DELTA"] = amount
    return booked


def _incidents(moved: list[tuple[Row, counters.Booking]], cargo: Cargo) -> Iterator[Envelope]:
    recomputed = {ticket.stream_id for ticket in cargo.tickets if ticket.recompute}
    for row, booking in moved:
        if booking.incident and row.stream_id not in recomputed:
            own = (cause for cause in cargo.causes if cause.context.stream_id == row.stream_id)
            cause = next(own, Cause(Context(row.device_id, stream_id=row.stream_id, device_time=row.time)))
            yield INCIDENTS[booking.incident](cause, energy=row.energy, level=sum(row.parts))
