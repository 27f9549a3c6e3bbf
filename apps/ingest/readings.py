"""Reads a file of past readings: a row for each time and a column for each variable, or rows of variable and value."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError

from apps.core import sheets
from apps.core.sheets import plain
from apps.core.spellings import Numbers, Times
from apps.telemetry import catalogue, decoding, dictionary
from apps.telemetry.models import Variable

MAX_BYTES = 50 * 1024 * 1024
ROLES = {
    **dict.fromkeys(("time", "timestamp", "datetime", "zaman", "saat", "tarihsaat"), "time"),
    **dict.fromkeys(("date", "day", "tarih", "gun"), "date"),
    **dict.fromkeys(("variable", "degisken"), "variable"),
    **dict.fromkeys(("value", "deger"), "value"),
}
MISSING = ("", "-", "nan", "na", "n/a", "#n/a", "null", "none", "#yok")
DAYS_END = (timedelta(1), datetime.fromisoformat("1900-01-01"))  # what openpyxl makes of 24:00
Readings = dict[datetime, dict[str, float]]


@dataclass(frozen=True)
class Options:
    zone: ZoneInfo
    columns: Mapping[str, str] = field(default_factory=dict)  # a plain heading, with its meaning or "" to leave it out
    decimal: str | None = None
    day_first: bool | None = None


class Reader:
    def __init__(self, content: bytes, options: Options) -> None:
        self.options = options
        self.variables = {plain(spelling): name for spelling, name in dictionary.load().variables.items()}
        self.variables |= dictionary.load().variables
        self.units = dict(Variable.objects.values_list("name", "unit"))
        self.sheet = sheets.read(content, {*ROLES, *options.columns, *self.variables})
        self.names = [self._meaning(heading) for heading in self.sheet.header]
        if doubled := [name for name in self.names if name and self.names.count(name) > 1]:
            raise ValidationError(f"Two columns stand for {doubled[0]}.")
        if not {"time", "date"} & set(self.names) or ("variable" in self.names) != ("value" in self.names):
            raise ValidationError(
                "The file needs a column time, and a column for each variable, or variable and value."
            )
        self.times = Times((stamp for _, stamp, _ in self._rows()), self.sheet.separator, options.day_first)
        cells = (cell for _, _, values in self._rows() for cell in values.values())
        self.numbers = Numbers(cells, self.sheet.separator, options.decimal)

    def _meaning(self, heading: str) -> str:
        if not (text := self.options.columns.get(plain(heading), heading)):
            return ""
        if name := ROLES.get(plain(text)) or self.variables.get(text.upper()) or self.variables.get(plain(text)):
            self._check_bracket(heading, sheets.bracket(text) or sheets.bracket(heading), name)
            return name
        raise ValidationError(
            f'{text!r} is not in the variable dictionary. Say what it is with --column "{heading}=VARIABLE",'
            f' or leave it out with --column "{heading}=".'
        )

    def _check_bracket(self, heading: str, said: str, name: str) -> None:
        """`AE_TOT (Wh)` must not be read as kWh, nor `Time (UTC)` as local time."""
        is_time = name in ("time", "date")
        read_as = self.options.zone.key if is_time else self.units.get(name) or "stored"
        if not said or plain(said) == plain(read_as) or (is_time and re.fullmatch("[adghmsy./: -]+", said.lower())):
            return
        remedy = "Give --time-zone" if is_time else "Convert its values"
        raise ValidationError(
            f"{heading!r} would be read as {read_as}."
            f' {remedy}, or if that is right, give --column "{heading}={name} ({read_as})".'
        )

    def _rows(self) -> Iterator[tuple[int, Any, dict[str, Any]]]:
        for line, cells in self.sheet.rows():
            row = {name: cell for name, cell in zip(self.names, cells, strict=True) if name}
            day, time = row.pop("date", ""), row.pop("time", "")
            time = "24:00" if time in DAYS_END else time
            stamp = f"{day.date() if isinstance(day, datetime) else day} {time}" if day and time != "" else day or time
            if row.get("variable") == "" and row["value"] != "":
                raise ValidationError(f"Line {line} has a value, and no variable.")
            if "variable" in row:
                row[self._meaning(str(row.pop("variable")))] = row.pop("value")
            yield line, stamp, {name: cell for name, cell in row.items() if name and str(cell).lower() not in MISSING}

    def read(self, now: datetime) -> Readings:
        found: Readings = defaultdict(dict)
        for line, stamp, cells in self._rows():
            try:
                self._add(found, self.times.read(stamp), {n: self._number(n, cell) for n, cell in cells.items()}, now)
            except ValueError as error:
                raise ValidationError(f"Line {line}: {error}") from None
        return {time: values for time, values in sorted(found.items()) if values}

    def _number(self, name: str, cell: Any) -> float:
        number = self.numbers.read(cell)
        is_register = name in catalogue.REGISTERS
        if abs(number) > decoding.LARGEST_VALUE or (is_register and not (number.is_integer() and 0 <= number < 2**32)):
            raise ValueError(f"{cell} is out of range for {name}.")
        return number

    def _add(self, found: Readings, stamp: datetime, values: dict[str, float], now: datetime) -> None:
        passes = [stamp] if stamp.tzinfo else [stamp.replace(tzinfo=self.options.zone, fold=fold) for fold in (0, 1)]
        if not decoding.EARLIEST_TIME <= passes[0] <= now:
            raise ValueError(f"{stamp} is before 2020, or in the future.")
        time, second = passes[0].astimezone(UTC), passes[-1].astimezone(UTC)
        if second < time:
            raise ValueError(f"Clocks in {self.options.zone} skipped {stamp}; give the file's zone with --time-zone.")
        if found[time].keys() & values.keys():  # when clocks go back an hour repeats
            time = second
        if any(found[time].setdefault(name, value) != value for name, value in values.items()):
            raise ValueError(f"An earlier line gives other values for {stamp}.")
        if len(found[time]) > decoding.MAX_VALUES:
            raise ValueError(f"A reading has at most {decoding.MAX_VALUES} values.")
