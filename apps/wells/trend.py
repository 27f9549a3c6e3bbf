"""Decides whether a pump has lately used clearly more energy for a m³ than it did before.

Each field is compared with itself, as fields lie at different heads. The comparison reaches back only some weeks, as
the water table sinks through a season.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from apps.rules.transitions import LEAST_DECLINE

MARGIN = 1.04  # over the high end of a field's earlier runs
RECENT = timedelta(days=7)
EARLIER = timedelta(days=35)
LEARNING = timedelta(days=12)  # Less than this may not have shown all of a pump's fields.
MONTH = timedelta(days=30)
LONGEST_DECLINE = timedelta(days=90)  # After this, the higher use counts as the pump's usual one.
SHORTEST_HOURS = 0.25
FEWEST_RECENT, FEWEST_EARLIER = 2, 4


class Run(NamedTuple):
    """What a pump measurably did for one field on one day."""

    time: datetime
    field: Hashable
    hours: float
    kwh: float
    m3: float

    @property
    def kwh_per_m3(self) -> float:
        return self.kwh / self.m3


class Decline(NamedTuple):
    since: datetime
    kwh_per_m3: float
    usual_kwh_per_m3: float  # of the same fields, in the same proportions
    monthly_m3: float

    @property
    def percent(self) -> float:
        return 100 * (self.kwh_per_m3 / self.usual_kwh_per_m3 - 1)

    @property
    def monthly_kwh(self) -> float:
        """The energy that the decline wastes in 30 days."""
        return self.monthly_m3 * (self.kwh_per_m3 - self.usual_kwh_per_m3)


def reach(now: datetime, before: Decline | None) -> datetime:
    """Return the time from which `judge` needs the runs."""
    return (before.since if before else now - 2 * RECENT) - EARLIER


def judge(runs: Sequence[Run], now: datetime, before: Decline | None) -> Decline | None:
    """`runs` are oldest first, and `before` is the last verdict. A decline lasts until half of it has gone."""
    if before and now - before.since > LONGEST_DECLINE:
        return None
    runs = [run for run in runs if run.hours >= SHORTEST_HOURS and run.m3 > 0 and run.kwh > 0]
    if len(runs) < FEWEST_RECENT + FEWEST_EARLIER:
        return None
    start = min(runs[-FEWEST_RECENT].time, runs[-1].time - RECENT + timedelta(hours=12))
    end_of_earlier = before.since if before else start
    earlier = defaultdict(list)
    for run in runs:
        if end_of_earlier - EARLIER <= run.time < end_of_earlier:
            earlier[run.field].append(run)
    recent = [run for run in runs if run.time >= max(start, end_of_earlier) and run.field in earlier]
    if sum(map(len, earlier.values())) < FEWEST_EARLIER:
        return None
    if not before and start - runs[0].time < LEARNING:
        return None
    if len(recent) < FEWEST_RECENT:
        return before

    m3 = sum(run.m3 for run in recent)
    usual = sum(run.m3 * _kwh_per_m3(earlier[run.field]) for run in recent) / m3
    found = Decline(end_of_earlier, _kwh_per_m3(recent), usual, _monthly_m3(runs))
    if before:
        return found if found.percent >= LEAST_DECLINE / 2 else None
    high = [run for run in recent if run.kwh_per_m3 > MARGIN * _high_end(earlier[run.field])]
    if found.percent >= LEAST_DECLINE and len(high) >= max(FEWEST_RECENT, len(recent) / 3):
        return found._replace(since=high[0].time)
    return None


def _kwh_per_m3(runs: Sequence[Run]) -> float:
    return sum(run.kwh for run in runs) / sum(run.m3 for run in runs)


def _high_end(runs: Sequence[Run]) -> float:
    """Return the highest use but for a sixteenth, so that one odd run hides nothing."""
    return sorted(run.kwh_per_m3 for run in runs)[-1 - len(runs) // 16]


def _monthly_m3(runs: Sequence[Run]) -> float:
    """The first of these runs only marks the start of the time in which the others' water was lifted."""
    first, *others = [run for run in runs if run.time >= runs[-1].time - MONTH]
    days = max(runs[-1].time - first.time, RECENT)
    return sum(run.m3 for run in others or [first]) * (MONTH / days)
