"""Numbers and times as a file spells them. Where a spelling could mean two things, the rest of the file decides."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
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
RANGE = re.compile(r"(?<![T:\d])\d\d?[:.]\d\d ?[-\N{EN DASH}] ?\d\d?[:.]\d\d$")
NUMERIC_DATE = re.compile(r"\d{1,4}([./-])\d\d?\1\d{1,4}(.*)")
# What may follow one. The parser would take `10-11` for a time and a zone, and the last of two times.
CLOCK = re.compile(
    r"[ T,]*(- )?(\d\d?( ?[AP]M)?|(\d\d?:\d\d(:\d\d([.,]\d+)?)?|\d{4}|\d{6})( ?[AP]M)? ?([A-Z]+|[-+][\d:]{1,5})?)?",
    re.I,
)
DAY_ALONE = re.compile(r"[45]\d{4}([.,]0+)?|\d{8}|(?!.*(:|\d ?[AP]M|\dT\d))\D*\d{1,4}(\D+\d{1,4}){1,2}\D*", re.I)
MONTHS = "Ocak Şubat Mart Nisan Mayıs Haziran Temmuz Ağustos Eylül Ekim Kasım Aralık"
DAY_ZERO = datetime.fromisoformat("1899-12-30")
FILLERS = datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-02")


def _bare(text: str) -> str:
    return SPACES.sub("", text).replace("\N{MINUS SIGN}", "-")


def _marks(text: str) -> list[str]:
    """The decimal marks under which this is a number."""
    return [mark for mark, pattern in NUMBERS.items() if pattern.fullmatch(text) and re.search(r"\d", text)]


class Numbers:
    def __init__(self, cells: Iterable[Any], separator: str | None, mark: str | None = None) -> None:
        self.proved: set[str] = set()
        self.groups_thousands = False
        for text in (_bare(cell) for cell in cells if isinstance(cell, str)):
            if len(marks := _marks(text)) == 1:
                self.proved.add(marks[0])
                self.groups_thousands |= ("," if marks == ["."] else ".") in text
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
            if len(marks) != 1 or not (marks[0] in text or self.groups_thousands):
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

    @staticmethod
    def is_day(cell: Any) -> bool:
        """Whether a cell that `read` takes has a date and no time."""
        if isinstance(cell, date):
            return not isinstance(cell, datetime)
        return bool(DAY_ALONE.fullmatch(str(cell)))

    def read(self, cell: Any) -> datetime:
        """Without a zone unless the cell has one."""
        if isinstance(cell, date):
            return datetime.fromisoformat(cell.isoformat())
        text = str(cell)
        if re.fullmatch(r"1\d{9}(\d{3})?", text):
            return datetime.fromtimestamp(int(text) / 10 ** (len(text) - 10), UTC)
        if re.fullmatch(r"[45]\d{4}([.,]\d+)?", text):  # a spreadsheet's date that has lost its format
            return DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
        if RANGE.search(text):
            raise ValueError(gettext("{} is a range; give its end alone.").format(text[:40]))
        pair = DAY_AND_MONTH.match(text)
        if pair and self.day_first is None:
            raise ValueError(
                gettext("{} could be day first or month first; give --day-first or --month-first.").format(text)
            )
        try:
            if (not pair and not CERTAIN_DATE.match(text)) or (pair and int(pair[3 if self.day_first else 1]) > 12):
                raise ValueError
            return _parse(text, day_first=bool(pair and self.day_first))
        except (ValueError, OverflowError):
            raise ValueError(gettext("{} is not a date and time.").format(text[:40])) from None


class Words(parser.parserinfo):
    MONTHS = [(*english, own, own[:3]) for english, own in zip(parser.parserinfo.MONTHS, MONTHS.split(), strict=True)]


WORDS = parser.parser(Words())


def _parse(text: str, day_first: bool) -> datetime:
    text = re.sub(r"(GMT|UTC) ?(?=[-+])", "", text)  # the parser would turn the sign round, as POSIX does
    text = re.sub(r"(?<= )\d\d?(\.\d\d){1,2}$", lambda clock: clock[0].replace(".", ":"), text)
    text, is_days_end = re.subn(r"(?<=[ T])24:00(:00)?(?![:\d])", "00:00", text)
    if (numeric := NUMERIC_DATE.match(text)) and not CLOCK.fullmatch(numeric[2]):
        raise ValueError
    first, second = (WORDS.parse(text, default, dayfirst=day_first, tzinfos=_zone) for default in FILLERS)
    if first != second:  # it leaves out the day, the month or the year
        raise ValueError
    return first + timedelta(is_days_end)


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:  # the parser would drop it without a word
        raise ValueError
    return offset
