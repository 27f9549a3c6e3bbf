"""Numbers and times as a file spells them. Where a spelling could mean two things, the rest of the file decides."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Any

from dateutil import parser
from django.utils.translation import gettext

SPACES = re.compile(r"[\s'’]")
NUMBERS = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}(\{other}\d{{3}})+)(\{mark}\d*)?([eE][-+]?\d+)?", re.ASCII)
    for mark, other in (".,", ",.")
}
DAY_AND_MONTH = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}(?!\d)")
CERTAIN_DATE = re.compile(r"\d{4}([./-])\d{1,2}\1\d{1,2}|\d{8}|(?=.*[^\W\d_]{3})(?=.*\d{4})")


def _bare(text: str) -> str:
    return SPACES.sub("", text).replace("\N{MINUS SIGN}", "-")


def _marks(text: str) -> list[str]:
    """The decimal marks under which this is a number."""
    return [mark for mark, pattern in NUMBERS.items() if pattern.fullmatch(text) and re.search(r"\d", text)]


class Numbers:
    def __init__(self, cells: Iterable[Any], separator: str | None, mark: str | None = None) -> None:
        self.proved = {marks[0] for cell in cells if isinstance(cell, str) and len(marks := _marks(_bare(cell))) == 1}
        self.given = mark
        self.usual = {",": ".", ";": ","}.get(separator or "")

    def read(self, cell: Any) -> float:
        """Raises a ValueError that says what is wrong."""
        if type(cell) in (int, float):
            return float(cell)
        text = _bare(str(cell))
        marks = [mark for mark in _marks(text) if self.given in (None, mark)]
        if len(marks) == 2 and re.search("[.,]", text):
            marks = list(self.proved or filter(lambda mark: mark == self.usual and mark in text, marks))
            if len(marks) != 1:
                raise ValueError(
                    gettext("{} could have a decimal mark or a thousands mark; add or remove a digit.").format(cell)
                )
        try:
            number = float(text.replace("," if marks[0] == "." else ".", "").replace(",", "."))
        except (IndexError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            raise ValueError(gettext("{} is not a number.").format(str(cell)[:40]))
        return number


class Times:
    def __init__(self, cells: Iterable[Any], separator: str | None, day_first: bool | None = None) -> None:
        pairs = [found for cell in cells if isinstance(cell, str) and (found := DAY_AND_MONTH.match(cell))]
        proved = {int(pair[1]) > 12 for pair in pairs if max(int(pair[1]), int(pair[3])) > 12}
        if not proved and pairs and (separator == ";" or pairs[0][2] == "."):  # no country does these month first
            proved = {True}
        self.day_first = proved.pop() if day_first is None and len(proved) == 1 else day_first

    def read(self, cell: Any) -> datetime:
        """Without a zone unless the cell has one."""
        if isinstance(cell, date):
            return datetime.fromisoformat(cell.isoformat())
        text = str(cell)
        if re.fullmatch(r"1\d{9}(\d{3})?", text):
            return datetime.fromtimestamp(int(text) / 10 ** (len(text) - 10), UTC)
        pair = DAY_AND_MONTH.match(text)
        if pair and self.day_first is None:
            raise ValueError(
                gettext("{} could be day first or month first; give --day-first or --month-first.").format(text)
            )
        try:
            if (not pair and not CERTAIN_DATE.match(text)) or (pair and int(pair[3 if self.day_first else 1]) > 12):
                raise ValueError
            time = parser.parse(text, dayfirst=bool(pair and self.day_first), tzinfos=_zone)
        except (ValueError, OverflowError):
            raise ValueError(gettext("{} is not a date and time.").format(text[:40])) from None
        return time


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:  # the parser would drop it without a word
        raise ValueError
    return offset
