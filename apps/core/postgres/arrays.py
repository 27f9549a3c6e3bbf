"""Sends lists to PostgreSQL. Every query on a packet's path has some, and psycopg writes them item by item."""

from datetime import date, datetime
from types import NoneType

import msgspec
from psycopg.abc import Buffer
from psycopg.types.array import ListDumper

PLAIN_TYPES = {str, int, bool, date, datetime, NoneType}  # Floats are not, as JSON has no infinity.


class QuickListDumper(ListDumper):
    """JSON writes plain items as an array's literal does, unless it has to escape a character."""

    def dump(self, obj: list[object]) -> Buffer | None:
        if PLAIN_TYPES.issuperset(map(type, obj)) and b"\\" not in (written := msgspec.json.encode(obj)):
            return b"{%b}" % written[1:-1]
        return super().dump(obj)
