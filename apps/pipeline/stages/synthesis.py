"""Stage 4. Runs the formulas, books the energy used, and stores the results in the `synthesis` tables."""

from collections.abc import Iterator

from apps.core import sql
from apps.core.envelope import Cause
from apps.pipeline import buffer, energy_alerts, large_amounts, metering, recipes
from apps.pipeline.energy_alerts import Rejection
from apps.pipeline.intervals import RejectReason
from apps.pipeline.packet_batch import PacketBatch
from apps.pipeline.recipe import DerivedValues
from apps.telemetry import days, store
from apps.telemetry.store import Sample


def run(batch: PacketBatch) -> None:
    booked, changed_catch_ups = metering.book(batch)
    counted = metering.amounts_of(booked)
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

    derived = [result.values for result in results]
    new, recomputed = batch.samples(derived)
    store.DERIVED.write(new)
    store.DERIVED.replace(recomputed)
    batch.keep(buffer.SYNTHESIS, derived)
    energy_alerts.publish(rejections)
    days.share_catch_ups(changed_catch_ups)
    in_batch = {checkpoint.stream_id for checkpoint in batch.checkpoints}
    if others := {sample.stream_id: sample for sample in (*booked, *timed) if sample.stream_id not in in_batch}:
        _derive_again(list(others.values()))


def _rejections(cause: Cause, result: DerivedValues) -> Iterator[Rejection]:
    for rejected in result.rejected.values():
        for variable, reason in rejected.items():
            yield Rejection(cause, variable, reason)


def _derive_again(rebooked: list[Sample]) -> None:
    """A late reading has changed what later streams book. Each is derived again by its own recipe."""
    stream_ids = [sample.stream_id for sample in rebooked]
    times = [sample.time for sample in rebooked]
    query = "SELECT stream_id, recipe_id FROM streams WHERE stream_id = ANY(%s) AND device_time BETWEEN %s AND %s"
    recipe_ids: dict[int, int] = dict(sql.fetch(query, [stream_ids, min(times), max(times)]))
    rebooked = [sample for sample in rebooked if sample.stream_id in recipe_ids]  # Retention may have removed some.
    recipe_by_id = recipes.load(set(recipe_ids.values()))
    measured = store.MEASURED.read({sample.span for sample in rebooked})
    counted = metering.amounts_of(rebooked)
    hours = large_amounts.hours_of(rebooked)
    rejections: list[Rejection] = []
    for sample in rebooked:
        recipe = recipe_by_id[recipe_ids[sample.stream_id]]
        stored = measured[sample.stream_id].values if sample.stream_id in measured else {}
        result = recipe.derive(stored, counted[sample.stream_id], hours[sample.stream_id])
        sample.values = result.values
        rejections += _rejections(sample.cause, result)
    energy_alerts.publish(rejections)
    store.DERIVED.replace(rebooked)
    days.replay({(sample.device_id, sample.time) for sample in rebooked})

    # One of them may be between this stage and the rules, with its old values in the buffer.
    query = (
        "SELECT device_id, trace_id::text FROM pipeline_checkpoints WHERE batch_id IS NOT NULL AND stream_id = ANY(%s)"
    )
    if in_flight := sql.fetch(query, [stream_ids]):
        buffer.drop(in_flight)
