"""Numbers and times as a file spells them. Where a spelling could mean two things, the rest of the file decides."""

import math
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

from dateutil import parser
from django.utils.translation import gettext as _

from apps.core.numerals import THOUSANDS_MARKS, possible_marks, with_point, without_spaces

DAY_AND_MONTH = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}(?!\d)")
CERTAIN_DATE = re.compile(r"\d{4}([./-])\d{1,2}\1\d{1,2}|\d{8}|(?=.*[^\W\d_]{3})(?=.*\d{4})")
RANGE = re.compile(r"(?<![T:\d])\d\d?[:.]\d\d ?[-\N{EN DASH}] ?\d\d?[:.]\d\d$")
NUMERIC_DATE = re.compile(r"\d{1,4}([./-])\d\d?\1\d{1,4}(.*)")
# Only this may follow a numeric date. The parser would take `10-11` for a time and a zone, and the last of two times.
CLOCK = re.compile(
    r"[ T,]*(- )?(\d\d?( ?[AP]M)?|(\d\d?:\d\d(:\d\d([.,]\d+)?)?|\d{4}|\d{6})( ?[AP]M)? ?([A-Z]+|[-+][\d:]{1,5})?)?",
    re.I,
)
DAY_ALONE = re.compile(r"[45]\d{4}([.,]0+)?|\d{8}|(?!.*(:|\d ?[AP]M|\dT\d))\D*\d{1,4}(\D+\d{1,4}){1,2}\D*", re.I)
MONTHS = "Ocak Şubat Mart Nisan Mayıs Haziran Temmuz Ağustos Eylül Ekim Kasım Aralık"
DAY_ZERO = datetime.fromisoformat("1899-12-30")
DEFAULT_DATES = datetime.fromisoformat("2000-01-01"), datetime.fromisoformat("2004-03-02")


class NumberReader:
    def __init__(self, cells: Iterable[object], separator: str | None, *, mark: str | None = None) -> None:
        self.evident: set[str] = set()  # These are the decimal marks of the numbers that can be read only one way.
        self.groups_thousands = False
        for text in (without_spaces(cell) for cell in cells if isinstance(cell, str)):
            if len(marks := possible_marks(text)) == 1:
                self.evident.add(marks[0])
                self.groups_thousands |= THOUSANDS_MARKS[marks[0]] in text
        self.given = mark
        self.usual = {",": ".", ";": ","}.get(separator or "")

    def read(self, cell: object) -> float:
        """Raises a ValueError that says what is wrong."""
        if isinstance(cell, int | float) and not isinstance(cell, bool):
            return float(cell)
        text = without_spaces(str(cell))
        marks = [mark for mark in possible_marks(text) if self.given in (None, mark)]
        if len(marks) == 2 and re.search("[.,]", text):
            marks = list(self.evident) or [mark for mark in marks if mark == self.usual and mark in text]
            if len(marks) != 1 or not (marks[0] in text or self.groups_thousands):
                raise ValueError(
                    _("{} could have a decimal mark or a thousands mark; add or remove a digit.").format(cell)
                )
        try:
            number = float(with_point(text, marks[0]))
        except (IndexError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            raise ValueError(_("{} is not a number.").format(str(cell)[:40]))
        return number


class TimeReader:
    def __init__(self, cells: Iterable[object], separator: str | None, *, day_first: bool | None = None) -> None:
        pairs = [found for cell in cells if isinstance(cell, str) and (found := DAY_AND_MONTH.match(cell))]
        evident = {int(pair[1]) > 12 for pair in pairs if max(int(pair[1]), int(pair[3])) > 12}
        if not evident and pairs and (separator == ";" or pairs[0][2] == "."):  # No such locale puts the month first.
            evident = {True}
        self.day_first = evident.pop() if day_first is None and len(evident) == 1 else day_first

    @staticmethod
    def is_day(cell: object) -> bool:
        """Whether a cell that `read` takes has a date and no time."""
        if isinstance(cell, date):
            return not isinstance(cell, datetime)
        return bool(DAY_ALONE.fullmatch(str(cell)))

    def read(self, cell: object) -> datetime:
        """Returns a naive time unless the cell has a zone."""
        if isinstance(cell, date):
            return datetime.fromisoformat(cell.isoformat())
        text = str(cell)
        if re.fullmatch(r"1\d{9}(\d{3})?", text):
            return datetime.fromtimestamp(int(text) / 10 ** (len(text) - 10), UTC)
        if re.fullmatch(r"[45]\d{4}([.,]\d+)?", text):  # This is a spreadsheet's date without its format.
            return DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
        if RANGE.search(text):
            raise ValueError(f"{text[:40]} is a range; give its end alone.")
        pair = DAY_AND_MONTH.match(text)
        if pair and self.day_first is None:
            raise ValueError(f"{text} could be day first or month first; give --day-first or --month-first.")
        try:
            if pair and int(pair[3] if self.day_first else pair[1]) > 12:  # The parser would swap day and month.
                raise ValueError
            if not pair and not CERTAIN_DATE.match(text):
                raise ValueError
            return _parse(text, day_first=bool(pair and self.day_first))
        except (ValueError, OverflowError):
            raise ValueError(f"{text[:40]} is not a date and time.") from None


class TurkishMonths(parser.parserinfo):
    MONTHS = [(*english, own, own[:3]) for english, own in zip(parser.parserinfo.MONTHS, MONTHS.split(), strict=True)]


PARSER = parser.parser(TurkishMonths())


def _parse(text: str, *, day_first: bool) -> datetime:
    text = re.sub(r"(GMT|UTC) ?(?=[-+])", "", text)  # The parser would invert the sign, as POSIX does.
    text = re.sub(r"(?<= )\d\d?(\.\d\d){1,2}$", lambda clock: clock[0].replace(".", ":"), text)
    text, extra_days = re.subn(r"(?<=[ T])24:00(:00)?(?![:\d])", "00:00", text)
    if (numeric := NUMERIC_DATE.match(text)) and not CLOCK.fullmatch(numeric[2]):
        raise ValueError
    first, second = (PARSER.parse(text, default, dayfirst=day_first, tzinfos=_zone) for default in DEFAULT_DATES)
    if first != second:  # The text lacks the day, the month or the year.
        raise ValueError
    return first + timedelta(days=extra_days)


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:  # The parser would silently drop the zone.
        raise ValueError
    return offset
