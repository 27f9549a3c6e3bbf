"""Keeps `counter_readings`: for meters that send running totals, what each reading books in device-time order."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from itertools import starmap
from math import inf
from typing import NamedTuple

import msgspec

from apps.core import partitions, sql
from apps.core.publishing import publish_all
from apps.pipeline import compacted, counters, energy_alerts, events, intervals, phase_counters, water
from apps.pipeline.compacted import CounterId
from apps.pipeline.counters import Booking
from apps.pipeline.models import CounterReading
from apps.pipeline.packet_batch import PacketBatch
from apps.pipeline.recipe import RAIN_TOTALS, Recipe, Values
from apps.telemetry import amounts, catalogue, store
from apps.telemetry.amounts import CatchUpRow
from apps.telemetry.store import Sample

WATER = "WATER"
COUNTED = (*catalogue.ENERGIES, *RAIN_TOTALS)  # Water is counted too, but `water.py` decides what it books.
MAX_RAIN_PER_HOUR = {"RA": 1000.0, "R": 10_000.0}  # far above any cloudburst, in mm and in tips of 0.1 mm
INCIDENTS = {"reset": events.CounterReset, "replaced": events.CounterReplaced}
LOOK_AHEAD = 4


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

    def has_booked(self, booking: Booking) -> bool:
        if self.state is None or (self.amount, self.is_partial) != (booking.amount, booking.is_partial):
            return False
        return self.is_unconfirmed(_decode_state(self.state)) == self.is_unconfirmed(booking.state)

    def is_unconfirmed(self, state: counters.State) -> bool:
        """Recipes of version 1, which have no `max_rate`, flag nothing. Nor does rain, whose total often rests at 0."""
        if self.amount is not None or self.max_rate is None or self.energy not in catalogue.ENERGIES:
            return False
        return not phase_counters.is_accepted(state, self.device_time.timestamp())


class Changes(NamedTuple):
    streams: list[Sample]  # whose energy or rain is now different
    catch_ups: set[CatchUpRow]
    water: list[tuple[str, datetime, datetime]]  # Each is a device, with the first and last time that a total affects.


Bookings = list[tuple[CounterRow, Booking]]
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
_decode_state = msgspec.msgpack.Decoder(counters.State).decode


def book(batch: PacketBatch) -> Changes:
    """Book the batch's counter readings."""
    new: dict[CounterId, list[CounterRow]] = defaultdict(list)
    for row in _new_readings(batch):
        new[row.device_id, row.energy].append(row)
    touched = {counter: [row.device_time for row in rows] for counter, rows in new.items()}
    compacted.unpack_at([(each.device_id, each.device_time) for each in batch.checkpoints if each.recompute])
    deleted = _delete_readings(
        [
            (checkpoint.device_id, energy, checkpoint.device_time, checkpoint.stream_id)
            for checkpoint in batch.checkpoints
            if checkpoint.recompute
            for energy in (*COUNTED, WATER)
        ]
    )
    for device_id, energy, time, _, _ in deleted:
        touched.setdefault((device_id, energy), []).append(time)
    if not touched:
        return Changes([], set(), [])

    bookings: Bookings = []
    spans = {counter: (min(times), max(times)) for counter, times in touched.items()}
    look_ahead = LOOK_AHEAD
    while spans:  # A late reading usually changes only the next one, but an unconfirmed jump can reach further.
        stored: dict[CounterId, list[CounterRow]] = defaultdict(list)
        columns = sql.columns((*counter, *span) for counter, span in spans.items())
        for row in starmap(CounterRow, sql.fetch(READINGS_AROUND, [*columns, look_ahead])):
            stored[row.device_id, row.energy].append(row)
        times = {counter: [row.device_time for row in rows] for counter, rows in stored.items()}
        if compacted.unpack_around(spans, times, look_ahead):
            continue
        for counter, span in list(spans.items()):
            if (own := _rebook([*stored[counter], *new[counter]], *span, look_ahead)) is not None:
                bookings += own
                del spans[counter]
        look_ahead *= 8

    _save(bookings)
    changed = [(row, booking) for row, booking in bookings if not row.has_booked(booking)]
    _publish_alerts(changed, batch)
    rebooked = [*(row[:4] for row in deleted), *(row.key for row, _ in bookings if row.state)]
    old_keys = [(device_id, f"{energy}_DELTA", time, stream_id) for device_id, energy, time, stream_id in rebooked]
    metered = [(device_id, since or time, time) for device_id, energy, time, _, since in deleted if energy == WATER]
    for row, booking in bookings:
        if row.energy == WATER:
            first = min(filter(None, (row.since, _since(row, booking), row.device_time)))
            metered.append((row.device_id, first, row.device_time))
    streams = [row.sample for row, _ in changed if row.energy != WATER]
    return Changes(streams, amounts.replace_catch_ups(old_keys, _catch_ups(bookings)), metered)


def _since(row: CounterRow, booking: Booking) -> datetime | None:
    return datetime.fromtimestamp(booking.since, UTC) if row.energy == WATER and booking.since is not None else None


def _delete_readings(keys: list[tuple[str, str, datetime, int]]) -> list[sql.Row]:
    return sql.fetch(DELETE_READINGS, sql.columns(keys)) if keys else []


def _new_readings(batch: PacketBatch) -> Iterator[CounterRow]:
    streams = zip(batch.checkpoints, batch.recipes, batch.measurements, strict=True)
    for index, (checkpoint, recipe, measured) in enumerate(streams):
        if not (recipe.is_counter or recipe.is_rain_counter or catalogue.WATER_TOTAL in measured):
            continue  # A batch without counters need not fetch its packets.
        sent = batch.packets[index].values
        for counted, names, max_rate in _counters_in(recipe, sent, measured):
            parts = [sent.get(name) for name in names]
            scales = [recipe.scale(name) for name in names]
            yield CounterRow(
                checkpoint.device_id, counted, checkpoint.device_time, checkpoint.stream_id, parts, scales, max_rate
            )


def _counters_in(recipe: Recipe, sent: Values, measured: Values) -> Iterator[tuple[str, list[str], float | None]]:
    """Yield what a packet has running totals of, with the variables that it sent them in and their highest rate."""
    if recipe.is_counter:
        for energy in catalogue.ENERGIES:
            if names := recipe.counter_variables(energy, sent):
                yield energy, names, recipe.max_power_kw
    if recipe.is_rain_counter:
        for rain, total in RAIN_TOTALS.items():
            if total in measured:
                yield rain, [total if total in sent else rain], MAX_RAIN_PER_HOUR[rain]
    if catalogue.WATER_TOTAL in measured and recipe.version > 1:
        yield WATER, [catalogue.WATER_TOTAL], recipe.max_flow


def _rebook(rows: list[CounterRow], since: datetime, until: datetime, look_ahead: int) -> Bookings | None:
    """Book the rows from `since` on, until nothing changes any more. Return None if that needs more rows."""
    state = counters.State()
    bookings = []
    for row in sorted(rows, key=lambda row: row.sort_key):
        stored_state = _decode_state(row.state) if row.state else None
        if stored_state and row.device_time < since:
            state = stored_state
            continue
        booking = phase_counters.step(state, row.device_time.timestamp(), row.parts, row.scales, row.max_rate)
        if row.energy == WATER:
            booking = water.without_long_absence(state, booking)
        bookings.append((row, booking))
        state = booking.state
        if row.device_time > until and stored_state == state:
            return bookings
    return bookings if sum(row.device_time > until for row in rows) < look_ahead else None


def _save(bookings: Bookings) -> None:
    changed = []
    for row, booking in bookings:
        booked = booking.amount, booking.is_partial, _since(row, booking), msgspec.msgpack.encode(booking.state)
        if (row.amount, row.is_partial, row.since, row.state) != booked:
            changed.append((row, (row.parts, row.scales, row.max_rate, *booked)))
    _delete_readings([row.key for row, _ in changed if row.state])
    partitions.ensure([CounterReading], (row.device_time for row, _ in changed))
    sql.copy(CounterReading, COLUMNS, (row.key + columns for row, columns in changed))


def _catch_ups(bookings: Bookings) -> Iterator[CatchUpRow]:
    """An amount that the device sent itself is booked instead of the counter's, so it includes no catch-up."""
    spans = [row.sample.span for row, booking in bookings if booking.catch_ups]
    sent = store.MEASURED.read(spans, only=catalogue.SENT_AMOUNTS.values())
    for row, booking in bookings:
        variable = f"{row.energy}_DELTA"
        for since, amount in booking.catch_ups.items():
            if row.stream_id not in sent or catalogue.SENT_AMOUNTS[variable] not in sent[row.stream_id].values:
                start = datetime.fromtimestamp(since, UTC)
                yield CatchUpRow(row.device_id, variable, row.device_time, row.stream_id, start, amount)


def _publish_alerts(changed: Bookings, batch: PacketBatch) -> None:
    recomputed = {checkpoint.stream_id for checkpoint in batch.checkpoints if checkpoint.recompute}
    incidents = []
    rejections = []
    for row, booking in changed:
        if not (booking.incident or booking.rejected):
            continue
        cause = next((cause for cause in batch.causes if cause.context.stream_id == row.stream_id), row.sample.cause)
        if booking.incident and row.stream_id not in recomputed:
            incidents.append(INCIDENTS[booking.incident](cause, energy=row.energy, level=row.level))
        if row.energy in catalogue.ENERGIES:
            for phase, reason in booking.rejected.items():
                variable = row.energy if phase is None else intervals.PHASES[row.energy][phase]
                rejections.append(energy_alerts.Rejection(cause, variable, reason))
        elif row.energy == WATER and booking.rejected:
            rejections.append(energy_alerts.Rejection(cause, catalogue.WATER_TOTAL, booking.rejected[None]))
    publish_all(incidents)
    energy_alerts.publish(rejections)


def amounts_of(streams: Collection[Sample]) -> dict[int, Values]:
    """Return, by stream, the amounts and flags that its counters have booked."""
    booked: dict[int, Values] = defaultdict(dict)
    if not streams:
        return booked
    compacted.unpack_at([(sample.device_id, sample.time) for sample in streams])
    keys = sql.columns({sample.key for sample in streams})
    for row in starmap(CounterRow, sql.fetch(READINGS_OF_STREAMS, [*keys, list(COUNTED)])):
        values = booked[row.stream_id]
        if row.amount is not None:
            values[row.energy if row.energy in RAIN_TOTALS else f"{row.energy}_DELTA"] = row.amount
        elif row.state and row.is_unconfirmed(_decode_state(row.state)):
            values[f"{row.energy}_DOUBTED"] = 1.0
        if row.is_partial and row.energy in catalogue.ENERGIES:
            values[f"{row.energy}_PARTIAL"] = 1.0
    return booked


def water_totals(ranges: Sequence[tuple[str, datetime, datetime]]) -> list[list[water.Total]]:
    """Return the meter's readings that bear on each (device, first time, last time)."""
    found: list[list[water.Total]] = [[] for _ in ranges]
    compacted.unpack_with_next_amount(WATER, ranges)
    for number, *columns in sql.fetch(WATER_TOTALS, sql.columns(ranges)) if ranges else []:
        row = CounterRow(*columns)
        is_accepted = phase_counters.is_accepted(_decode_state(row.state or b""), row.device_time.timestamp())
        found[number - 1].append(water.Total(row.device_time, row.stream_id, is_accepted, row.amount, row.since))
    return found
