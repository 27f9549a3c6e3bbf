"""Writes blocks, and puts rows back into their table so that they can be changed there."""

from collections.abc import Collection, Iterable
from hashlib import sha256

import msgspec
from django.db.models import Model

from apps.blocks import columns
from apps.blocks.columns import Columns
from apps.blocks.content import Replaced
from apps.blocks.models import Block
from apps.blocks.reading import Blocks, Span, Tables
from apps.core import partitions, sql
from apps.core.envelope import Fault


def build(model: type[Model], device_id: str, kinds: Columns, rows: Iterable[sql.Row]) -> Block:
    """Return an unsaved block, which has been read back and compared with the rows."""
    from apps.blocks import parquet

    names = list(kinds)
    time = names.index(columns.time_of(model))
    order = [time, *(names.index(str(field.column)) for field in model._meta.pk_fields)]
    ordered = sorted(rows, key=lambda row: [row[position] for position in order])
    content = parquet.encode(kinds, ordered)
    # MessagePack compares every bit, where == would take -0.0 for 0.0.
    if msgspec.msgpack.encode(parquet.File(content).rows(names)) != msgspec.msgpack.encode(ordered):
        raise Fault("BLOCK_DIFFERS", f"A block of {model._meta.db_table} for {device_id} did not read back the same.")
    ids = [row[names.index("id")] for row in ordered] if "id" in names else []
    return Block(
        table_name=model._meta.db_table,
        device_id=device_id,
        first_time=ordered[0][time],
        last_time=ordered[-1][time],
        lowest_id=min(ids, default=None),
        highest_id=max(ids, default=None),
        rows=len(ordered),
        checksum=sha256(content).digest(),
        content=content,
    )


def delete(block_id: int) -> None:
    if not sql.execute("DELETE FROM blocks WHERE id = %s", [block_id]):
        raise Replaced


def unpack(tables: Tables, spans: Collection[Span]) -> bool:
    """Move the rows within the spans out of their blocks, and say if there were any. The caller holds the devices."""
    tables = list(tables)
    blocks = Blocks.find(tables, spans)
    has_moved = False
    for model in tables:
        for content, ranges in blocks.ranges(model, spans):
            kinds = columns.of_table(model._meta.db_table)
            kinds = {name: kind for name, kind in kinds.items() if name in content.names}
            leaving = {position for _, start, end in ranges for position in range(start, end)}
            rows = content.rows(list(kinds))
            delete(content.block.id)
            if staying := [row for position, row in enumerate(rows) if position not in leaving]:
                build(model, content.block.device_id, kinds, staying).save()
            partitions.ensure([model], [content.block.first_time])
            sql.copy(model, list(kinds), [rows[position] for position in sorted(leaving)])
            has_moved = True
    return has_moved
