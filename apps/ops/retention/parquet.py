"""Writes a slice to a Parquet file, and reads it back. The columns are the table's own."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from django.db import connection

from apps.core import sql
from apps.ops.retention.slices import Slice

ROWS_A_GROUP = 20_000
TYPES = {
    "bigint": pa.int64(),
    "integer": pa.int32(),
    "smallint": pa.int16(),
    "double precision": pa.float64(),
    "boolean": pa.bool_(),
    "bytea": pa.binary(),
    "date": pa.date32(),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
    "numeric(5,2)": pa.decimal128(5, 2),
}  # Any other type is stored as text.


def _columns(table: str) -> dict[str, str]:
    query = "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = %s::regclass"
    return dict(sql.fetch(f"{query} AND attnum > 0 AND NOT attisdropped ORDER BY attnum", [table]))


def write(part: Slice, file: IO[bytes]) -> None:
    """Call it within a transaction, which its server-side cursor needs."""
    columns = _columns(part.table)
    schema = pa.schema([(name, TYPES.get(kind, pa.string())) for name, kind in columns.items()], {"qapu": "archive-1"})
    listed = ", ".join(f'"{name}"' if kind in TYPES else f'"{name}"::text' for name, kind in columns.items())
    with (
        connection.connection.cursor("archive") as cursor,
        pq.ParquetWriter(file, schema, compression="zstd") as writer,
    ):
        cursor.execute(f"SELECT {listed} FROM {part.source}")
        while rows := cursor.fetchmany(ROWS_A_GROUP):
            writer.write_table(pa.table(sql.columns(rows), schema=schema))


def count(file: IO[bytes]) -> int:
    """It reads every value, so that a damaged file raises."""
    return sum(group.num_rows for group in pq.ParquetFile(file).iter_batches(ROWS_A_GROUP))


def load(table: str, file: IO[bytes]) -> Iterator[list[dict[str, Any]]]:
    for group in pq.ParquetFile(file).iter_batches(ROWS_A_GROUP):
        yield group.select([name for name in _columns(table) if name in group.schema.names]).to_pylist()
