"""Turns a meter's running total into amounts used, through resets, replacements and stray readings."""

import msgspec
from msgspec.structs import replace

from apps.pipeline.intervals import RejectReason

WOBBLE = 0.01  # A fall of up to this share of the high-water mark is noise.
RESET_SHARE = 0.1  # A new level under this share of the high-water mark means that the meter started from zero.
UNCONFIRMED_KEPT = 4
LONGEST_STRAYING = 24 * 3600  # For so many seconds, a meter that seemed to be replaced may return to its former level.
RETURN_SHARE = 0.25  # It has returned if that level explains all but this share of a step.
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
    """It is stored as an array, so a new field goes last. `phase_counters` keeps the middle four."""

    mark: Reading | None = None  # the high-water mark, and when it was last confirmed
    unconfirmed: tuple[Reading, ...] = ()  # jumps away from the mark, which a later reading may confirm
    low: Reading | None = None  # the last reading, if that was under the mark
    phases: tuple["State", ...] = ()
    booked_for_total: float = 0.0  # what the phases have booked, and the total has yet to count
    booked_for_phases: float = 0.0  # what the total has booked for phases that could not be read
    former: Reading | None = None  # the mark before a reset or a replacement, which may have been only strays
    used_since_former: float = 0.0
    overbooked: float = 0.0  # what such strays have booked too much, and later rises make up for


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
    former, used_since = state.former, state.used_since_former
    if former and reading.time - former.time > LONGEST_STRAYING:
        former, used_since = None, 0.0
    if former and state.mark and _can_follow(former, reading, scales, limit):
        rest = _rise(former, reading, scales) - used_since
        if abs(rest) < RETURN_SHARE * abs(_rise(state.mark, reading, scales)):
            return _settle(Booking(State(reading), rest, former.time), state.mark, 0.0, state.overbooked)
    booking = _step_from_mark(state, reading, scales, limit)
    if booking.incident:
        former, used_since = state.mark, 0.0
    return (
        _settle(booking, former, used_since, state.overbooked)
        if former or state.former or state.overbooked
        else booking
    )


def _settle(booking: Booking, former: Reading | None, used_since: float, overbooked: float) -> Booking:
    """Add the booking to what was used since the former mark, and subtract from it what was booked too much."""
    amount = booking.amount or 0.0
    used_since = used_since + amount if former else 0.0
    state = replace(
        booking.state, former=former, used_since_former=used_since, overbooked=max(overbooked - amount, 0.0)
    )
    return replace(booking, state=state, amount=None if booking.amount is None else max(amount - overbooked, 0.0))


def _step_from_mark(state: State, reading: Reading, scales: tuple[float, ...], limit: RateLimit) -> Booking:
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
