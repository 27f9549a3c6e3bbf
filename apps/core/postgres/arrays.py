"""Sends lists to PostgreSQL. Every query on a packet's path has some, and psycopg writes them item by item."""

from datetime import date, datetime
from types import NoneType

import msgspec
from psycopg.abc import Buffer, DumperKey
from psycopg.adapt import PyFormat
from psycopg.types.array import ListDumper

PLAIN_TYPES = {str, int, bool, date, datetime, NoneType}  # Floats are not, as JSON has no infinity.


class QuickListDumper(ListDumper):
    """JSON writes plain items as an array's literal does, unless it has to escape a control character.

    A list of integers goes without a type, like one of texts, and so gets that of its column. psycopg would choose the
    smallest that fits, and PostgreSQL searches a list of another type item by item, for each row.
    """

    def get_key(self, obj: list[object], format: PyFormat) -> DumperKey:
        if obj and type(obj[0]) is int:
            return self.cls
        return super().get_key(obj, format)

    def dump(self, obj: list[object]) -> Buffer | None:
        if PLAIN_TYPES.issuperset(map(type, obj)):
            written = msgspec.json.encode(obj)
            if b"\\" not in written.replace(b"\\\\", b"").replace(b'\\"', b""):
                return b"{%b}" % written[1:-1]
        return super().dump(obj)
