"""Stage 4. Runs the formulas, books the energy used, and stores the results in the `synthesis` tables."""

from apps.core import sql
from apps.pipeline import buffer, metering, recipes
from apps.pipeline.cargo import Cargo
from apps.telemetry import days, store
from apps.telemetry.store import INSTANT, Sample


def run(cargo: Cargo) -> None:
    booked = metering.book(cargo)
    derived = [
        recipe.derive(measured, booked.pop(ticket.stream_id).values if ticket.stream_id in booked else {})
        for ticket, recipe, measured in zip(cargo.tickets, cargo.recipes, cargo.measurements, strict=True)
    ]
    new, recomputed = cargo.samples(derived)
    store.DERIVED.write(new)
    store.DERIVED.replace(recomputed)
    cargo.keep(buffer.SYNTHESIS, derived)
    if booked:
        _correct(list(booked.values()))


def _correct(rebooked: list[Sample]) -> None:
    """A late counter reading has changed what later streams book. Derive them again, each by its own recipe."""
    stream_ids, times = [sample.stream_id for sample in rebooked], [sample.time for sample in rebooked]
    query = "SELECT stream_id, recipe_id FROM streams WHERE stream_id = ANY(%s) AND device_time BETWEEN %s AND %s"
    recipe_ids: dict[int, int] = dict(sql.fetch(query, [stream_ids, min(times), max(times)]))
    rebooked = [sample for sample in rebooked if sample.stream_id in recipe_ids]  # retention may have removed some
    by_id = recipes.load(set(recipe_ids.values()))
    measured = store.MEASURED.read({(s.device_id, s.time, s.time + INSTANT) for s in rebooked})
    for sample in rebooked:
        stored = measured[sample.stream_id].values if sample.stream_id in measured else {}
        sample.values = by_id[recipe_ids[sample.stream_id]].derive(stored, sample.values)
    store.DERIVED.replace(rebooked)
    days.replay({(sample.device_id, sample.time) for sample in rebooked})

    # One of them may be between this stage and the rules, with its old values in the buffer.
    query = (
        "SELECT device_id, trace_id::text FROM pipeline_checkpoints WHERE batch_id IS NOT NULL AND stream_id = ANY(%s)"
    )
    if in_flight := sql.fetch(query, [stream_ids]):
        buffer.drop(in_flight)
