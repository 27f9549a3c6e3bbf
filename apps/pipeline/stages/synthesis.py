"""Stage 4. Runs the formulas, books the energy used, and stores the results in the `synthesis` tables."""

from collections.abc import Iterator

from apps.core import sql
from apps.core.envelope import Cause, Context
from apps.pipeline import buffer, energy_alerts, large_amounts, metering, recipes
from apps.pipeline.intervals import Problem
from apps.pipeline.packet_batch import PacketBatch
from apps.pipeline.recipe import Derived
from apps.telemetry import days, store
from apps.telemetry.store import INSTANT, Sample


def run(batch: PacketBatch) -> None:
    booked = metering.book(batch)
    counted = metering.amounts_of(booked)
    streams = list(zip(batch.checkpoints, batch.recipes, batch.measurements, strict=True))
    results = [recipe.derive(measured, counted.get(t.stream_id, {}), {}) for t, recipe, measured in streams]

    # What is too much for ten minutes is judged again, over the time since the reading before it.
    large = [
        large_amounts.Key(checkpoint.device_id, checkpoint.device_time, checkpoint.stream_id, energy)
        for checkpoint, result in zip(batch.checkpoints, results, strict=True)
        for energy, refused in result.refused.items()
        if Problem.EXCESSIVE in refused.values()
    ]
    timed = large_amounts.record(batch, [result.values for result in results], large)
    hours = large_amounts.hours_of(timed)
    for index, (checkpoint, recipe, measured) in enumerate(streams):
        if checkpoint.stream_id in hours:
            results[index] = recipe.derive(measured, counted.get(checkpoint.stream_id, {}), hours[checkpoint.stream_id])

    derived = [result.values for result in results]
    new, recomputed = batch.samples(derived)
    store.DERIVED.write(new)
    store.DERIVED.replace(recomputed)
    batch.keep(buffer.SYNTHESIS, derived)
    energy_alerts.publish(
        refusal
        for checkpoint, result in zip(batch.checkpoints, results, strict=True)
        if result.refused
        for refusal in _refusals(checkpoint.cause(), result)
    )
    own = {checkpoint.stream_id for checkpoint in batch.checkpoints}
    if others := {sample.stream_id: sample for sample in (*booked, *timed) if sample.stream_id not in own}:
        _correct(list(others.values()))


def _refusals(cause: Cause, result: Derived) -> Iterator[energy_alerts.Refusal]:
    for refused in result.refused.values():
        for variable, problem in refused.items():
            yield cause, variable, problem


def _correct(rebooked: list[Sample]) -> None:
    """A late reading has changed what later streams book. Derive them again, each by its own recipe."""
    stream_ids, times = [sample.stream_id for sample in rebooked], [sample.time for sample in rebooked]
    query = "SELECT stream_id, recipe_id FROM streams WHERE stream_id = ANY(%s) AND device_time BETWEEN %s AND %s"
    recipe_ids: dict[int, int] = dict(sql.fetch(query, [stream_ids, min(times), max(times)]))
    rebooked = [sample for sample in rebooked if sample.stream_id in recipe_ids]  # retention may have removed some
    by_id = recipes.load(set(recipe_ids.values()))
    measured = store.MEASURED.read({(s.device_id, s.time, s.time + INSTANT) for s in rebooked})
    counted, hours = metering.amounts_of(rebooked), large_amounts.hours_of(rebooked)
    refusals: list[energy_alerts.Refusal] = []
    for sample in rebooked:
        stored = measured[sample.stream_id].values if sample.stream_id in measured else {}
        result = by_id[recipe_ids[sample.stream_id]].derive(stored, counted[sample.stream_id], hours[sample.stream_id])
        sample.values = result.values
        context = Context(sample.device_id, stream_id=sample.stream_id, device_time=sample.time)
        refusals += _refusals(Cause(context), result)
    energy_alerts.publish(refusals)
    store.DERIVED.replace(rebooked)
    days.replay({(sample.device_id, sample.time) for sample in rebooked})

    # One of them may be between this stage and the rules, with its old values in the buffer.
    query = (
        "SELECT device_id, trace_id::text FROM pipeline_checkpoints WHERE batch_id IS NOT NULL AND stream_id = ANY(%s)"
    )
    if in_flight := sql.fetch(query, [stream_ids]):
        buffer.drop(in_flight)
