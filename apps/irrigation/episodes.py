"""Finds irrigations and outages in what a pump's packets showed, and fits them in among those that are stored."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from apps.telemetry import running
from apps.telemetry.running import Point

LOST_CONTACT, PANEL, RELAY = "lost_contact", "panel", "relay"
POWER_CUT, LOST_PHASE = "power_cut", "lost_phase"


class Sighting(msgspec.Struct, gc=False):
    """What a pump's packets with one time stamp showed."""

    device_id: str
    time: datetime
    is_running: bool | None = None
    minutes: float | None = None  # T_Pump
    phases: dict[str, bool] = {}  # whether each is present
    is_tripped: bool = False

    @property
    def missing_phases(self) -> list[str]:
        return sorted(name for name, is_present in self.phases.items() if not is_present)

    @property
    def outage(self) -> str | None:
        if all(self.phases.values()):
            return None
        return LOST_PHASE if any(self.phases.values()) else POWER_CUT


class Start(NamedTuple):
    time: datetime
    is_uncertain: bool
    phases: tuple[str, ...] = ()  # of an outage


class End(NamedTuple):
    time: datetime
    is_uncertain: bool
    last_seen: datetime
    ending: str = ""  # of an irrigation
    is_open: bool = False


class Episode(NamedTuple):
    start: Start
    end: End


class Edge(NamedTuple):
    """A sighting at which what was worked out anew meets what is stored."""

    time: datetime
    is_inside: bool  # It lies in an episode.


def irrigations(sightings: Sequence[Sighting]) -> list[Episode]:
    """The last irrigation is open if the last sighting shows the pump running."""
    shown = _with_state(sightings)
    if not shown:
        return []
    found = []
    start = Start(shown[0].time, is_uncertain=True)
    for before, after in pairwise(shown):
        run = running.run_between(_point(before), _point(after))
        if not run or (before.is_running and after.is_running and run.end == after.time):
            continue
        if not before.is_running:
            start = Start(run.start, run.is_uncertain)
        if before.is_running or not after.is_running:
            last_seen = before.time if before.is_running else run.start
            found.append(Episode(start, End(run.end, run.is_uncertain, last_seen, _ending(run, after))))
            start = Start(after.time, is_uncertain=True)  # It is used if the pump runs again after a gap.
    if shown[-1].is_running:
        found.append(Episode(start, _open_end(shown[-1].time, LOST_CONTACT)))
    return found


def _with_state(sightings: Sequence[Sighting]) -> list[Sighting]:
    """Keep those that show whether the pump runs, each with all the minutes that were counted since the one before."""
    shown: list[Sighting] = []
    minutes: list[float] = []
    for sighting in sightings:
        if sighting.minutes is not None:
            minutes.append(sighting.minutes)
        if sighting.is_running is not None:
            is_swapped = bool(shown) and shown[-1].device_id != sighting.device_id  # Nobody counted in between.
            shown.append(replace(sighting, minutes=sum(minutes) if minutes and not is_swapped else None))
            minutes = []
    return shown


def _point(sighting: Sighting) -> Point:
    return Point(sighting.time, bool(sighting.is_running), sighting.minutes)


def _ending(run: running.Running, after: Sighting) -> str:
    if after.is_running or running.is_gap(run.end, after.time):
        return LOST_CONTACT
    return RELAY if after.is_tripped else after.outage or PANEL


def _open_end(time: datetime, ending: str = "") -> End:
    return End(time, is_uncertain=True, last_seen=time, ending=ending, is_open=True)


def outages(sightings: Sequence[Sighting], kind: str) -> list[Episode]:
    """An outage lasts through a gap, as a device falls silent once its battery is empty. No gap begins one."""
    shown = [sighting for sighting in sightings if sighting.phases]
    if not shown:
        return []
    found = []
    start = Start(shown[0].time, is_uncertain=True, phases=tuple(shown[0].missing_phases))
    for before, after in pairwise(shown):
        has_gap = running.is_gap(before.time, after.time)
        if after.outage == kind != before.outage:
            start = Start(after.time, has_gap, tuple(after.missing_phases))
        elif before.outage == kind != after.outage:
            found.append(Episode(start, End(after.time, has_gap, before.time)))
    if shown[-1].outage == kind:
        found.append(Episode(start, _open_end(shown[-1].time)))
    return found


def splice(stored: Sequence[Episode], new: Sequence[Episode], first: Edge, last: Edge) -> list[Episode]:
    """Put the episodes that were found from `first` to `last` in place of what is stored for that time.

    A packet at an edge may not be in the stored episodes yet. They are then cut there, and that packet's own turn
    mends the cut.
    """
    result = list(new)
    for episode in stored:
        start, end = episode
        if first.is_inside and start.time <= first.time <= end.time:
            result[0] = result[0]._replace(start=start)
        elif start.time < first.time:
            result.append(episode if end.time <= first.time else Episode(start, _cut_end(first.time)))
        if last.is_inside and start.time <= last.time <= end.time:
            result[len(new) - 1] = result[len(new) - 1]._replace(end=end)
        elif end.time > last.time:
            result.append(episode if start.time >= last.time else Episode(Start(last.time, is_uncertain=True), end))
    return sorted(result)


def _cut_end(time: datetime) -> End:
    return End(time, is_uncertain=True, last_seen=time, ending=LOST_CONTACT)
