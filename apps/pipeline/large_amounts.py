"""Keeps `large_amounts`: interval amounts that are too large for ten minutes, and when the reading before each was.

Only these depend on other packets. The usual amount has no row here, and costs no look-up.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from apps.core import sql
from apps.pipeline import intervals
from apps.pipeline.models import LargeAmount
from apps.pipeline.packet_batch import PacketBatch
from apps.pipeline.recipe import Values
from apps.telemetry import catalogue
from apps.telemetry.store import Sample

KEY = {"device_id": "varchar", "device_time": "timestamptz", "stream_id": "int8", "energy": "varchar"}
# The amounts whose interval holds one of these times, or begins at one
FOLLOWING = """
    SELECT r.* FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[]) k(id, first, last), LATERAL (
        SELECT device_id, device_time, stream_id, energy, since FROM large_amounts
        WHERE device_id = k.id AND device_time > k.first AND (since IS NULL OR since <= k.last) OFFSET 0
    ) r
"""
# Each reading has left an amount or a mark, whatever its verdict.
PREVIOUS = """
    SELECT (
        SELECT device_time FROM synthesis_energy WHERE device_id = k.id AND device_time < k.time
        AND coalesce({energy}_delta, {energy}_partial) IS NOT NULL AND stream_id <> ALL(%s::int8[])
        ORDER BY device_time DESC LIMIT 1
    ) FROM unnest(%s::varchar[], %s::timestamptz[]) WITH ORDINALITY k(id, time, number) ORDER BY number
"""
OF_STREAMS = """
    unnest(%s::varchar[], %s::timestamptz[], %s::int8[]) k(id, time, stream)
    WHERE (a.device_id, a.device_time, a.stream_id) = (k.id, k.time, k.stream)
"""
# An imported row may stand for the time after it.
IMPORTED_END = """
    SELECT end_time FROM imported_intervals i
    WHERE (i.device_id, i.variable, i.device_time) = (a.device_id, a.energy || '_DELTA', a.device_time)
"""


class Key(NamedTuple):
    device_id: str
    time: datetime
    stream_id: int
    energy: str


def record(batch: PacketBatch, derived: Sequence[Values], large: Collection[Key]) -> list[Sample]:
    """Add the batch's `large` amounts. Returns their streams, and the later ones whose interval the batch changes."""
    if recomputed := [(t.device_id, t.device_time, t.stream_id) for t in batch.checkpoints if t.recompute]:
        sql.execute(f"DELETE FROM large_amounts a USING {OF_STREAMS}", sql.columns(recomputed))
    times = defaultdict(list)
    for checkpoint in batch.checkpoints:
        times[checkpoint.device_id].append(checkpoint.device_time)
    spans = sql.columns((device_id, min(own), max(own)) for device_id, own in times.items())
    stored = {Key(*row[:4]): row[4] for row in sql.fetch(FOLLOWING, spans)}

    changed: dict[Key, datetime | None] = {}
    for energy in catalogue.ENERGIES:
        if keys := [key for key in (*large, *stored) if key.energy == energy]:
            found = _previous_times(energy, keys, batch, derived)
            changed |= {key: since for key, since in found.items() if key not in stored or stored[key] != since}
    if changed:
        rows = [(*key, since) for key, since in changed.items()]
        sql.upsert(LargeAmount, KEY | {"since": "timestamptz"}, rows, key=list(KEY))
    return [Sample(key.device_id, key.time, key.stream_id, {}) for key in changed]


def _previous_times(
    energy: str, keys: list[Key], batch: PacketBatch, derived: Sequence[Values]
) -> dict[Key, datetime | None]:
    """The batch's own readings are not stored yet, and what its recomputed streams have stored is out of date."""
    in_batch = defaultdict(list)
    for checkpoint, values in zip(batch.checkpoints, derived, strict=True):
        if f"{energy}_DELTA" in values or f"{energy}_PARTIAL" in values:
            in_batch[checkpoint.device_id].append(checkpoint.device_time)
    for times in in_batch.values():
        times.sort()
    recomputed = [checkpoint.stream_id for checkpoint in batch.checkpoints if checkpoint.recompute]
    rows = sql.fetch(PREVIOUS.format(energy=energy.lower()), [recomputed, *sql.columns(key[:2] for key in keys)])
    found = {}
    for key, (stored,) in zip(keys, rows, strict=True):
        times = in_batch[key.device_id]
        position = bisect_left(times, key.time)
        found[key] = max(filter(None, [stored, times[position - 1] if position else None]), default=None)
    return found


def hours_of(streams: Collection[Sample]) -> dict[int, dict[str, float]]:
    """By stream and energy, the hours over which a large amount is judged."""
    hours: dict[int, dict[str, float]] = defaultdict(dict)
    if streams:
        query = f"SELECT stream_id, energy, device_time, since, ({IMPORTED_END}) FROM large_amounts a, {OF_STREAMS}"
        keys = sql.columns({(sample.device_id, sample.time, sample.stream_id) for sample in streams})
        for stream_id, energy, time, since, until in sql.fetch(query, keys):
            before = (time.timestamp() - since.timestamp()) / 3600 if since else intervals.FIRST_HOURS
            after = (until.timestamp() - time.timestamp()) / 3600 if until else 0
            hours[stream_id][energy] = max(before, after)
    return hours
