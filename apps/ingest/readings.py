"""Reads a file of past readings: a row for each time and a column for each variable, or rows of variable and value."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import islice, pairwise, takewhile
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError

from apps.ingest.headings import AGGREGATIONS, ROLES, Column, HeadingReader, mapping_advice, zone_in
from apps.pipeline.recipe import ENERGY_INPUTS
from apps.spreadsheets import sheets
from apps.spreadsheets.sheets import simplify
from apps.spreadsheets.spellings import NumberReader, TimeReader
from apps.telemetry import catalogue, decoding

MAX_BYTES = 50 * 1024 * 1024
MAX_UNIT_ROWS = 3
DAYS_END = (timedelta(1), datetime.fromisoformat("1900-01-01"))  # openpyxl reads 24:00 as one of these.
HOUR = timedelta(hours=1)
Readings = dict[datetime, dict[str, float]]
Cells = list[tuple[Column, object]]


@dataclass(frozen=True)
class ReadingOptions:
    device_zone: ZoneInfo
    zone: ZoneInfo | None = None  # This is set if the user has given a zone.
    columns: sheets.ColumnMap = field(default_factory=sheets.ColumnMap)
    decimal: str | None = None
    day_first: bool | None = None
    interval: timedelta | None = None  # Each power is the mean over this long.
    is_counter: bool = False  # Energy is a running total.


@dataclass
class History:
    zone: tzinfo  # It applies to the times that have no offset.
    readings: Readings = field(default_factory=dict)
    whole_days: set[datetime] = field(default_factory=set)  # These rows have a date and no time.
    notes: list[str] = field(default_factory=list)  # These say what was converted or left out.


def _join_stamp(day: object, time: object) -> object:
    if time in DAYS_END:
        time = "24:00"
    if not day or time == "":
        return day or time
    return f"{day.date() if isinstance(day, datetime) else day} {time}"


class HistoryReader:
    def __init__(self, content: bytes, options: ReadingOptions) -> None:
        self.options = options
        self.headings = HeadingReader(options.columns, options.zone)
        self.sheet = self._open(content)
        self.unit_rows = self._unit_rows()
        self.columns = [
            self.headings.column(heading, self.sheet.header, self._texts_below(index))
            for index, heading in enumerate(self.sheet.header)
        ]
        self._check_columns()
        self.named: dict[tuple[str, str], Column] = {}  # The key is a row's variable and unit.
        self.zone = self._zone()
        self.missing = 0
        stamps = (stamp for _, stamp, _ in self._rows())
        self.times = TimeReader(stamps, self.sheet.separator, day_first=options.day_first)
        numbers = (cell for _, _, cells in self._rows() for _, cell in cells)
        self.numbers = NumberReader(numbers, self.sheet.separator, mark=options.decimal)

    def _open(self, content: bytes) -> sheets.Sheet:
        known = {*self.headings.names, *self.options.columns.headings()}
        sheet = sheets.read(content, known, mapping_advice, self.headings.key)
        if unknown := [heading for heading in sheet.header if not self.headings.is_known(heading, sheet.header)]:
            listed = ", ".join(map(repr, unknown))
            raise ValidationError(f"Not in the variable dictionary: {listed}. {mapping_advice(unknown[0])}")
        return sheet

    def _unit_rows(self) -> list[list[str]]:
        """Returns the rows right under the header with neither a time nor a number, which Campbell's loggers write."""

        def has_no_data(row: list[object]) -> bool:
            return all(isinstance(cell, str) and not re.match(r"[-+.,\s]*\d|\w+,? \d", cell) for cell in row)

        first_rows = (cells for _, cells in islice(self.sheet.rows(), MAX_UNIT_ROWS))
        return [list(map(str, row)) for row in takewhile(has_no_data, first_rows)]

    def _texts_below(self, index: int) -> list[str]:
        """A row of only `Avg`, `Min` and the like says how the logger made its values, and has no unit."""
        rows = [row for row in self.unit_rows if not all(simplify(cell) in AGGREGATIONS for cell in row if cell)]
        return [sheets.text_in_brackets(row[index]) or row[index] for row in rows if not sheets.is_dash(row[index])]

    def _check_columns(self) -> None:
        names = [column.name for column in self.columns if column.name]
        for name in names:
            same = [column for column in self.columns if column.name == name]
            if len(same) > 1 and not (name in ENERGY_INPUTS and all(column.is_mapped for column in same)):
                advice = " To add them up, name each with --column." if name in ENERGY_INPUTS else ""
                raise ValidationError(f"Two columns contain {name}.{advice}")
            if len({column.heading for column in same}) < len(same):
                raise ValidationError(f"Two columns have the heading {same[0].heading!r}.")
        if not {"time", "date"} & set(names) or ("variable" in names) != ("value" in names):
            raise ValidationError(
                "The file needs a column time, and a column for each variable, or variable and value."
            )
        if "unit" in names and "variable" not in names:
            raise ValidationError("A column of units needs the columns variable and value. Put units in the headings.")

    def _zone(self) -> tzinfo:
        stated = [(column.heading, column.zone) for column in self.columns if column.zone]
        if self.options.zone:
            stated.append(("--time-zone", self.options.zone))
        seasons = [datetime(2025, month, 1, tzinfo=UTC) for month in (1, 7)]
        if len({tuple(time.astimezone(zone).utcoffset() for time in seasons) for _, zone in stated}) > 1:
            (heading, _), (other, zone) = stated[0], stated[-1]
            raise ValidationError(
                f"{heading!r} and {other!r} name different time zones."
                f' If the heading is wrong, give --column "{heading}=time ({zone})".'
            )
        return stated[0][1] if stated else self.options.device_zone

    def _rows(self) -> Iterator[tuple[int, object, Cells]]:
        for line, row in islice(self.sheet.rows(), len(self.unit_rows), None):
            cells = [(column, cell) for column, cell in zip(self.columns, row, strict=True) if column.name]
            if all(cell == "" for _, cell in cells):
                continue
            roles = {column.name: cell for column, cell in cells if column.name in ROLES.values()}
            values = [(column, cell) for column, cell in cells if column.name not in roles]
            if roles.get("variable") == "" and roles["value"] != "":
                raise ValidationError(f"Line {line} has a value, and no variable.")
            if roles.get("variable"):
                column = self._named_column(str(roles["variable"]), str(roles.get("unit", "")))
                if column.name:
                    values.append((column, roles["value"]))
            yield line, _join_stamp(roles.get("date", ""), roles.get("time", "")), values

    def _named_column(self, variable: str, unit: str) -> Column:
        if (variable, unit) not in self.named:
            value_unit = next(column.unit for column in self.columns if column.name == "value")
            stated = ["" if sheets.is_dash(unit) else unit, value_unit]
            column = self.headings.column(variable, below=stated)
            if column.name in ROLES.values():
                raise ValidationError(f"{variable!r} is not a variable.")
            others = [each for each in self.named.values() if each.heading != variable and each.is_mapped]
            if column.is_mapped and column.name in ENERGY_INPUTS and column.name in (each.name for each in others):
                raise ValidationError(f"Two variables are mapped to {column.name}. Only columns can be added up.")
            self.named[variable, unit] = column
        return self.named[variable, unit]

    def read(self, now: datetime) -> History:
        found: Readings = defaultdict(dict)
        dates, timed_days = set(), set()
        for line, cell, cells in self._rows():
            try:
                stamp = self.times.read(cell)
                time = self._add(found, stamp, self._values(cells), now)
            except ValueError as error:
                raise ValidationError(f"Line {line}: {error}") from None
            if self.times.is_day(cell):
                dates.add((stamp.date(), time))
            else:
                timed_days.add(stamp.date())
        # Some programs leave out the time at midnight, so a date is no whole day if it or the day before has times.
        whole_days = {time for day, time in dates if not {day, day - timedelta(1)} & timed_days}
        self._check_interval(sorted(found))
        readings = {time: values for time, values in sorted(found.items()) if values}
        return History(self.zone, readings, whole_days, list(self._notes()))

    def _values(self, cells: Cells) -> dict[str, float]:
        values: dict[str, float] = {}
        lacking = set()
        for column, cell in cells:
            if cell == "" or sheets.is_missing(cell):
                if cell != "":
                    self.missing += 1
                lacking.add(column.name)
            elif column.name in values:
                values[column.name] = round(values[column.name] + self._number(column, cell), 9)
            else:
                values[column.name] = self._number(column, cell)
        if self.options.is_counter:  # A total that lacks one of its registers would seem to fall.
            return {name: value for name, value in values.items() if name not in lacking}
        return values

    def _number(self, column: Column, cell: object) -> float:
        number = column.convert(self.numbers.read(cell))
        if column.is_power:
            number = round(number * (self._interval_of(column) / HOUR), 9)
        is_register = column.name in catalogue.REGISTERS
        if abs(number) > decoding.LARGEST_VALUE or (is_register and not (number.is_integer() and 0 <= number < 2**32)):
            raise ValueError(f"{cell} is out of range for {column.name}.")
        return number

    def _interval_of(self, column: Column) -> timedelta:
        if self.options.interval and not self.options.is_counter:
            return self.options.interval
        remedy = "give its length in minutes, as in --interval 15"
        if self.options.is_counter:
            remedy = "the device's energy_mode must be interval"
        raise ValidationError(
            f"{column.heading!r} is in {column.unit}, which is power. If each value is the mean of an interval,"
            f' {remedy}. If the values are energy, give --column "{column.heading}={column.name} ({column.unit}h)".'
        )

    def _check_interval(self, times: list[datetime]) -> None:
        """A wrong --interval would multiply a bill."""
        if not (interval := self.options.interval):
            return
        if not any(column.is_power for column in (*self.columns, *self.named.values())):
            raise ValidationError('--interval needs a column of power, named as in --column "Power=AE_TOT (kW)".')
        steps = sorted(later - earlier for earlier, later in pairwise(times))
        usual = steps[len(steps) // 4] if steps else interval  # Gaps make some steps longer.
        if abs(usual - interval) > interval / 20:
            raise ValidationError(f"The rows are {usual / HOUR * 60:g} minutes apart, which is not the --interval.")

    def _add(self, found: Readings, stamp: datetime, values: dict[str, float], now: datetime) -> datetime:
        candidates = [stamp] if stamp.tzinfo else [stamp.replace(tzinfo=self.zone, fold=fold) for fold in (0, 1)]
        if not decoding.EARLIEST_TIME <= candidates[0] <= now:
            raise ValueError(f"{stamp} is before 2020, or in the future.")
        time, second = candidates[0].astimezone(UTC), candidates[-1].astimezone(UTC)
        if second < time:
            raise ValueError(f"Clocks in {self.zone} skipped {stamp}; give the file's zone with --time-zone.")
        if found[time].keys() & values.keys():  # When clocks go back, an hour repeats.
            time = second
        if any(found[time].setdefault(name, value) != value for name, value in values.items()):
            raise ValueError(f"An earlier line gives other values for {stamp}.")
        if len(found[time]) > decoding.MAX_VALUES:
            raise ValueError(f"A reading has at most {decoding.MAX_VALUES} values.")
        return time

    def _notes(self) -> Iterator[str]:
        yield f"Times without an offset are read as {self.zone}."
        if self.zone is self.options.device_zone and not self.options.zone and (zone := zone_in(self.sheet.titles())):
            yield f"The text above the header mentions {zone}. If the times are in that zone, give --time-zone."
        for column in (*self.columns, *self.named.values()):
            if not column.name and (note := sheets.why_ignored(column.heading)):
                yield note
            elif column.is_power:
                yield f"{column.heading} is a mean power in {column.unit}, and is turned into energy."
            elif column.convert.changes_values:
                yield f"{column.heading} is converted from {column.unit} to {self.headings.units[column.name]}."
        for name in sorted(ENERGY_INPUTS):
            if len(parts := [column.heading for column in self.columns if column.name == name]) > 1:
                yield f"{name} is the sum of {' + '.join(parts)}."
        if self.missing:
            yield f"Missing values, which are left out: {self.missing}."
