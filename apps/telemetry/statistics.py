"""A window's arithmetic. Values are added in time order, so that sums come out the same to the last bit."""

import math
from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import itemgetter

import msgspec

from apps.telemetry import catalogue, shares

MAX_VARIABLES = 1000  # Past this a window takes only built-in ones, in case a device keeps inventing names.
NAMES = ("count", "min", "max", "mean", "sum", "first", "last")
LONGEST_HOLD = shares.LONGEST_GAP.total_seconds()
WIND_SPEED = "WS"


class Summary(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """One variable over one period. Times are seconds since 1970.

    It is stored as an array, so a new field goes last. A period that retention had closed before means were weighed
    and amounts shared has neither `held` nor `share`.
    """

    count: int
    total: float  # of the readings
    min: float
    min_time: float
    max: float
    max_time: float
    first: float
    first_time: float
    last: float
    last_time: float
    east: float | None = None  # for a direction: the sum of its unit vectors
    north: float | None = None
    share: float | None = None  # for an amount: what belongs to the period's time
    held: float | None = None  # the weight of all readings but the last, in seconds
    hold: float = 0.0  # the weight of the last reading, until another follows it
    weighted: float = 0.0  # the sum of each of those readings times its seconds; for a direction, eastward
    weighted_north: float | None = None
    is_calm: bool = False  # for a direction: the last reading had no wind

    @classmethod
    def of(cls, variable: str, value: float, time: float, end: float) -> "Summary":
        summary = cls(1, value, value, time, value, time, value, time, value, time)
        if variable in shares.AMOUNTS:
            summary.share = 0.0
        else:
            summary.held = 0.0
            summary.hold = min(LONGEST_HOLD, end - time)
        return summary

    def add(self, value: float, time: float, end: float) -> None:
        if self.held is not None:
            seconds = time - self.last_time
            if seconds > LONGEST_HOLD:
                seconds = LONGEST_HOLD
            self.held += seconds
            self.hold = seconds if seconds < end - time else end - time
            if self.east is None:
                self.weighted += self.last * seconds
            else:
                self.weighted, self.weighted_north = self._weighted_with_last(seconds)
        self.count += 1
        self.total += value
        self.last, self.last_time = value, time
        if value < self.min:
            self.min, self.min_time = value, time
        elif value > self.max:
            self.max, self.max_time = value, time

    def add_direction(self, *, is_calm: bool) -> None:
        """Add the last reading to the sum of directions."""
        self.is_calm = is_calm
        east, north = self._last_vector()
        self.east, self.north = (self.east or 0.0) + east, (self.north or 0.0) + north

    def _last_vector(self) -> tuple[float, float]:
        angle = math.radians(self.last)
        return (0.0, 0.0) if self.is_calm else (math.sin(angle), math.cos(angle))

    def _weighted_with_last(self, seconds: float) -> tuple[float, float]:
        east, north = (self.last, 0.0) if self.east is None else self._last_vector()
        return self.weighted + east * seconds, (self.weighted_north or 0.0) + north * seconds

    def followed_by(self, later: "Summary") -> "Summary":
        is_shared = self.share is not None or later.share is not None
        both = msgspec.structs.replace(later if later.count else self)
        both.share = self.sum + later.sum if is_shared else None
        if not (self.count and later.count):
            return both
        both.count = self.count + later.count
        both.total = self.total + later.total
        both.first, both.first_time = self.first, self.first_time
        if self.min <= later.min:
            both.min, both.min_time = self.min, self.min_time
        if self.max >= later.max:
            both.max, both.max_time = self.max, self.max_time
        if self.east is not None and self.north is not None:
            both.east, both.north = self.east + (later.east or 0), self.north + (later.north or 0)
        if self.held is None or later.held is None:
            both.held = None
        else:
            east, north = self._weighted_with_last(self.hold)
            both.held = self.held + self.hold + later.held
            both.weighted = east + later.weighted
            both.weighted_north = None if self.east is None else north + (later.weighted_north or 0)
        return both

    @property
    def sum(self) -> float:
        return self.total if self.share is None else self.share

    @property
    def mean(self) -> float | None:
        """None without a reading, and for directions that cancel out or had no wind."""
        if not self.count:
            return None
        if self.held is not None and (weight := self.held + self.hold):
            east, north = self._weighted_with_last(self.hold)
        else:
            weight = self.count
            east = self.total if self.east is None else self.east
            north = self.north or 0.0
        if self.east is None:
            return min(max(east / weight, self.min), self.max)  # Rounding must not take it past the extremes.
        if math.hypot(east, north) < 1e-9 * weight:
            return None
        return round(math.degrees(math.atan2(east, north)), 9) % 360

    @property
    def readings(self) -> tuple[float, ...] | None:
        """The figures that depend only on the readings, and not on weights or shares."""
        extremes = self.min, self.min_time, self.max, self.max_time
        return (self.count, self.total, self.first, self.last, *extremes) if self.count else None

    @property
    def figures(self) -> dict[str, float | None]:
        """The statistics by their `NAMES`. A period that has only a share of an amount has only a count and a sum."""
        return {name: getattr(self, name) if self.count or name in ("count", "sum") else None for name in NAMES}


Statistics = dict[str, Summary]


def add(statistics: Statistics, values: Mapping[str, float], time: float, end: float) -> None:
    """Add a packet that is no older than any so far, to a day that ends at `end`."""
    _add(statistics, values, time, end, is_calm=values.get(WIND_SPEED) == 0)


def _add(statistics: Statistics, values: Mapping[str, float], time: float, end: float, *, is_calm: bool) -> None:
    for variable, value in values.items():
        summary = statistics.get(variable)
        if summary is not None and summary.count:
            summary.add(value, time, end)
        elif summary is not None:
            statistics[variable] = summary.followed_by(Summary.of(variable, value, time, end))
        elif can_add_variable(statistics, variable):
            statistics[variable] = Summary.of(variable, value, time, end)
    for variable in catalogue.DIRECTIONS:
        if variable in values:
            statistics[variable].add_direction(is_calm=is_calm)


def add_share(statistics: Statistics, amount: str, share: float) -> None:
    set_share(statistics, amount, (statistics[amount].sum if amount in statistics else 0.0) + share)


def set_share(statistics: Statistics, amount: str, share: float) -> None:
    summary = statistics.setdefault(amount, Summary(0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
    summary.share = share
    if not (share or summary.count):
        del statistics[amount]


def with_readings(statistics: Statistics) -> Statistics:
    return {variable: summary for variable, summary in statistics.items() if summary.count}


def inputs(variable: str) -> list[str]:
    """Return the variables that a variable's summary is made from."""
    return [variable, WIND_SPEED] if variable in catalogue.DIRECTIONS else [variable]


def can_add_variable(variables: Mapping[str, object], new: str) -> bool:
    return len(variables) < MAX_VARIABLES or new in catalogue.ALL


def summarise(packets: Iterable[tuple[float, Mapping[str, float]]], end: float) -> Statistics:
    """Summarise a day of (time, values) pairs, without its shares. Values with equal times go lowest first."""
    statistics: Statistics = {}
    for time, group in groupby(sorted(packets, key=itemgetter(0)), key=itemgetter(0)):
        together = [values for _, values in group]
        if len(together) == 1:
            add(statistics, together[0], time, end)
            continue
        points = ((value, values.get(WIND_SPEED) == 0, name) for values in together for name, value in values.items())
        for value, is_calm, variable in sorted(points):
            _add(statistics, {variable: value}, time, end, is_calm=is_calm)
    return statistics


def roll_up(days: Iterable[Statistics]) -> Statistics:
    """Combine the statistics of days, which are given oldest first."""
    total: Statistics = {}
    for day in days:
        for variable, summary in day.items():
            total[variable] = total[variable].followed_by(summary) if variable in total else summary
    return total


def describe(statistics: Statistics) -> dict[str, dict[str, float | None]]:
    return {variable: summary.figures for variable, summary in statistics.items()}


encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Statistics).decode
_decode_lazily = msgspec.msgpack.Decoder(dict[str, msgspec.Raw]).decode
_decode_summary = msgspec.msgpack.Decoder(Summary).decode


def decode_only(content: bytes | memoryview, variable: str) -> Statistics:
    raw = _decode_lazily(content).get(variable)
    return {} if raw is None else {variable: _decode_summary(raw)}
