"""Turns a meter's running total into amounts used, through resets, replacements and stray readings."""

import msgspec

from apps.pipeline.intervals import RejectReason

WOBBLE = 0.01  # A fall of up to this share of the high-water mark is noise.
RESET_SHARE = 0.1  # A new level under this share of the high-water mark means that the meter started from zero.
UNCONFIRMED_KEPT = 4
NO_RISES = (0.0, 0.0, 0.0)


class RateLimit(msgspec.Struct, frozen=True):
    """How fast a counter can rise."""

    per_hour: float
    shortest_seconds: float  # Readings with equal or guessed times are taken to be at least this far apart.

    def max_rise(self, seconds: float) -> float:
        return self.per_hour * (max(seconds, self.shortest_seconds) / 3600)


class Reading(msgspec.Struct, frozen=True, array_like=True):
    time: float
    parts: tuple[float, ...]  # a total or three phases, before scaling

    @property
    def level(self) -> float:
        return sum(self.parts)


class State(msgspec.Struct, frozen=True, array_like=True):
    """It is stored as an array, so a new field goes last. The last four are kept by `phase_counters`."""

    mark: Reading | None = None  # the high-water mark, and when it was last confirmed
    unconfirmed: tuple[Reading, ...] = ()  # jumps away from the mark, which a later reading may confirm
    low: Reading | None = None  # the last reading, if that was under the mark
    phases: tuple["State", ...] = ()
    booked_for_total: float = 0.0  # what the phases have booked, and the total has yet to count
    booked_for_phases: float = 0.0  # what the total has booked for phases that could not be read


class Booking(msgspec.Struct, frozen=True):
    """What goes on the bill at one reading of a counter."""

    state: State
    amount: float | None = None
    since: float | None = None  # for a single counter, the time from which the amount was used
    incident: str | None = None  # "reset" or "replaced"
    is_partial: bool = False
    rejected: dict[int | None, RejectReason] = {}  # by the phase's index, or None for the total
    catch_ups: dict[float, float] = {}  # the parts of the amount that failed phases used since earlier times
    rises: tuple[float, ...] = NO_RISES  # the amount by phase, if they were counted separately


def step(state: State, reading: Reading, scales: tuple[float, ...], limit: RateLimit) -> Booking:
    """Work out what was used up to a reading. `scales` are the factors of the reading's parts."""
    mark = state.mark
    if mark is None:
        return Booking(State(reading))

    base = _find_base(mark, state.unconfirmed, reading, scales, limit)
    if base is None:
        return Booking(State(mark, (*state.unconfirmed, reading)[-UNCONFIRMED_KEPT:]))
    if reading.level <= base.level:
        return Booking(State(Reading(reading.time, mark.parts)), 0.0, mark.time) if base is mark else Booking(state)
    if base is mark:
        return Booking(State(reading), _rise(mark, reading, scales), mark.time)
    zero = Reading(mark.time, (0.0,))
    if 0 <= base.level < RESET_SHARE * mark.level and _can_follow(zero, reading, scales, limit):
        return Booking(State(reading), _rise(zero, reading, scales), mark.time, "reset")
    return Booking(State(reading), _rise(base, reading, scales), base.time, "replaced")


def _find_base(
    mark: Reading, unconfirmed: tuple[Reading, ...], reading: Reading, scales: tuple[float, ...], limit: RateLimit
) -> Reading | None:
    """Find the earlier level from which the reading continues."""
    possible = [jump for jump in unconfirmed if _can_follow(jump, reading, scales, limit)]
    nearest = min(possible, key=lambda jump: abs(reading.level - jump.level), default=None)
    # With time any rise becomes plausible. But a meter that stays at a higher level has been replaced.
    if nearest and mark.level < (mark.level + nearest.level) / 2 < reading.level <= max(_noise_band(nearest)):
        return nearest
    return mark if _can_follow(mark, reading, scales, limit) else nearest


def _noise_band(reading: Reading) -> tuple[float, float]:
    return reading.level * (1 - WOBBLE), reading.level * (1 + WOBBLE)


def _can_follow(base: Reading, reading: Reading, scales: tuple[float, ...], limit: RateLimit) -> bool:
    if reading.level < min(_noise_band(base)):
        return False
    return _rise(base, reading, scales) <= limit.max_rise(reading.time - base.time)


def _rise(base: Reading, reading: Reading, scales: tuple[float, ...]) -> float:
    before = (0.0,) * len(scales) if base.level == 0 else base.parts
    if len(before) != len(scales):  # A total follows phases, or the reverse.
        return (reading.level - base.level) * sum(scales) / len(scales)
    return sum((now - then) * scale for now, then, scale in zip(reading.parts, before, scales, strict=True))
