"""A table's columns, as blocks and archives take them from PostgreSQL."""

from collections.abc import Callable, Iterable

from django.db.models import Model

from apps.core import partitions, sql

Columns = dict[str, str]  # each column's type in PostgreSQL, by name
TIME = "timestamp with time zone"
# Parquet has a type for each of these. Any other is stored as text.
NUMBERS = ("bigint", "integer", "smallint", "double precision", "double precision[]", "numeric(5,2)")
NATIVE = (*NUMBERS, "boolean", "bytea", "date", TIME)


def of_table(table: str) -> Columns:
    query = "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = %s::regclass"
    return dict(sql.fetch(f"{query} AND attnum > 0 AND NOT attisdropped ORDER BY attnum", [table]))


def select_list(columns: Columns) -> str:
    return ", ".join(f'"{name}"' if kind in NATIVE else f'"{name}"::text' for name, kind in columns.items())


def time_of(model: type[Model]) -> str:
    return str(partitions.partition_key(model).column)


def convert(rows: Iterable[sql.Row], columns: Columns, name: str, change: Callable[[bytes], bytes]) -> list[sql.Row]:
    position = list(columns).index(name)
    return [(*row[:position], change(row[position]), *row[position + 1 :]) for row in rows]
