"""Reads stored packets and their streams, from their tables and their blocks."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from apps.blocks import reading, writing
from apps.blocks.reading import Blocks, Span
from apps.core import sql
from apps.telemetry import packing
from apps.telemetry.models import RawPacket, Stream

Key = tuple[str, datetime, int]  # a device, a device time, and a packet's or a stream's id
STAMPS = """
    SELECT s.n, r.*
    FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[]) WITH ORDINALITY s(id, since, until, n), LATERAL (
        SELECT device_time, id, create_time, clock_flagged FROM raw_data WHERE device_id = s.id
        AND device_time >= s.since AND device_time < s.until AND device_time >= %s AND device_time < %s OFFSET 0
    ) r
"""
# A packet that has yet to enter the chain does not count as the last.
FIRST_AND_LAST = """
    SELECT id, (SELECT min(device_time) FROM raw_data WHERE device_id = k.id), (
        SELECT device_time FROM raw_data r WHERE device_id = k.id AND NOT EXISTS (
            SELECT FROM pipeline_checkpoints WHERE raw_id = r.id AND batch_id IS NULL AND NOT recompute OFFSET 0
        ) ORDER BY device_time DESC LIMIT 1
    ), b.* FROM unnest(%s::varchar[]) k(id),
    LATERAL (SELECT min(first_time), max(last_time) FROM blocks WHERE device_id = k.id AND table_name = 'raw_data') b
"""
UPDATE_RECIPES = """
    UPDATE streams s SET recipe_id = n.recipe_id
    FROM unnest(%s::timestamptz[], %s::int8[], %s::int8[]) AS n(device_time, stream_id, recipe_id)
    WHERE (s.stream_id, s.device_time) = (n.stream_id, n.device_time)
"""


class Stamp(NamedTuple):
    """When a packet was made, and when it was received."""

    device_time: datetime
    id: int
    create_time: datetime
    clock_flagged: bool


def _spans_of(keys: Collection[Key]) -> set[Span]:
    return {(device_id, time, time + timedelta.resolution) for device_id, time, _ in keys}


def stamps(spans: Sequence[Span]) -> list[list[Stamp]]:
    """Return each span's packets, in the order of their times and then of their arrival."""

    def work(blocks: Blocks) -> list[list[Stamp]]:
        found = blocks.rows(RawPacket, spans, Stamp._fields)
        device_ids, starts, ends = sql.columns(spans)
        for row in sql.fetch(STAMPS, [device_ids, starts, ends, min(starts), max(ends)]):
            found[row[0] - 1].append(row[1:])
        return [sorted(map(Stamp._make, rows)) for rows in found]

    return reading.read([RawPacket], spans, work) if spans else []


def exist(span: Span) -> bool:
    device_id, start, end = span
    rows = RawPacket.objects.filter(device=device_id, device_time__gte=start, device_time__lt=end)
    return reading.read(
        [RawPacket], [span], lambda blocks: rows.exists() or any(blocks.scan(RawPacket, span, ["device_time"]))
    )


def at_most(span: Span) -> int:
    """Return a limit on the number of packets, without opening a block."""
    device_id, start, end = span
    rows = RawPacket.objects.filter(device=device_id, device_time__gte=start, device_time__lt=end)
    return rows.count() + sum(block.rows for block in Blocks.find([RawPacket], [span]).listed)


def first_and_last(device_ids: Collection[str]) -> dict[str, tuple[datetime | None, datetime | None]]:
    return {
        device_id: (min(filter(None, times[::2]), default=None), max(filter(None, times[1::2]), default=None))
        for device_id, *times in sql.fetch(FIRST_AND_LAST, [list(device_ids)])
    }


def with_streams(span: Span) -> list[tuple[Stamp, int]]:
    """Return the packets that have entered the chain, each with its stream's id."""
    (found,) = stamps([span])
    query = "SELECT raw_id, stream_id FROM streams WHERE raw_id = ANY(%s) AND device_time >= %s AND device_time < %s"

    def work(blocks: Blocks) -> dict[int, int]:
        rows = sql.fetch(query, [[stamp.id for stamp in found], *span[1:]])
        return dict([*rows, *blocks.rows(Stream, [span], ["raw_id", "stream_id"])[0]])

    stream_ids = reading.read([Stream], [span], work)
    return [(stamp, stream_ids[stamp.id]) for stamp in found if stamp.id in stream_ids]


def contents(keys: Collection[Key]) -> dict[int, bytes]:
    """Return the packets' bytes as they arrived, by id. A block holds them so, as it compresses many together."""
    _, times, ids = sql.columns(keys)
    query = "SELECT id, body FROM raw_data WHERE id = ANY(%s) AND device_time BETWEEN %s AND %s"
    spans = _spans_of(keys)

    def work(blocks: Blocks) -> dict[int, bytes]:
        found = {raw_id: packing.unpack(body) for raw_id, body in sql.fetch(query, [ids, min(times), max(times)])}
        return found | dict(row for rows in blocks.rows(RawPacket, spans, ["id", "body"]) for row in rows)

    return reading.read([RawPacket], spans, work)


def recipe_ids(keys: Collection[Key]) -> dict[int, int]:
    """Return the recipe of each of these streams that is still stored."""
    _, times, ids = sql.columns(keys)
    query = "SELECT stream_id, recipe_id FROM streams WHERE stream_id = ANY(%s) AND device_time BETWEEN %s AND %s"
    spans = _spans_of(keys)

    def work(blocks: Blocks) -> dict[int, int]:
        compacted = blocks.rows(Stream, spans, ["stream_id", "recipe_id"])
        found: dict[int, int] = dict(row for rows in compacted for row in rows)
        found.update(sql.fetch(query, [ids, min(times), max(times)]))
        return {stream_id: found[stream_id] for stream_id in ids if stream_id in found}

    return reading.read([Stream], spans, work)


def set_recipes(recipes: dict[Key, int]) -> None:
    """The caller holds the devices."""
    writing.unpack([Stream], _spans_of(recipes))
    sql.execute(UPDATE_RECIPES, sql.columns((*key[1:], recipe_id) for key, recipe_id in recipes.items()))
