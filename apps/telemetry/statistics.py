"""A window's arithmetic. Values are added in time order, so that sums come out the same to the last bit."""

import math
from collections.abc import Iterable, Mapping

import msgspec

from apps.telemetry import catalogue

MAX_VARIABLES = 1000  # past this a window takes only built-in ones; it bounds a device that invents names
NAMES = ("count", "min", "max", "mean", "sum", "first", "last")


class Summary(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """One variable over one period. Times are seconds since 1970."""

    count: int
    sum: float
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

    @classmethod
    def of(cls, variable: str, value: float, time: float) -> "Summary":
        summary = cls(1, value, value, time, value, time, value, time, value, time)
        if variable in catalogue.DIRECTIONS:
            summary.east, summary.north = math.sin(math.radians(value)), math.cos(math.radians(value))
        return summary

    def add(self, value: float, time: float) -> None:
        self.count += 1
        self.sum += value
        self.last, self.last_time = value, time
        if value < self.min:
            self.min, self.min_time = value, time
        elif value > self.max:
            self.max, self.max_time = value, time
        if self.east is not None and self.north is not None:
            self.east += math.sin(math.radians(value))
            self.north += math.cos(math.radians(value))

    def extend(self, later: "Summary") -> None:
        self.count += later.count
        self.sum += later.sum
        self.last, self.last_time = later.last, later.last_time
        if later.min < self.min:
            self.min, self.min_time = later.min, later.min_time
        if later.max > self.max:
            self.max, self.max_time = later.max, later.max_time
        if self.east is not None and self.north is not None:
            self.east += later.east or 0
            self.north += later.north or 0

    @property
    def mean(self) -> float | None:
        """None for directions that cancel out."""
        if self.east is None or self.north is None:
            return self.sum / self.count
        if math.hypot(self.east, self.north) < 1e-9 * self.count:
            return None
        return round(math.degrees(math.atan2(self.east, self.north)), 9) % 360


Statistics = dict[str, Summary]


def add(statistics: Statistics, values: Mapping[str, float], time: float) -> None:
    """Add values that are no older than any so far."""
    for variable, value in values.items():
        if (summary := statistics.get(variable)) is not None:
            summary.add(value, time)
        elif has_room(statistics, variable):
            statistics[variable] = Summary.of(variable, value, time)


def has_room(variables: Mapping[str, object], new: str) -> bool:
    return len(variables) < MAX_VARIABLES or new in catalogue.ALL


def summarise(samples: Iterable[tuple[float, Mapping[str, float]]]) -> Statistics:
    """The statistics of (time, values) pairs in any order. Values with equal times are taken lowest first."""
    statistics: Statistics = {}
    points = sorted((time, value, variable) for time, values in samples for variable, value in values.items())
    for time, value, variable in points:
        add(statistics, {variable: value}, time)
    return statistics


def roll_up(days: Iterable[Statistics]) -> Statistics:
    """The statistics of days, given oldest first."""
    total: Statistics = {}
    for day in days:
        for variable, summary in day.items():
            if variable in total:
                total[variable].extend(summary)
            else:
                total[variable] = msgspec.structs.replace(summary)
    return total


def describe(statistics: Statistics) -> dict[str, dict[str, float]]:
    return {variable: {name: getattr(summary, name) for name in NAMES} for variable, summary in statistics.items()}


encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Statistics).decode
_decode_lazily = msgspec.msgpack.Decoder(dict[str, msgspec.Raw]).decode
_decode_summary = msgspec.msgpack.Decoder(Summary).decode


def decode_only(content: bytes | memoryview, variable: str) -> Statistics:
    raw = _decode_lazily(content).get(variable)
    return {} if raw is None else {variable: _decode_summary(raw)}
