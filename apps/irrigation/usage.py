"""Says when within its irrigations a pump used its energy and lifted its water.

A bill spreads an amount evenly over the time since the reading before. If the pump ran for only a part of that time,
its irrigation still gets the whole amount.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise

from apps.devices.nameplates import Nameplates
from apps.irrigation import lineage
from apps.irrigation.lineage import Lineages, Range
from apps.irrigation.models import Irrigation, Spell
from apps.telemetry import amounts
from apps.telemetry.shares import Stretch
from apps.telemetry.store import Span

ENERGY, WATER = "AE_DELTA", "WATER_DELTA"
HOUR = timedelta(hours=1)
LARGEST_AMOUNT = 1e12  # Old history or a formula may hold more, which no pump used and no spell can store.


@dataclass
class Used:
    """An amount, as stretches of running time. Each stretch is in one of the three lists."""

    measured: list[Stretch] = field(default_factory=list)
    spread: list[Stretch] = field(default_factory=list)  # from readings that were over 65 minutes apart
    from_nameplate: list[Stretch] = field(default_factory=list)

    @property
    def estimated(self) -> list[Stretch]:
        return [*self.spread, *self.from_nameplate]

    @property
    def stretches(self) -> list[Stretch]:
        return sorted([*self.measured, *self.estimated])

    def within(self, start: datetime, end: datetime) -> "Used":
        return Used(*(_clip(each, start, end) for each in (self.measured, self.spread, self.from_nameplate)))


@dataclass
class Usage:
    energy: Used
    water: Used

    def within(self, start: datetime, end: datetime) -> "Usage":
        return Usage(self.energy.within(start, end), self.water.within(start, end))


def total(stretches: Iterable[Stretch]) -> float:
    return math.fsum(stretch.value for stretch in stretches)


def of(spells: Sequence[Spell]) -> list[Usage]:
    """Return what each spell used."""
    return read([spell.span for spell in spells], Lineages({spell.device_id for spell in spells}))


def read(spans: Sequence[Span], lineages: Lineages, nameplates: Nameplates | None = None) -> list[Usage]:
    """Return what was used in each span's irrigations. No span may reach across a swap."""
    if not spans:
        return []
    nameplates = nameplates or Nameplates(lineages.device_ids)
    energies, waters = (_stretches(variable, spans) for variable in (ENERGY, WATER))
    ranges = []
    for (device_id, start, end), energy, water in zip(spans, energies, waters, strict=True):
        times = [start, end, *(time for stretch in (*energy, *water) for time in (stretch.start, stretch.end))]
        ranges.append(Range(lineages.at(device_id, start), min(times), max(times)))

    found = []
    all_runs = lineage.overlapping(Irrigation, ranges)
    for (device_id, start, end), each, runs, energy, water in zip(
        spans, ranges, all_runs, energies, waters, strict=True
    ):
        _, fitted, removed = next(span for span in each.lineage.spans if start < span[2])
        usage = Usage(_confine(_clip(energy, fitted, removed), runs), _confine(_clip(water, fitted, removed), runs))
        for since, until in _unmeasured(runs, water, start, end):
            usage.water.from_nameplate += _by_nameplate(nameplates, device_id, since, until)
        found.append(usage.within(start, end))
    return found


def _by_nameplate(nameplates: Nameplates, device_id: str, start: datetime, end: datetime) -> Iterator[Stretch]:
    changes = [time for time in nameplates.changes(device_id) if start < time < end]
    for since, until in pairwise([start, *changes, end]):
        if flow := nameplates.value(device_id, "rated_flow_m3h", since):
            yield Stretch(since, until, flow * ((until - since) / HOUR))


def _stretches(variable: str, spans: Sequence[Span]) -> list[list[Stretch]]:
    found = amounts.stretches_within(variable, spans)
    return [[each for each in own if abs(each.value) < LARGEST_AMOUNT] for own in found]


def _clip(stretches: Iterable[Stretch], start: datetime, end: datetime) -> list[Stretch]:
    clipped = []
    for each in stretches:
        if start <= each.start and each.end <= end:
            clipped.append(each)
        elif each.overlaps(start, end) and start < end:
            clipped.append(Stretch(max(each.start, start), min(each.end, end), each.share(start, end)))
    return clipped


def _confine(stretches: Sequence[Stretch], runs: Sequence[Irrigation]) -> Used:
    """Share each amount among the irrigations in its time, by how long they ran in it."""
    used = Used()
    ends = [run.end_time for run in runs]
    for stretch in stretches:
        confined = used.spread if stretch.is_estimated else used.measured
        first = bisect_left(ends, stretch.start)
        if first < len(runs) and runs[first].start_time <= stretch.start < stretch.end <= ends[first]:
            confined.append(stretch)
        else:
            confined += _divide(stretch, runs[first:])
    return used


def _divide(stretch: Stretch, runs: Sequence[Irrigation]) -> list[Stretch]:
    parts = []
    has_unseen_runs = False
    for run in runs:
        if run.start_time > stretch.end:
            break
        start, end = max(run.start_time, stretch.start), min(run.end_time, stretch.end)
        has_unseen_runs |= run.start_is_uncertain and start > stretch.start
        has_unseen_runs |= run.end_is_uncertain and end < stretch.end
        if start < end:
            parts.append((start, end))
    running_time = sum((end - start for start, end in parts), timedelta(0))
    if has_unseen_runs and stretch.is_estimated:  # The pump may have used much of it in a gap.
        running_time = stretch.end - stretch.start
    return [Stretch(start, end, stretch.value * ((end - start) / running_time)) for start, end in parts]


def _unmeasured(
    runs: Sequence[Irrigation], stretches: Sequence[Stretch], start: datetime, end: datetime
) -> Iterator[tuple[datetime, datetime]]:
    """Yield the running time from `start` up to `end` that none of the stretches covers."""
    holes = []
    for stretch in sorted(stretches):
        if stretch.start > start:
            holes.append((start, stretch.start))
        start = max(start, stretch.end)
    for since, until in [*holes, (start, end)]:
        for run in runs:
            if max(run.start_time, since) < min(run.end_time, until):
                yield max(run.start_time, since), min(run.end_time, until)
