"""Books the water of packets that were stored before Qapu booked any. Their other values stay as they are."""

from datetime import datetime, timedelta

from apps.blocks import writing
from apps.core import partitions, sql
from apps.core.publishing import publish_all
from apps.irrigation import backlog
from apps.pipeline import recipes, water, water_booking, water_rebooking
from apps.pipeline.packet_batch import drop_buffered
from apps.pipeline.recipe import WATER_OUTPUTS
from apps.telemetry import amounts, events, store
from apps.telemetry.catalogue import WATER_DELTA, WATER_UNKNOWN
from apps.telemetry.store import Sample

WRITE = """
    INSERT INTO synthesis_energy (device_id, device_time, stream_id, water_delta, water_unknown)
    SELECT * FROM unnest(%s::varchar[], %s::timestamptz[], %s::int8[], %s::float8[], %s::float8[])
    ON CONFLICT (device_id, device_time, stream_id)
    DO UPDATE SET water_delta = excluded.water_delta, water_unknown = excluded.water_unknown
"""


def book(span: store.Span) -> datetime | None:
    """Book a part of a device's history, after all earlier parts. Return from when its shares of water have changed."""
    device_id, _, end = span
    changed = _find_changes(span)
    if not changed:
        return None
    first = min(sample.time for sample in changed)
    _write(changed, before=store.by_stream([(device_id, first, end)]))
    amounts.widen_extent(device_id, WATER_DELTA, first, max(sample.time for sample in changed))
    (around,) = amounts.readings_around(WATER_DELTA, [(device_id, first, first)], amounts.load_extents([device_id]))
    since = min([first, *(reading.time for reading in around)])
    backlog.add_history([device_id], since, end)
    return since


def _find_changes(span: store.Span) -> list[Sample]:
    """If the device or a formula has supplied a WATER_DELTA in the span, no other is added."""
    device_id, start, end = span
    measured = store.by_stream([span], only=water.SOURCES)
    known = water_booking.load_states([device_id]).get(device_id)
    if not (measured or known) or store.MEASURED.read([span], only=WATER_OUTPUTS):
        return []
    if not known:
        known = water_booking.Known()
        water_booking.save_states({device_id: known})
    change = water_rebooking.Change(device_id, start, end - timedelta.resolution, known.sends_amounts)
    (rebooked,) = water_rebooking.rebook([change])
    before_span = [sample.span for sample in rebooked.streams if sample.time < start]
    supplied = store.MEASURED.read(before_span, only=WATER_OUTPUTS)
    changed = [sample for sample in rebooked.streams if sample.time < end and sample.stream_id not in supplied]
    if changed and not all(each.books_water for each in recipes.of_streams(changed).values()):
        return []
    return changed


def _write(changed: list[Sample], before: dict[int, Sample]) -> None:
    tables = store.DERIVED.models_of([WATER_DELTA])
    writing.unpack(tables, [sample.span for sample in changed])
    partitions.ensure(tables, (sample.time for sample in changed))
    rows = ((*each.key, each.values.get(WATER_DELTA), each.values.get(WATER_UNKNOWN)) for each in changed)
    sql.execute(WRITE, sql.columns(rows))
    corrections = []
    for sample in changed:
        old = before[sample.stream_id].values
        new = {name: value for name, value in old.items() if name not in WATER_OUTPUTS} | sample.values
        corrections.append(events.ValuesCorrected(sample.cause, values=new, replaced=old, recut=True))
    publish_all(corrections)
    drop_buffered(changed)
