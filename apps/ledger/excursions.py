"""The times at which the voltage was outside ±10%, a phase was lost, or the supply was interrupted."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from apps.ledger.timeline import LONGEST_HOLD, PHASES, Reading, Stretch

OVER, UNDER, LOST, INTERRUPTION = "over", "under", "lost", "interruption"
KINDS = (OVER, UNDER, LOST, INTERRUPTION)
LONGEST_SILENT_CUT = timedelta(days=1)  # a device may report a cut, and then nothing until the power is back
Volts = dict[str, float]  # by phase


class Limits(NamedTuple):
    high: float
    low: float
    lowest: float
    dead: float

    @classmethod
    def of(cls, nominal: float) -> "Limits":
        return cls(*(round(nominal * share, 6) for share in (1.1, 0.9, 0.85, 0.05)))  # 230 * 1.1 is a little over 253

    def breaches(self, volts: Mapping[str, float]) -> dict[str, Volts]:
        """The phases that are outside, by kind."""
        found: dict[str, Volts] = {}
        for phase, value in volts.items():
            if value > self.high:
                found.setdefault(OVER, {})[phase] = value
            elif value < self.low:
                found.setdefault(LOST if value < self.dead else UNDER, {})[phase] = value
        return {INTERRUPTION: found[LOST]} if LOST in found and len(found[LOST]) == len(volts) else found


class Excursion(msgspec.Struct):
    """One event, however many phases it touched."""

    kind: str
    start: datetime
    end: datetime  # the same as its start, if only an interval's extreme shows it
    extremes: Volts
    unread: timedelta = timedelta(0)  # the part of an interruption in which the device was silent
    is_open: bool = False  # the readings stop before it does

    @property
    def duration(self) -> timedelta:
        return self.end - self.start

    @property
    def phases(self) -> list[str]:
        return sorted(self.extremes)

    @property
    def extreme(self) -> float:
        return max(self.extremes.values()) if self.kind == OVER else min(self.extremes.values())

    def widen(self, volts: Volts) -> None:
        worse = max if self.kind == OVER else min
        self.extremes = self.extremes | {
            phase: worse(value, self.extremes.get(phase, value)) for phase, value in volts.items()
        }


def find(readings: Sequence[Reading], timeline: Sequence[Stretch], limits: Limits) -> list[Excursion]:
    by_kind = _find_lasting(timeline, limits)
    brief = [each for reading in readings for each in _find_brief(reading, by_kind, limits)]
    lasting = [each for found in by_kind.values() for each in found]
    return sorted(lasting + brief, key=lambda excursion: (excursion.start, excursion.kind))


def _find_lasting(timeline: Sequence[Stretch], limits: Limits) -> dict[str, list[Excursion]]:
    by_kind: dict[str, list[Excursion]] = {kind: [] for kind in KINDS}
    running: dict[str, Excursion] = {}
    for before, stretch in zip([*timeline[:1], *timeline], timeline, strict=False):
        breaches = limits.breaches(stretch.volts)
        silence = stretch.start - before.read
        for kind, excursion in list(running.items()):
            if silence > LONGEST_HOLD and stretch.start > before.end:
                if kind != INTERRUPTION or silence > LONGEST_SILENT_CUT:
                    running.pop(kind).is_open = True
                    continue
                excursion.unread += stretch.start - before.end
            excursion.end = stretch.start
            if kind not in breaches:
                del running[kind]
        for kind, volts in breaches.items():
            if kind not in running:
                running[kind] = Excursion(kind, stretch.start, stretch.end, {})
                by_kind[kind].append(running[kind])
            running[kind].end = stretch.end
            running[kind].widen(volts)
    for excursion in running.values():
        excursion.is_open = True
    return by_kind


def _find_brief(reading: Reading, by_kind: Mapping[str, list[Excursion]], limits: Limits) -> list[Excursion]:
    """The excursions that only a reading's minima and maxima show. One within a lasting excursion widens that."""
    seen = {}
    for suffix, phase in PHASES.items():
        names = (f"VRMS{suffix}", f"VRMS_MIN{suffix}", f"VRMS_MAX{suffix}")
        if values := [reading.volts[name] for name in names if name in reading.volts]:
            seen[phase] = values
    lows = limits.breaches({phase: min(values) for phase, values in seen.items()})
    highs = limits.breaches({phase: max(values) for phase, values in seen.items()})
    breaches = {kind: volts for kind, volts in lows.items() if kind != OVER}
    if OVER in highs:
        breaches[OVER] = highs[OVER]
    if not breaches:
        return []

    around = {kind: each for kind in KINDS if (each := _excursion_at(by_kind[kind], reading.time))}
    dead = {phase for kind in around.keys() & {LOST, INTERRUPTION} for phase in around[kind].extremes}
    found = []
    for kind, volts in breaches.items():
        if kind in around:
            around[kind].widen(volts)
        elif kind == OVER or not volts.keys() <= dead:
            found.append(Excursion(kind, reading.time, reading.time, volts))
    return found


def _excursion_at(in_order: list[Excursion], time: datetime) -> Excursion | None:
    index = bisect_right(in_order, time, key=lambda excursion: excursion.start)
    return in_order[index - 1] if index and time <= in_order[index - 1].end else None
