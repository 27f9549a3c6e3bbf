"""Turns rows into a Parquet file in memory, and back. Importing it loads Arrow, which most processes never need."""

from collections.abc import Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from apps.blocks.columns import TIME, Columns
from apps.blocks.times import from_microseconds
from apps.core import sql

TYPES = {
    "bigint": pa.int64(),
    "integer": pa.int32(),
    "smallint": pa.int16(),
    "double precision": pa.float64(),
    "double precision[]": pa.list_(pa.float64()),
    "numeric(5,2)": pa.decimal128(5, 2),
    "boolean": pa.bool_(),
    "bytea": pa.binary(),
    "date": pa.date32(),
    TIME: pa.timestamp("us", "UTC"),
}
# The higher level is for packets' bytes, which it makes an eighth smaller. It gains nothing on numbers.
ZSTD_LEVEL, ZSTD_LEVEL_OF_BYTES = 9, 15
BYTES = "DELTA_BYTE_ARRAY"
PAGE_BYTES = 16 << 20  # A column is compressed a page at a time, so each is kept in one.


def type_of(kind: str) -> pa.DataType:
    return TYPES.get(kind, pa.string())


def encode(columns: Columns, rows: Sequence[sql.Row]) -> bytes:
    arrays = {}
    encodings = {}
    for (name, kind), values in zip(columns.items(), sql.columns(rows), strict=True):
        if any(value is not None for value in values):
            arrays[name] = pa.array(values, _time_type(values) if kind == TIME else type_of(kind))
            encodings[name] = _encoding(arrays[name].type, values)
    file = pa.BufferOutputStream()
    pq.write_table(
        pa.table(arrays),
        file,
        compression="zstd",
        compression_level={
            name: ZSTD_LEVEL_OF_BYTES if each == BYTES else ZSTD_LEVEL for name, each in encodings.items()
        },
        use_dictionary=[name for name, encoding in encodings.items() if encoding is None],
        column_encoding={name: encoding for name, encoding in encodings.items() if encoding},
        data_page_size=PAGE_BYTES,
        write_statistics=False,
        store_schema=False,
    )
    return bytes(file.getvalue())


def _time_type(times: Sequence[datetime | None]) -> pa.DataType:
    """Devices give whole seconds, and the coarser unit saves ten bits on each."""
    return pa.timestamp("us" if any(time and time.microsecond % 1000 for time in times) else "ms", "UTC")


def _encoding(kind: pa.DataType, values: Sequence[object]) -> str | None:
    """Choose one of Parquet's encodings. None is its dictionary, which suits a sensor's few distinct readings."""
    if pa.types.is_list(kind) or pa.types.is_boolean(kind):
        return "PLAIN"
    if len(set(values)) * 2 <= len(values):
        return None
    if pa.types.is_integer(kind) or pa.types.is_timestamp(kind):
        return "DELTA_BINARY_PACKED"
    return "PLAIN" if pa.types.is_floating(kind) else BYTES


class File:
    """It decodes only the columns that are asked for. One that the file lacks is all null."""

    def __init__(self, content: bytes) -> None:
        self._file = pq.ParquetFile(pa.BufferReader(content))
        self._columns: dict[str, pa.ChunkedArray] = {}
        self.names: list[str] = self._file.schema_arrow.names
        self.length: int = self._file.metadata.num_rows

    def rows(self, names: Sequence[str], start: int = 0, end: int | None = None) -> list[sql.Row]:
        self._decode(names)
        return list(zip(*(self.values(name, start, end) for name in names), strict=True))

    def values(self, name: str, start: int = 0, end: int | None = None) -> list[Any]:
        length = (self.length if end is None else end) - start
        if name not in self.names:
            return [None] * length
        self._decode([name])
        column = self._columns[name].slice(start, length)
        if pa.types.is_timestamp(column.type):
            return [None if time is None else from_microseconds(time) for time in _microseconds(column)]
        return list(column.to_pylist())

    def microseconds(self, name: str) -> list[int]:
        self._decode([name])
        return _microseconds(self._columns[name])

    def _decode(self, names: Sequence[str]) -> None:
        if missing := [name for name in self.names if name in names and name not in self._columns]:
            table = self._file.read(missing, use_threads=False)
            self._columns |= zip(missing, table.columns, strict=True)


def _microseconds(column: pa.ChunkedArray) -> list[int]:
    """Arrow's own conversion to `datetime` is several times slower than one from numbers."""
    times = list(chain.from_iterable(chunk.view(pa.int64()).to_pylist() for chunk in column.chunks))
    return [time and time * 1000 for time in times] if column.type.unit == "ms" else times
