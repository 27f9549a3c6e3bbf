"""Opens one block, and refuses one that is not as it was written."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

from django.db import InternalError, transaction
from django.db.models import Model
from django.utils.translation import gettext
from psycopg.errors import DataCorrupted, IndexCorrupted

from apps.blocks import columns
from apps.blocks.times import to_microseconds
from apps.core import sql
from apps.core.envelope import Fault


class Listed(NamedTuple):
    """A block without its content."""

    id: int
    table_name: str
    device_id: str
    first_time: datetime
    last_time: datetime
    rows: int

    @property
    def month(self) -> str:
        return f"{self.first_time:%Y-%m}"

    def __str__(self) -> str:
        return f"blocks.id {self.id}, {' '.join(filter(None, [self.table_name, self.device_id, self.month]))}"


class Damaged(Fault):
    def __init__(self, what: str) -> None:
        super().__init__("BLOCK_DAMAGED", gettext("Stored history is damaged: {}.").format(what))


class Replaced(Exception):
    """The block has gone since it was listed."""


def _fetch(block: Listed) -> sql.Row:
    """PostgreSQL may notice a bad page before the checksum can. The savepoint lets the caller's transaction go on."""
    try:
        with transaction.atomic():
            stored = sql.fetch("SELECT content, checksum FROM blocks WHERE id = %s", [block.id], prepare=True)
    except InternalError as error:
        if isinstance(error.__cause__, DataCorrupted | IndexCorrupted):
            raise Damaged(str(block)) from error
        raise
    if not stored:
        raise Replaced
    return stored[0]


class Content:
    def __init__(self, model: type[Model], block: Listed) -> None:
        from apps.blocks import parquet

        self.block = block
        content, checksum = _fetch(block)
        with self._decoding():
            if sha256(content).digest() != checksum:
                raise ValueError("its checksum differs")
            self._file = parquet.File(content)
            if f"{block.last_time:%Y-%m}" != block.month:  # Some reads would find its rows, and others would not.
                raise ValueError("it reaches into another month")
        self.names = self._file.names
        self._time_name = columns.time_of(model)

    @cached_property
    def times(self) -> list[int]:
        """They are decoded only if they are needed, since a block may lack the column that its reader wants."""
        with self._decoding():
            times = self._file.microseconds(self._time_name)
            listed = to_microseconds(self.block.first_time), to_microseconds(self.block.last_time), self.block.rows
            if (times[0], times[-1], len(times)) != listed or times != sorted(times):
                raise ValueError("its times are not those listed")
        return times

    def between(self, start: datetime, end: datetime) -> tuple[int, int]:
        """Return the positions of the rows within a range of time."""
        return bisect_left(self.times, to_microseconds(start)), bisect_left(self.times, to_microseconds(end))

    def rows(self, names: Sequence[str], start: int = 0, end: int | None = None) -> list[sql.Row]:
        with self._decoding():
            return self._file.rows(names, start, len(self.times) if end is None else end)

    def matching(self, names: Sequence[str], where: Mapping[str, object], start: int, end: int) -> list[sql.Row]:
        matches = list(range(end - start))
        for name, wanted in where.items():
            values = self.values(name, start, end)
            matches = [position for position in matches if values[position] == wanted]
        rows = self.rows(names, start, end) if matches else []
        return [rows[position] for position in matches]

    def values(self, name: str, start: int = 0, end: int | None = None) -> list[Any]:
        with self._decoding():
            return self._file.values(name, start, len(self.times) if end is None else end)

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError, OSError) as error:
            raise Damaged(str(self.block)) from error
