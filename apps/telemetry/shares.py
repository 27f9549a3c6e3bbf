"""Works out which time an amount belongs to, and shares it among the parts of that time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache
from operator import attrgetter
from zoneinfo import ZoneInfo

import msgspec

from apps.telemetry import catalogue, periods

# Each amount, with the variables that show a reading of it even where that booked nothing
AMOUNTS: dict[str, tuple[str, ...]] = {
    **{f"{energy}_DELTA": (energy, f"{energy}_TOT", f"{energy}_PARTIAL") for energy in catalogue.ENERGIES},
    catalogue.WATER_DELTA: (catalogue.WATER_UNKNOWN,),
    "T_Pump": (),
    "R": ("R_TOT",),
    "RA": ("RA_TOT",),
}
AMOUNT_OF = {name: amount for amount, others in AMOUNTS.items() for name in (amount, *others)}
# A packet with such a flag does not count as a reading, since its counter later books the rise since the one before.
UNCONFIRMED_FLAGS = {f"{energy}_DELTA": f"{energy}_DOUBTED" for energy in catalogue.ENERGIES}
LONGEST_GAP = timedelta(minutes=65)  # between the readings of a device that reports as it should


class Stretch(msgspec.Struct, frozen=True, order=True, gc=False):
    """An amount, spread evenly from `start` up to `end`. Both are in UTC, and `end` is the later."""

    start: datetime
    end: datetime
    value: float

    @property
    def is_estimated(self) -> bool:
        return self.end - self.start > LONGEST_GAP

    def overlaps(self, start: datetime, end: datetime) -> bool:
        return self.start < end and self.end > start

    def share(self, start: datetime, end: datetime) -> float:
        """Return what falls within a range. The shares of adjoining ranges add up to the value exactly."""
        if start <= self.start < self.end <= end:
            return self.value
        return self._before(end) - self._before(start)

    def _before(self, time: datetime) -> float:
        if time >= self.end:
            return self.value
        if time <= self.start:
            return 0.0
        # Whole multiples of the value's last bit are subtracted and added without rounding.
        step = math.ulp(self.value)
        return round(self.value / step * ((time - self.start) / (self.end - self.start))) * step

    def by_day(
        self, zone: ZoneInfo, since: datetime | None = None, until: datetime | None = None
    ) -> Iterator[tuple[date, float]]:
        """Yield the local days whose share is not zero: all of them, or those from one midnight up to another."""
        day = periods.local_day(max(self.start, since or self.start), zone)
        end = min(self.end, until or self.end)
        while self.value and (start := periods.midnight(day, zone)) < end:
            following = day + timedelta(1)
            if share := self.share(start, periods.midnight(following, zone)):
                yield day, share
            day = following


class Reading(msgspec.Struct, frozen=True, order=True, gc=False):
    """A time at which a device read an amount."""

    time: datetime
    values: Sequence[float]  # none if it booked nothing; several, lowest first, if packets share the time
    until: datetime | None = None  # for an imported row that begins its interval

    @property
    def end(self) -> datetime:
        return self.until or self.time


def spread(readings: Sequence[Reading], catch_ups: Sequence[Stretch] = ()) -> list[Stretch]:
    """Return the stretches of consecutive readings, in the order of their ends. The first has no earlier reading.

    A catch-up is a part of the amount that was read at its end. It starts earlier than the rest of that amount.
    """
    caught_up: dict[datetime, float] = defaultdict(float)
    for catch_up in catch_ups:
        caught_up[catch_up.end] += catch_up.value
    stretches = []
    before = None
    for index, reading in enumerate(readings):
        end, values, until = reading.time, reading.values, reading.until
        if caught_up and end in caught_up:
            values = [max(sum(values) - caught_up[end], 0.0)]
        if until:
            start, end = end, until
            if index + 1 < len(readings):
                end = min(end, readings[index + 1].time)
        elif before:
            start = before.until if before.until and before.until < end else before.time
        else:
            start = end - timedelta.resolution
        before = reading
        for value in values:
            stretches.append(Stretch(start, end, value))
    return sorted([*stretches, *catch_ups], key=attrgetter("end"))


def amounts_read(values: Mapping[str, float]) -> frozenset[str]:
    """Return the amounts of which a packet with these values is a reading."""
    return _amounts_among(tuple(values))


@lru_cache(maxsize=512)
def _amounts_among(names: tuple[str, ...]) -> frozenset[str]:
    shown = {AMOUNT_OF[name] for name in names if name in AMOUNT_OF}
    return frozenset(amount for amount in shown if amount in names or UNCONFIRMED_FLAGS.get(amount) not in names)
