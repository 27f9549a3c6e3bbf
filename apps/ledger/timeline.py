"""What each phase's voltage was at each time, as far as the readings show it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from zoneinfo import ZoneInfo

import msgspec

from apps.telemetry import periods, shares

LONGEST_HOLD = shares.LONGEST_GAP
PHASES = {"_R": "R", "_S": "S", "_T": "T", "": "1"}


class Reading(msgspec.Struct, gc=False):
    time: datetime
    volts: dict[str, float]


class Stretch(msgspec.Struct, gc=False):
    """A time, within one local day, in which no phase's reading changed."""

    start: datetime
    end: datetime
    volts: dict[str, float]  # by phase
    read: datetime  # the time of the newest of these readings


def stretches(readings: Sequence[Reading], end: datetime, zone: ZoneInfo) -> list[Stretch]:
    """In time order. Nothing is known of the time between two that do not touch."""
    changes: dict[datetime, dict[str, float | None]] = defaultdict(dict)
    for suffix, phase in PHASES.items():
        name = f"VRMS{suffix}"
        points = {reading.time: reading.volts[name] for reading in readings if name in reading.volts}
        for since, until in _valid_spans(list(points), zone):
            changes[since][phase] = points[since]
            changes[min(until, end)][phase] = None
    found, read = [], end
    held: dict[str, float] = {}
    for since, until in pairwise(sorted(changes)):
        if any(volts is not None for volts in changes[since].values()):
            read = since
        held = {phase: volts for phase, volts in (held | changes[since]).items() if volts is not None}
        if held:
            found.append(Stretch(since, until, held, read))
    return found


def _valid_spans(times: list[datetime], zone: ZoneInfo) -> Iterator[tuple[datetime, datetime]]:
    """A reading is valid until the next. A day's last is valid as long as the one before it, but not past midnight."""
    for day, grouped in groupby(times, key=lambda time: periods.local_day(time, zone)):
        of_day, hold = list(grouped), LONGEST_HOLD
        for time, following in pairwise(of_day):
            hold = min(following - time, LONGEST_HOLD)
            yield time, time + hold
        yield of_day[-1], min(of_day[-1] + hold, periods.midnight(day + timedelta(1), zone))
