"""Keeps `counter_readings`: for meters that send running totals, what each reading books in device-time order."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec

from apps.core import partitions, sql
from apps.core.publishing import publish_all
from apps.pipeline import counter_rows, counters, energy_alerts, events, intervals, phase_counters, water
from apps.pipeline.compacted import CounterId
from apps.pipeline.counter_rows import COLUMNS, WATER, CounterRow, decode_state
from apps.pipeline.counters import Booking
from apps.pipeline.models import CounterReading
from apps.pipeline.packet_batch import PacketBatch
from apps.pipeline.recipe import RAIN_TOTALS, Recipe, Values
from apps.telemetry import amounts, catalogue, store
from apps.telemetry.amounts import CatchUpRow
from apps.telemetry.store import Sample

COUNTED = (*catalogue.ENERGIES, *RAIN_TOTALS)  # Water is counted too, but `water.py` decides what it books.
MAX_RAIN_PER_HOUR = {"RA": 1000.0, "R": 10_000.0}  # far above any cloudburst, in mm and in tips of 0.1 mm
INCIDENTS = {"reset": events.CounterReset, "replaced": events.CounterReplaced}
LOOK_AHEAD = 4


class Changes(NamedTuple):
    streams: list[Sample]  # whose energy or rain is now different
    catch_ups: set[CatchUpRow]
    water: list[tuple[str, datetime, datetime]]  # Each is a device, with the first and last time that a total affects.


Bookings = list[tuple[CounterRow, Booking]]


def book(batch: PacketBatch) -> Changes:
    """Book the batch's counter readings."""
    new: dict[CounterId, list[CounterRow]] = defaultdict(list)
    for row in _new_readings(batch):
        new[row.device_id, row.energy].append(row)
    touched = {counter: [row.device_time for row in rows] for counter, rows in new.items()}
    deleted = counter_rows.delete(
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
        stored = counter_rows.around(spans, look_ahead)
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
        stored_state = decode_state(row.state) if row.state else None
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
    counter_rows.delete([row.key for row, _ in changed if row.state])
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
    for row in counter_rows.of_streams(streams, COUNTED):
        values = booked[row.stream_id]
        if row.amount is not None:
            values[row.energy if row.energy in RAIN_TOTALS else f"{row.energy}_DELTA"] = row.amount
        elif row.state and row.is_unconfirmed(decode_state(row.state)):
            values[f"{row.energy}_DOUBTED"] = 1.0
        if row.is_partial and row.energy in catalogue.ENERGIES:
            values[f"{row.energy}_PARTIAL"] = 1.0
    return booked
