"""Assesses the supply voltage against EN 50160's limits. It counts time and not readings, which come unevenly."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import msgspec

from apps.ledger import excursions
from apps.ledger.excursions import INTERRUPTION, Excursion, Limits
from apps.ledger.timeline import LONGEST_HOLD, PHASES, Reading, Stretch, stretches
from apps.telemetry import periods

NOMINAL = 230.0
SHARE_WITHIN = 95
WITHIN, OUTSIDE = "within", "outside"
NO_TIME = timedelta(0)


def percent(part: timedelta, whole: timedelta) -> float:
    """Rounded down, so that 94.999 never reads 95."""
    return 10_000 * part // whole / 100 if whole else 0


class Week(msgspec.Struct):
    """One phase in one week, from Monday. Interruptions are no part of it, as in the standard."""

    start: date
    phase: str
    length: timedelta
    is_whole: bool  # the period spans all of it
    judged: timedelta = NO_TIME
    within_10: timedelta = NO_TIME
    beyond_limits: timedelta = NO_TIME  # over +10% or under -15%
    lost: timedelta = NO_TIME  # the part of that in which the phase was dead
    min: float | None = None
    max: float | None = None

    @property
    def judged_pct(self) -> float:
        return percent(self.judged, self.length)

    @property
    def within_pct(self) -> float:
        return percent(self.within_10, self.judged)

    @property
    def verdict(self) -> str | None:
        if 2 * self.judged < self.length:
            return None
        return WITHIN if not self.beyond_limits and 100 * self.within_10 >= SHARE_WITHIN * self.judged else OUTSIDE

    def add(self, volts: float, time: timedelta, limits: Limits) -> None:
        self.judged += time
        if limits.low <= volts <= limits.high:
            self.within_10 += time
        elif not limits.lowest <= volts <= limits.high:
            self.beyond_limits += time
        if volts < limits.dead:
            self.lost += time
        self.min = volts if self.min is None else min(self.min, volts)
        self.max = volts if self.max is None else max(self.max, volts)


class Findings(msgspec.Struct):
    coverage_pct: float
    gaps: list[tuple[datetime, datetime]]
    excursions: list[Excursion]
    weeks: list[Week]

    @property
    def verdicts(self) -> dict[date, str | None]:
        """A week fails with any of its phases, and passes only with all of them."""
        by_week = defaultdict(set)
        for week in self.weeks:
            by_week[week.start].add(week.verdict)
        verdicts: dict[date, str | None] = dict.fromkeys(by_week)
        for monday, found in by_week.items():
            if OUTSIDE in found:
                verdicts[monday] = OUTSIDE
            elif found == {WITHIN}:
                verdicts[monday] = WITHIN
        return verdicts

    def of_kind(self, kind: str) -> list[Excursion]:
        return [excursion for excursion in self.excursions if excursion.kind == kind]


def assess(readings: Sequence[Reading], start: datetime, end: datetime, zone: ZoneInfo, nominal: float) -> Findings:
    """`readings` are in time order, and all times are in UTC."""
    limits, timeline = Limits.of(nominal), stretches(readings, end, zone)
    times = [start, *(reading.time for reading in readings), end]
    return Findings(
        percent(sum((each.end - each.start for each in timeline), NO_TIME), end - start),
        [(before, after) for before, after in pairwise(times) if after - before > LONGEST_HOLD],
        excursions.find(readings, timeline, limits),
        _weeks(timeline, start, end, zone, limits),
    )


def _weeks(timeline: Sequence[Stretch], start: datetime, end: datetime, zone: ZoneInfo, limits: Limits) -> list[Week]:
    measured = set().union(*(stretch.volts for stretch in timeline))
    weeks = {}
    for monday, since, until in _calendar(start, end, zone):
        for phase in (phase for phase in PHASES.values() if phase in measured):
            weeks[monday, phase] = Week(monday, phase, until - since, is_whole=start <= since and until <= end)
    for stretch in timeline:
        if INTERRUPTION not in limits.breaches(stretch.volts):
            monday = periods.first_day(periods.WEEK, periods.local_day(stretch.start, zone))
            for phase, volts in stretch.volts.items():
                weeks[monday, phase].add(volts, stretch.end - stretch.start, limits)
    return list(weeks.values())


def _calendar(start: datetime, end: datetime, zone: ZoneInfo) -> Iterator[tuple[date, datetime, datetime]]:
    monday = periods.first_day(periods.WEEK, periods.local_day(start, zone))
    while (bounds := periods.Period(periods.WEEK, monday).bounds(zone))[0] < end:
        yield monday, *bounds
        monday += timedelta(7)
