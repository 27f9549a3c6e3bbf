"""Pairs a pump's energy with its water, for the times in which both were measured. No estimate takes part."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from apps.devices.nameplates import Nameplates
from apps.finance import costs
from apps.finance.supplies import Supply
from apps.irrigation import usage
from apps.irrigation.models import Spell
from apps.irrigation.usage import Used
from apps.telemetry import store
from apps.telemetry.shares import LONGEST_GAP, Stretch
from apps.telemetry.store import Sample
from apps.wells import head
from apps.wells.head import Head

PARTIAL = "AE_PARTIAL"


class Pumped(NamedTuple):
    """The time between two readings of the water."""

    spell: Spell
    start: datetime
    end: datetime
    kwh: float
    m3: float
    head: Head | None

    @property
    def hours(self) -> float:
        return (self.end - self.start) / timedelta(hours=1)


def read(spells: Sequence[Spell], *, with_head: bool) -> list[Pumped]:
    spells = [each for each in spells if each.kwh is not None and _has_water_reading(each)]
    if not spells:
        return []
    spans = [(each.device_id, each.start_time, each.end_time + LONGEST_GAP) for each in spells]
    samples = defaultdict(list)
    stored = store.by_stream(spans, {PARTIAL, *head.VARIABLES} if with_head else {PARTIAL})
    for sample in sorted(stored.values(), key=_time):
        samples[sample.device_id].append(sample)
    plates = Nameplates({each.device_id for each in spells} if with_head else ())

    found = []
    for spell, used in zip(spells, usage.of(spells), strict=True):
        own = samples[spell.device_id]
        first, last = (bisect_right(own, time, key=_time) for time in (spell.start_time, spell.end_time + LONGEST_GAP))
        own = own[first:last]
        energy = _whole_energy(used.energy, [each.time for each in own if each.values.get(PARTIAL)])
        plate = plates.values(spell.device_id, spell.start_time)
        heads = _heads(spell, own, plate)
        for water in sorted(used.water.measured):
            if (kwh := _energy_of(water, energy)) is not None:
                lifted = _nearest(heads, water) or head.entered(plate)
                found.append(Pumped(spell, water.start, water.end, kwh, water.value, lifted))
    return found


def _has_water_reading(spell: Spell) -> bool:
    return spell.m3 is not None and (spell.m3 > spell.estimated_m3 or not spell.estimated_m3)


def _time(sample: Sample) -> datetime:
    return sample.time


def _whole_energy(energy: Used, partial_times: Sequence[datetime]) -> list[Stretch]:
    """Leave out the energy that lacks a phase, or to which a later reading has added an estimate."""
    return [
        each
        for each in sorted(energy.measured)
        if not any(each.start < time <= each.start + LONGEST_GAP for time in partial_times)
        and not any(other.overlaps(each.start, each.end) for other in energy.estimated)
    ]


def _energy_of(water: Stretch, energy: Sequence[Stretch]) -> float | None:
    """Return None unless energy was measured for all of the water's time."""
    first = bisect_right(energy, water.start, key=lambda each: each.end)
    touching = energy[first : bisect_left(energy, water.end, key=lambda each: each.start)]
    covered = sum((min(each.end, water.end) - max(each.start, water.start) for each in touching), timedelta(0))
    return sum(each.share(water.start, water.end) for each in touching) if covered >= water.end - water.start else None


def _heads(spell: Spell, samples: Sequence[Sample], plate: Mapping[str, float]) -> list[tuple[datetime, Head]]:
    """The packets of a start and a stop show no working pressure, so only those in between count."""
    inner = (each for each in samples if each.time < spell.end_time)
    return [(each.time, found) for each in inner if (found := head.measured(each.values, plate))]


def _nearest(heads: Sequence[tuple[datetime, Head]], water: Stretch) -> Head | None:
    index = bisect_left(heads, water.end, key=lambda pair: pair[0])
    near = [(abs(time - water.end), found) for time, found in heads[max(index - 1, 0) : index + 1]]
    return min(near)[1] if near and min(near)[0] <= LONGEST_GAP else None


def within(pumped: Sequence[Pumped], start: datetime, end: datetime) -> Iterator[Pumped]:
    for each in pumped:
        since, until = max(each.start, start), min(each.end, end)
        if since < until:
            share = (until - since) / (each.end - each.start)
            yield each._replace(start=since, end=until, kwh=each.kwh * share, m3=each.m3 * share)


def cost_of(pumped: Sequence[Pumped], supplies: Sequence[Supply]) -> costs.Money | None:
    """Return None unless all of the energy has a price at these supplies, in one currency."""
    parts = [
        (supply, [Stretch(each.start, each.end, each.kwh) for each in pumped if _feeds(supply, each)])
        for supply in supplies
    ]
    if sum(len(stretches) for _, stretches in parts) < len(pumped):
        return None
    cost = costs.of_stretches(parts)
    return cost["totals"][0] if len(cost["totals"]) == 1 and not cost["unpriced_kwh"] else None


def _feeds(supply: Supply, pumped: Pumped) -> bool:
    return supply.span.device_id == pumped.spell.device_id and supply.span.start <= pumped.start < supply.span.end
