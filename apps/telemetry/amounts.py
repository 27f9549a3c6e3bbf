"""Finds a device's stored amounts, each with the stretch of time that it belongs to."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta
from operator import attrgetter
from typing import NamedTuple

import msgspec
from django.utils import timezone

from apps.core import sql
from apps.telemetry import shares, store, variable_reads
from apps.telemetry.models import AmountExtents, CatchUp
from apps.telemetry.shares import Reading, Stretch

FIRST_REACH = timedelta(minutes=35)  # An idle pump reports every 30 minutes.
REACH_GROWTH = 8
CATCH_UPS = """
    SELECT s.n, c.start_time, c.device_time, c.amount
    FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[]) WITH ORDINALITY s(id, since, until, n), LATERAL (
        SELECT * FROM catch_ups
        WHERE device_id = s.id AND variable = %s AND device_time >= s.since AND start_time < s.until OFFSET 0
    ) c ORDER BY c.device_time, c.start_time, c.amount
"""
DELETE_CATCH_UPS = """
    DELETE FROM catch_ups c
    USING unnest(%s::varchar[], %s::varchar[], %s::timestamptz[], %s::int8[]) k(id, variable, time, stream)
    WHERE (c.device_id, c.variable, c.device_time, c.stream_id) = (k.id, k.variable, k.time, k.stream)
    RETURNING c.device_id, c.variable, c.device_time, c.stream_id, c.start_time, c.amount
"""


class CatchUpRow(NamedTuple):
    device_id: str
    variable: str
    device_time: datetime
    stream_id: int
    start_time: datetime
    amount: float


class Extent(NamedTuple):
    """All of a device's readings of an amount lie within this. The next stretch starts at its `end`."""

    start: datetime
    end: datetime


Extents = Mapping[str, dict[str, Extent]]  # by device and amount
_decode = msgspec.msgpack.Decoder(dict[str, Extent]).decode
_remembered: ContextVar[dict[tuple[str, store.Span], list[Stretch]]] = ContextVar("remembered stretches")


@contextmanager
def read_once() -> Iterator[None]:
    """Within this block, whoever asks again for an amount's stretches in the same span gets those found before."""
    token = _remembered.set({})
    try:
        yield
    finally:
        _remembered.reset(token)


def stretches(device_id: str, variable: str, start: datetime, end: datetime) -> list[Stretch]:
    """Return the stretches that overlap a range, uncut. `Stretch.share` gives the part of each within it."""
    return stretches_within(variable, [(device_id, start, end)])[0]


def total_within(variable: str, span: store.Span) -> float:
    device_id, start, end = span
    return math.fsum(stretch.share(start, end) for stretch in stretches(device_id, variable, start, end))


def stretches_within(variable: str, spans: Sequence[store.Span]) -> list[list[Stretch]]:
    known = _remembered.get({})
    if new := [span for span in spans if (variable, span) not in known]:
        readings = readings_around(variable, new, load_extents({device_id for device_id, _, _ in new}))
        for span, own in zip(new, map(shares.spread, readings, load_catch_ups(variable, new)), strict=True):
            _, start, end = span
            known[variable, span] = [stretch for stretch in own if stretch.overlaps(start, end)]
    return [list(known[variable, span]) for span in spans]


def load_catch_ups(variable: str, spans: Sequence[store.Span]) -> list[list[Stretch]]:
    """Return the catch-ups that reach into each span, however long after it they were read."""
    found: list[list[Stretch]] = [[] for _ in spans]
    for number, start, end, amount in sql.fetch(CATCH_UPS, [*sql.columns(spans), variable]):
        found[number - 1].append(Stretch(start, end, amount))
    return found


def replace_catch_ups(old_keys: list[tuple[str, str, datetime, int]], new: Iterable[CatchUpRow]) -> set[CatchUpRow]:
    """Delete the catch-ups of some (device, variable, time, stream), and add new ones. Return those that differ."""
    deleted = sql.fetch(DELETE_CATCH_UPS, sql.columns(old_keys)) if old_keys else []
    added = set(new)
    CatchUp.objects.bulk_create(CatchUp(**row._asdict()) for row in added)
    return added ^ {CatchUpRow(*row) for row in deleted}


def first_readings(device_id: str, since: datetime) -> dict[str, datetime]:
    """Return when the device first read each amount, from a time on."""
    extents = load_extents([device_id])
    return {
        amount: reading.time
        for amount in extents[device_id]
        for reading in readings_around(amount, [(device_id, since, since)], extents)[0]
        if reading.time >= since
    }


def load_extents(device_ids: Collection[str]) -> Extents:
    rows = sql.fetch("SELECT device_id, content FROM amount_extents WHERE device_id = ANY(%s)", [list(device_ids)])
    return defaultdict(dict, {device_id: _decode(content) for device_id, content in rows})


def save_extents(extents: Extents) -> None:
    rows = [(device_id, msgspec.msgpack.encode(own)) for device_id, own in extents.items()]
    sql.upsert(AmountExtents, ["device_id", "content"], rows, key=["device_id"])


def widen_extent(device_id: str, amount: str, first: datetime, last: datetime) -> None:
    own = load_extents([device_id])[device_id]
    start, end = own.get(amount) or (first, last)
    own[amount] = Extent(min(start, first), max(end, last))
    save_extents({device_id: own})


def fit_extents(device_id: str) -> None:
    """Fit a device's extents, which may be rough, to its first and last stored readings."""
    own = load_extents([device_id])[device_id]
    future = timezone.now() + timedelta(1)
    wide = {device_id: {amount: extent._replace(end=future) for amount, extent in own.items()}}
    for amount, (start, _) in wide[device_id].items():
        first, last = readings_around(amount, [(device_id, start, start), (device_id, future, future)], wide)
        if first and last:
            own[amount] = Extent(first[0].time, last[-1].end)
        else:
            del own[amount]
    save_extents({device_id: own})


def readings_around(variable: str, spans: Sequence[store.Span], extents: Extents) -> list[list[Reading]]:
    """Return each span's readings, with the nearest one before it and the nearest one from its end on.

    The search widens step by step, since a table that never had the variable would be read to its end.
    """
    found: list[list[Reading]] = [[] for _ in spans]
    searched = [(start, start) for _, start, _ in spans]
    reach = FIRST_REACH
    while True:
        wanted: list[tuple[int, store.Span]] = []
        for index, (device_id, start, end) in enumerate(spans):
            extent = extents[device_id].get(variable) or Extent(start, start)
            readings = found[index]
            since, until = searched[index]
            if since > extent.start and not (readings and readings[0].time < start):
                earlier = max(min(start, extent.end) - reach, extent.start)
                wanted.append((index, (device_id, earlier, since)))
                since = earlier
            if until < max(end, extent.end + timedelta.resolution) and not (readings and readings[-1].time >= end):
                later = max(end, min(max(end, extent.start) + reach, extent.end + timedelta.resolution))
                wanted.append((index, (device_id, until, later)))
                until = later
            searched[index] = since, until
        if not wanted:
            return [_trim(readings, start, end) for readings, (_, start, end) in zip(found, spans, strict=True)]
        for (index, _), more in zip(wanted, _read(variable, [span for _, span in wanted]), strict=True):
            found[index] = sorted([*found[index], *more], key=attrgetter("time"))
        reach *= REACH_GROWTH


def _trim(readings: list[Reading], start: datetime, end: datetime) -> list[Reading]:
    first, last = (bisect_left(readings, time, key=attrgetter("time")) for time in (start, end))
    return readings[max(first - 1, 0) : last + 1]


def _read(variable: str, spans: Sequence[store.Span]) -> list[list[Reading]]:
    return variable_reads.readings(spans, variable, shares.AMOUNTS[variable], shares.UNCONFIRMED_FLAGS.get(variable))
