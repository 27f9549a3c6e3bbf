"""Stage 4. Runs the formulas, books the energy and the water, and stores the results in the `synthesis` tables."""

from collections.abc import Iterator

from apps.core.envelope import Cause
from apps.pipeline import buffer, energy_alerts, large_amounts, metering, recipes, water_booking
from apps.pipeline.energy_alerts import Rejection
from apps.pipeline.intervals import RejectReason
from apps.pipeline.packet_batch import PacketBatch, drop_buffered
from apps.pipeline.recipe import WATER_OUTPUTS, DerivedValues, Values
from apps.telemetry import days, store
from apps.telemetry.catalogue import WATER_DELTA, WATER_SENT, WATER_TOTAL, WATER_UNKNOWN
from apps.telemetry.store import Sample


def run(batch: PacketBatch) -> None:
    changes = metering.book(batch)
    counted = metering.amounts_of(changes.streams)
    streams = list(zip(batch.checkpoints, batch.recipes, batch.measurements, strict=True))
    results = [recipe.derive(measured, counted[checkpoint.stream_id], {}) for checkpoint, recipe, measured in streams]

    # An amount that is too much for ten minutes is checked again, against the time since the reading before it.
    large = [
        large_amounts.AmountKey(checkpoint.device_id, checkpoint.device_time, checkpoint.stream_id, energy)
        for checkpoint, result in zip(batch.checkpoints, results, strict=True)
        for energy, rejected in result.rejected.items()
        if RejectReason.EXCESSIVE in rejected.values()
    ]
    timed = large_amounts.record(batch, [result.values for result in results], large)
    hours = large_amounts.hours_of(timed)
    rejections: list[Rejection] = []
    for index, (checkpoint, recipe, measured) in enumerate(streams):
        if checkpoint.stream_id in hours:
            results[index] = recipe.derive(measured, counted[checkpoint.stream_id], hours[checkpoint.stream_id])
        if results[index].rejected:
            rejections += _rejections(checkpoint.cause(), results[index])

    # The water comes last, since a formula may supply the flow or show that the pump runs.
    water, other_water = water_booking.book(batch, [result.values for result in results], changes.water)
    for (checkpoint, recipe, measured), result in zip(streams, results, strict=True):
        if (own := water.get(checkpoint.stream_id)) and WATER_DELTA not in measured:
            result.values |= own
            if recipe.has_water_formula:
                known = counted[checkpoint.stream_id] | own
                result.values = recipe.derive(measured, known, hours[checkpoint.stream_id]).values
            if WATER_UNKNOWN in own and WATER_SENT in measured and WATER_TOTAL not in measured:
                rejections.append(Rejection(checkpoint.cause(), WATER_DELTA, RejectReason.EXCESSIVE))

    derived = [result.values for result in results]
    new, recomputed = batch.samples(derived)
    store.DERIVED.write(new)
    store.DERIVED.replace(recomputed)
    batch.keep(buffer.SYNTHESIS, derived)
    energy_alerts.publish(rejections)
    days.share_catch_ups(changes.catch_ups)
    in_batch = {checkpoint.stream_id for checkpoint in batch.checkpoints}
    changed = (*changes.streams, *timed, *other_water)
    if others := {sample.stream_id: sample for sample in changed if sample.stream_id not in in_batch}:
        _derive_again(list(others.values()), {sample.stream_id: sample.values for sample in other_water})


def _rejections(cause: Cause, result: DerivedValues) -> Iterator[Rejection]:
    for rejected in result.rejected.values():
        for variable, reason in rejected.items():
            yield Rejection(cause, variable, reason)


def _derive_again(rebooked: list[Sample], new_water: dict[int, Values]) -> None:
    """A reading has changed what other streams book. Each is derived again by its own recipe."""
    recipe_of = recipes.of_streams(rebooked)
    rebooked = [sample for sample in rebooked if sample.stream_id in recipe_of]  # Retention may have removed some.
    spans = {sample.span for sample in rebooked}
    measured = store.MEASURED.read(spans)
    stored_water = store.DERIVED.read(spans, only=WATER_OUTPUTS)
    water = {stream_id: sample.values for stream_id, sample in stored_water.items()} | new_water
    counted = metering.amounts_of(rebooked)
    hours = large_amounts.hours_of(rebooked)
    rejections: list[Rejection] = []
    for sample in rebooked:
        recipe = recipe_of[sample.stream_id]
        if recipe.books_water:
            counted[sample.stream_id] |= water.get(sample.stream_id, {})
        stored = measured[sample.stream_id].values if sample.stream_id in measured else {}
        result = recipe.derive(stored, counted[sample.stream_id], hours[sample.stream_id])
        sample.values = result.values
        rejections += _rejections(sample.cause, result)
    energy_alerts.publish(rejections)
    store.DERIVED.replace(rebooked)
    days.replay({(sample.device_id, sample.time) for sample in rebooked})
    drop_buffered(rebooked)
