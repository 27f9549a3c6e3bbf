"""Reads what a pump's packets showed of its motor and its supply."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from apps.devices.models import Device
from apps.devices.nameplates import Nameplates
from apps.irrigation.episodes import Sighting
from apps.irrigation.lineage import Range
from apps.irrigation.run_inputs import RunInputs
from apps.telemetry import motor, running, store
from apps.telemetry.store import Sample

VARIABLES = frozenset({*running.VARIABLES, *motor.VOLTAGES.values()})
FIRST_REACH = timedelta(minutes=35)  # An idle pump reports every 30 minutes.
REACH_GROWTH = 8
CLOCKS_AHEAD = timedelta(hours=1)  # No stored packet is dated this far in the future.


def shows_motor(sighting: Sighting) -> bool:
    return sighting.is_running is not None


def shows_supply(sighting: Sighting) -> bool:
    return bool(sighting.phases)


@dataclass
class Search:
    """The sightings in a range, and around it as far as the nearest that can be an edge on either side."""

    range: Range
    since: datetime  # the time that has been read
    until: datetime
    sightings: list[Sighting] = field(default_factory=list)

    def nearest(self, shows: Callable[[Sighting], bool]) -> tuple[Sighting | None, Sighting | None]:
        before = (each for each in reversed(self.sightings) if each.time < self.range.start and shows(each))
        after = (each for each in self.sightings if each.time >= self.range.end and shows(each))
        return next(before, None), next(after, None)

    def finds(self, shows: Callable[[Sighting], bool]) -> bool:
        return any(shows(each) for each in self.sightings if self.range.start <= each.time < self.range.end)


class Reader:
    def __init__(self, devices: Mapping[str, Device], nameplates: Nameplates, floor: datetime, now: datetime) -> None:
        """Nothing before `floor` is read."""
        self.other_failures = {key: set(device.failed_inputs) - {motor.RUNNING} for key, device in devices.items()}
        self.nameplates = nameplates
        self.floor = floor
        self.ceiling = now + CLOCKS_AHEAD
        self.run_inputs = RunInputs(devices)

    def begin(self, ranges: Sequence[Range]) -> list[Search]:
        searches = [Search(each, each.start, each.start) for each in ranges]
        self._read([(each, each.range.start - FIRST_REACH, each.range.end + FIRST_REACH) for each in searches])
        return searches

    def widen(self, searches: Sequence[Search], shows: Callable[[Sighting], bool]) -> None:
        """Read on, step by step, until each search has such a sighting on both sides, or there is no more to read."""
        reach = FIRST_REACH
        while True:
            reach *= REACH_GROWTH
            wanted = []
            for search in searches:
                before, after = search.nearest(shows)
                if not before and search.since > self.floor:
                    wanted.append((search, search.since - reach, search.since))
                if not after and search.until < self.ceiling:
                    wanted.append((search, search.until, search.until + reach))
            if not wanted:
                return
            self._read(wanted)

    def _read(self, wanted: Sequence[tuple[Search, datetime, datetime]]) -> None:
        spans = [search.range.lineage.within(max(since, self.floor), until) for search, since, until in wanted]
        samples = defaultdict(list)
        for sample in store.by_stream([span for own in spans for span in own], VARIABLES).values():
            samples[sample.device_id].append(sample)
        for (search, since, until), own in zip(wanted, spans, strict=True):
            inside = (each for device_id, start, end in own for each in samples[device_id] if start <= each.time < end)
            search.sightings = sorted([*search.sightings, *self._sightings(inside)], key=lambda each: each.time)
            search.since, search.until = min(search.since, since), max(search.until, until)

    def _sightings(self, samples: Iterable[Sample]) -> Iterable[Sighting]:
        by_time: dict[datetime, Sighting] = {}
        for sample in samples:
            sighting = self._sighting(sample)
            by_time[sample.time] = _join(by_time[sample.time], sighting) if sample.time in by_time else sighting
        return by_time.values()

    def _sighting(self, sample: Sample) -> Sighting:
        values, failed = sample.values, self.other_failures[sample.device_id]
        if self.run_inputs.had_failed(sample.device_id, sample.time):
            failed = failed | {motor.RUNNING}
        plate = self.nameplates.values(sample.device_id, sample.time)
        amps = plate.get("rated_current_a")
        shown = motor.read(values, motor.rounded_bits(values.get("STATUS", 0)), amps, failed)
        is_running = shown.is_running
        if is_running is None:
            is_running = running.is_running(values, amps, plate.get("rated_power_kw"), failed)
        phases = shown.phases
        for name in phases:  # A voltage is better evidence than a bit, which a simple device may never set.
            if (volts := values.get(motor.VOLTAGES[name])) is not None:
                phases[name] = volts >= motor.DEAD_VOLTS
        if is_running and not any(phases.values()):
            phases = dict.fromkeys(phases, True)
        return Sighting(sample.device_id, sample.time, is_running, values.get("T_Pump"), phases, bool(shown.tripped))


def _join(one: Sighting, other: Sighting) -> Sighting:
    """Join two packets of the same second, whose order is unknown."""
    states = [each.is_running for each in (one, other) if each.is_running is not None]
    minutes = [each.minutes for each in (one, other) if each.minutes is not None]
    phases = {name: one.phases.get(name, True) and other.phases.get(name, True) for name in one.phases | other.phases}
    return Sighting(
        one.device_id,
        one.time,
        is_running=any(states) if states else None,
        minutes=sum(minutes) if minutes else None,
        phases=phases,
        is_tripped=one.is_tripped or other.is_tripped,
    )
