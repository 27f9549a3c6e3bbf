"""Plain SQL for the paths that every packet takes, where the ORM costs more than PostgreSQL does."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import psycopg
from django.db import (
    DEFAULT_DB_ALIAS,
    DatabaseError,
    InterfaceError,
    OperationalError,
    connection,
    connections,
    transaction,
)
from django.db.models import Model
from psycopg.sql import Composed

log = logging.getLogger(__name__)

Parameters = Sequence[object] | Mapping[str, object] | None
Row = tuple[Any, ...]

# Connection lost, read-only standby, session timed out, deadlock, disk or memory full, lock wait, shutdown, I/O error
OUTAGE_STATES = ("08", "25006", "25P03", "40", "53", "55P03", "57P", "58")
QUICKER_AS_TEXT = {"varchar", "boolean", "smallint", "integer", "bigint", "date", "timestamp with time zone"}


@contextmanager
def cursor() -> Iterator[psycopg.Cursor[Row]]:
    """A cursor on Django's connection that binds on the server, with Django's exceptions."""
    database = connections[DEFAULT_DB_ALIAS]  # Each use of `connection` would look it up again.
    database.close_if_health_check_failed()
    database.ensure_connection()
    with database.wrap_database_errors, psycopg.Cursor(database.connection) as opened:
        yield opened


def fetch(query: str, parameters: Parameters = None, *, prepare: bool = False) -> list[Row]:
    with cursor() as opened:
        return opened.execute(query, parameters, binary=True, prepare=prepare).fetchall()


def execute(query: str | Composed, parameters: Parameters = None) -> int:
    with cursor() as opened:
        return opened.execute(query, parameters, prepare=False).rowcount


def columns(rows: Iterable[Sequence[object]]) -> list[list[Any]]:
    """Rows turned into the arrays that `unnest` takes."""
    return [list(column) for column in zip(*rows, strict=True)]


@cache
def _column_types(model: type[Model]) -> dict[str | None, str]:
    """Each column's type without its length, because a cast to `varchar(21)` would cut a longer text silently."""
    return {
        field.column: re.sub(r"\(.*\)", "", str(field.db_type(connection))) for field in model._meta.concrete_fields
    }


def copy(model: type[Model], names: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Insert rows, which hold the values of the columns in `names`."""
    quoted = ", ".join(f'"{name}"' for name in names)
    with (
        cursor() as opened,
        opened.copy(f"COPY {model._meta.db_table} ({quoted}) FROM STDIN (FORMAT BINARY)") as stream,
    ):
        stream.set_types([_column_types(model)[name] for name in names])
        for row in rows:
            stream.write_row(row)


def upsert(model: type[Model], names: Sequence[str], rows: Sequence[Sequence[object]], key: Sequence[str]) -> None:
    """Insert rows, or overwrite those that share their `key`."""
    if not rows:
        return
    quoted = ", ".join(f'"{name}"' for name in names)
    types = [_column_types(model)[name] for name in names]
    arrays = ", ".join(f"{'%s' if kind in QUICKER_AS_TEXT else '%b'}::{kind}[]" for kind in types)
    changes = ", ".join(f'"{name}" = excluded."{name}"' for name in names if name not in key)
    execute(
        f"INSERT INTO {model._meta.db_table} ({quoted}) SELECT * FROM unnest({arrays})"
        f" ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}, update_time = statement_timestamp()",
        columns(rows),
    )


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the database as it was at one instant, holding up no writer."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic():
        if is_outermost:
            execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


def try_in_savepoint(work: Callable[[], None]) -> bool:
    """Do work that the transaction can go on without. If it fails or is slow, undo it and return False."""
    try:
        with transaction.atomic():
            execute("SET LOCAL statement_timeout = '1s'")
            work()
            execute("SET LOCAL statement_timeout TO DEFAULT")
    except Exception as exception:
        if is_outage(exception):
            raise
        log.exception("Work that can wait has failed")
        return False
    return True


def is_lock_timeout(error: BaseException) -> bool:
    return isinstance(error.__cause__, psycopg.errors.LockNotAvailable)


def is_outage(error: BaseException) -> bool:
    """Whether PostgreSQL's own state is to blame, and not what was asked of it."""
    if not isinstance(error, DatabaseError | InterfaceError):
        return False
    if state := getattr(error.__cause__, "sqlstate", None):
        return bool(state.startswith(OUTAGE_STATES))
    return isinstance(error, OperationalError | InterfaceError)
