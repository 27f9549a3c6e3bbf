"""Judges voltage readings by EN 50160's limits for the supply voltage."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import msgspec

from apps.telemetry import periods

NOMINAL = 230.0
HIGH, LOW, LOWEST = 1.1, 0.9, 0.85
INTERRUPTED = 0.05  # below this share the supply is interrupted, which the standard does not count as a variation
SHARE_WITHIN = 95
COVERED = timedelta(minutes=35)  # after a reading; a device that is well reports at least every 30 minutes
PHASES = {"_R": "R", "_S": "S", "_T": "T", "": "1"}


class Reading(msgspec.Struct, gc=False):
    time: datetime
    volts: dict[str, float]


class Excursion(msgspec.Struct):
    """Readings in a row, of one phase, that lie outside ±10% on the same side."""

    phase: str
    kind: str  # over, under or interruption
    start: datetime
    last: datetime
    readings: int
    extreme: float


class Week(msgspec.Struct):
    """One phase in one week, from Monday."""

    start: date
    phase: str
    is_whole: bool  # the period spans all of it
    coverage_pct: float
    readings: int
    within_10: int
    beyond_limits: int  # over +10% or under -15%
    min: float
    max: float

    @property
    def within_pct(self) -> float:
        return 10_000 * self.within_10 // self.readings / 100  # rounded down, so that 94.999 never reads 95

    @property
    def complies(self) -> bool:
        return not self.beyond_limits and 100 * self.within_10 >= SHARE_WITHIN * self.readings


class Findings(msgspec.Struct):
    coverage_pct: float
    gaps: list[tuple[datetime, datetime]]
    excursions: list[Excursion]
    weeks: list[Week]


def limit(nominal: float, share: float) -> float:
    return round(nominal * share, 6)  # 230 * 1.1 is a little over 253


def assess(readings: Sequence[Reading], start: datetime, end: datetime, zone: ZoneInfo, nominal: float) -> Findings:
    """`readings` are in time order, and all times are in UTC."""
    times = [reading.time for reading in readings]
    excursions = [found for suffix in PHASES for found in _excursions(readings, suffix, nominal)]
    return Findings(
        _coverage(times, start, end),
        [(before, after) for before, after in pairwise([start, *times, end]) if after - before > COVERED],
        sorted(excursions, key=lambda excursion: (excursion.start, excursion.phase)),
        list(_weeks(readings, start, end, zone, nominal)),
    )


def _coverage(times: Sequence[datetime], start: datetime, end: datetime) -> float:
    covered = sum((min(after - before, COVERED) for before, after in pairwise([*times, end])), timedelta())
    return 1000 * covered // (end - start) / 10


def _excursions(readings: Sequence[Reading], suffix: str, nominal: float) -> Iterator[Excursion]:
    names = [f"VRMS{extreme}{suffix}" for extreme in ("", "_MIN", "_MAX")]
    high, low, off = (limit(nominal, share) for share in (HIGH, LOW, INTERRUPTED))
    running: dict[str, Excursion] = {}
    for reading in readings:
        if not (volts := [reading.volts[name] for name in names if name in reading.volts]):
            continue
        outside = {"over": max(volts)} if max(volts) > high else {}
        if min(volts) < low:
            outside["interruption" if min(volts) < off else "under"] = min(volts)
        for kind, excursion in list(running.items()):
            if kind not in outside or reading.time - excursion.last > COVERED:
                yield running.pop(kind)
        for kind, value in outside.items():
            excursion = running.setdefault(kind, Excursion(PHASES[suffix], kind, reading.time, reading.time, 0, value))
            excursion.last, excursion.readings = reading.time, excursion.readings + 1
            excursion.extreme = (max if kind == "over" else min)(excursion.extreme, value)
    yield from running.values()


def _weeks(
    readings: Sequence[Reading], start: datetime, end: datetime, zone: ZoneInfo, nominal: float
) -> Iterator[Week]:
    high, low, lowest, off = (limit(nominal, share) for share in (HIGH, LOW, LOWEST, INTERRUPTED))
    grouped = defaultdict(list)
    for reading in readings:
        monday = periods.first_day(periods.WEEK, periods.local_day(reading.time, zone))
        for suffix, phase in PHASES.items():
            if (value := reading.volts.get(f"VRMS{suffix}", 0)) >= off:
                grouped[monday, phase].append((reading.time, value))
    for (monday, phase), points in sorted(grouped.items()):
        since, until = periods.Period(periods.WEEK, monday).bounds(zone)
        times, volts = zip(*points, strict=True)
        yield Week(
            monday,
            phase,
            is_whole=start <= since and until <= end,
            coverage_pct=_coverage(times, since, until),
            readings=len(volts),
            within_10=sum(low <= value <= high for value in volts),
            beyond_limits=sum(not lowest <= value <= high for value in volts),
            min=min(volts),
            max=max(volts),
        )
