"""Writes a slice to a Parquet file, and reads it back. The columns are the table's own, compacted or not."""

from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from django.db import connection

from apps.blocks import columns
from apps.blocks.columns import Columns
from apps.blocks.content import Content, Listed
from apps.blocks.parquet import type_of
from apps.core import sql
from apps.ops import block_forms
from apps.ops.retention.slices import Slice

ROWS_A_GROUP = 20_000


def write(part: Slice, file: IO[bytes]) -> None:
    """Call it within a snapshot, which its server-side cursors need."""
    kinds = columns.of_table(part.table)
    schema = pa.schema([(name, type_of(kind)) for name, kind in kinds.items()], {"qapu": "archive-1"})
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for rows in chain(_from_table(part, kinds), _from_blocks(part, kinds)):
            writer.write_table(pa.table(sql.columns(rows), schema=schema))


def _from_table(part: Slice, kinds: Columns) -> Iterator[list[sql.Row]]:
    with connection.connection.cursor("archive") as cursor:
        cursor.execute(f"SELECT {columns.select_list(kinds)} FROM {part.source}")
        while rows := cursor.fetchmany(ROWS_A_GROUP):
            yield rows


def _from_blocks(part: Slice, kinds: Columns) -> Iterator[list[sql.Row]]:
    for block in sql.fetch(f"SELECT {', '.join(Listed._fields)} FROM {part.blocks} ORDER BY id"):
        rows = Content(part.model, Listed(*block)).rows(list(kinds))
        yield block_forms.for_table(part.model, kinds, rows)


def count(file: IO[bytes]) -> int:
    """It reads every value, so that a damaged file raises."""
    return sum(group.num_rows for group in pq.ParquetFile(file).iter_batches(ROWS_A_GROUP))


def load(table: str, file: IO[bytes]) -> Iterator[list[dict[str, Any]]]:
    for group in pq.ParquetFile(file).iter_batches(ROWS_A_GROUP):
        yield group.select([name for name in columns.of_table(table) if name in group.schema.names]).to_pylist()
