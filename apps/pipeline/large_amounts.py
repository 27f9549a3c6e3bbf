"""Keeps `large_amounts`: interval amounts that are too large for ten minutes, and when the reading before each was.

Only these depend on other packets. The usual amount has no row here, and costs no look-up.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from apps.blocks.times import EPOCH
from apps.core import sql
from apps.pipeline import compacted, intervals
from apps.pipeline.models import LargeAmount
from apps.pipeline.packet_batch import PacketBatch
from apps.pipeline.recipe import Values
from apps.telemetry import catalogue, imported_intervals
from apps.telemetry.store import Sample

KEY = ["device_id", "device_time", "stream_id", "energy"]
# The amounts whose interval contains one of these times, or begins at one
AFFECTED_AMOUNTS = """
    SELECT r.* FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[]) k(id, first, last), LATERAL (
        SELECT device_id, device_time, stream_id, energy, since FROM large_amounts
        WHERE device_id = k.id AND device_time > k.first AND (since IS NULL OR since <= k.last) OFFSET 0
    ) r
"""
# Each reading has left an amount, a flag or a counter's row, whether or not it was accepted.
PREVIOUS_READING = """
    SELECT greatest(
        (SELECT device_time FROM synthesis_energy WHERE device_id = k.id AND device_time < k.time
            AND coalesce({energy}_delta, {energy}_partial) IS NOT NULL AND stream_id <> ALL(%s::int8[])
            ORDER BY device_time DESC LIMIT 1),
        (SELECT max(device_time) FROM counter_readings WHERE device_id = k.id AND energy = %s AND device_time < k.time)
    ) FROM unnest(%s::varchar[], %s::timestamptz[]) WITH ORDINALITY k(id, time, number) ORDER BY number
"""
OF_STREAMS = """
    unnest(%s::varchar[], %s::timestamptz[], %s::int8[]) k(id, time, stream)
    WHERE (a.device_id, a.device_time, a.stream_id) = (k.id, k.time, k.stream)
"""


class AmountKey(NamedTuple):
    device_id: str
    time: datetime
    stream_id: int
    energy: str


def record(batch: PacketBatch, derived: Sequence[Values], large: Collection[AmountKey]) -> list[Sample]:
    """Add the batch's `large` amounts. Return their streams, and the later ones whose interval the batch changes."""
    if recomputed := [
        (each.device_id, each.device_time, each.stream_id) for each in batch.checkpoints if each.recompute
    ]:
        sql.execute(f"DELETE FROM large_amounts a USING {OF_STREAMS}", sql.columns(recomputed))
    times = defaultdict(list)
    for checkpoint in batch.checkpoints:
        times[checkpoint.device_id].append(checkpoint.device_time)
    spans = sql.columns((device_id, min(own), max(own)) for device_id, own in times.items())
    stored = {AmountKey(*row[:4]): row[4] for row in sql.fetch(AFFECTED_AMOUNTS, spans)}

    changed: dict[AmountKey, datetime | None] = {}
    for energy in catalogue.ENERGIES:
        if keys := [key for key in (*large, *stored) if key.energy == energy]:
            found = _previous_times(energy, keys, batch, derived)
            changed |= {key: since for key, since in found.items() if key not in stored or stored[key] != since}
    rows = [(*key, since) for key, since in changed.items()]
    sql.upsert(LargeAmount, [*KEY, "since"], rows, key=KEY)
    return [Sample(key.device_id, key.time, key.stream_id, {}) for key in changed]


def _previous_times(
    energy: str, keys: list[AmountKey], batch: PacketBatch, derived: Sequence[Values]
) -> dict[AmountKey, datetime | None]:
    """The batch's own readings are not stored yet, and what its recomputed streams have stored is out of date."""
    in_batch = defaultdict(list)
    for checkpoint, values in zip(batch.checkpoints, derived, strict=True):
        if f"{energy}_DELTA" in values or f"{energy}_PARTIAL" in values:
            in_batch[checkpoint.device_id].append(checkpoint.device_time)
    for times in in_batch.values():
        times.sort()
    recomputed = [checkpoint.stream_id for checkpoint in batch.checkpoints if checkpoint.recompute]
    columns = sql.columns((key.device_id, key.time) for key in keys)
    rows = sql.fetch(PREVIOUS_READING.format(energy=energy.lower()), [recomputed, energy, *columns])
    spans = [(key.device_id, stored or EPOCH, key.time) for key, (stored,) in zip(keys, rows, strict=True)]
    in_blocks = compacted.last_readings(energy, spans, set(recomputed))
    found = {}
    for key, (stored,), older in zip(keys, rows, in_blocks, strict=True):
        times = in_batch[key.device_id]
        earlier = times[: bisect_left(times, key.time)]
        found[key] = max(filter(None, [stored, older, *earlier[-1:]]), default=None)
    return found


def hours_of(streams: Collection[Sample]) -> dict[int, dict[str, float]]:
    """Return, by stream and energy, the hours in which a large amount may have been used."""
    hours: dict[int, dict[str, float]] = defaultdict(dict)
    query = f"SELECT device_id, device_time, stream_id, energy, since FROM large_amounts a, {OF_STREAMS}"
    rows = sql.fetch(query, sql.columns({sample.key for sample in streams})) if streams else []
    for energy in {row[3] for row in rows}:
        own = {AmountKey(*row[:4]): row[4] for row in rows if row[3] == energy}
        spans = [(key.device_id, key.time, key.time + timedelta.resolution) for key in own]
        for (key, since), ends in zip(own.items(), imported_intervals.ends(spans, f"{energy}_DELTA"), strict=True):
            before = (key.time.timestamp() - since.timestamp()) / 3600 if since else intervals.FIRST_HOURS
            until = ends.get(key.time, key.time)  # An imported row may cover the time after it.
            hours[key.stream_id][energy] = max(before, (until.timestamp() - key.time.timestamp()) / 3600)
    return hours
