"""Counts each phase of a meter separately, so that a failed, reversed or absurd one leaves the others on the bill."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from apps.pipeline import counters
from apps.pipeline.counters import RateLimit, Reading, State
from apps.pipeline.intervals import SHORTEST_HOURS, RejectReason

VERSION_1_LIMIT = RateLimit(5000, 60)
PHASE_COUNT = 3
Parts = Sequence[float | None]  # a total, three phases, or three phases and their total; a failed phase is None


class Booking(msgspec.Struct, frozen=True):
    """What goes on the bill at one reading of a counter."""

    state: State
    amount: float | None = None
    since: float | None = None  # for a single counter, the time from which the amount was used
    incident: str | None = None
    is_partial: bool = False
    rejected: dict[int | None, RejectReason] = {}  # by the phase's index, or None for the total
    catch_ups: dict[float, float] = {}  # the parts of the amount that failed phases used since earlier times


def step(state: State, time: float, parts: Parts, scales: Sequence[float], max_rate: float | None) -> Booking:
    """Work out what to book at a reading. A recipe of version 1 has no `max_rate`."""
    reading = Reading(time, tuple(part for part in parts if part is not None))
    if max_rate is None:
        if min(reading.parts) < 0:
            return Booking(state)
        result = counters.step(state, reading, tuple(scales), VERSION_1_LIMIT)
        return Booking(result.state, result.amount, result.since, result.incident)

    limit = RateLimit(max_rate, SHORTEST_HOURS * 3600)
    if len(parts) == 1:
        return _step_single(state, reading, tuple(scales), limit)
    if len(parts) > PHASE_COUNT:
        return _step_total_and_phases(state, Reading(time, reading.parts[-1:]), parts[:-1], scales, limit)
    if _counts_total(state) and not state.phases and None not in parts and min(*reading.parts, *scales) >= 0:
        return _step_single(state, reading, tuple(scales), limit)  # Their sum stands in for the total.
    phases = _step_phases(state, time, parts, scales, limit)
    if _counts_total(state) and not phases.amount:  # Nothing was booked, so the total can still catch up.
        return replace(phases, state=replace(state, phases=phases.state.phases))
    return phases


def is_accepted(state: State, time: float) -> bool:
    """Whether the counter, or one of the phases that it counts, continues from its reading at this time."""
    counted = [state] if _counts_total(state) else [state, *state.phases]
    return any(own.mark is not None and own.mark.time == time for own in counted)


def _counts_total(state: State) -> bool:
    return state.mark is not None and len(state.mark.parts) == 1


def _step_total_and_phases(
    before: State, total: Reading, parts: Parts, scales: Sequence[float], limit: RateLimit
) -> Booking:
    """Count both, and book the total unless the meter has subtracted a falling or reversed phase from it."""
    *phase_scales, total_scale = scales
    by_total = _step_single(before, total, (total_scale,), limit)
    by_phase = _step_phases(before, total.time, parts, phase_scales, limit)
    phases = by_phase.state.phases
    is_healthy = min(phase_scales) > 0 and not any(phase.low or phase.unconfirmed for phase in phases)
    use_phases = (by_phase.amount or 0) > (by_total.amount or 0)
    if _counts_total(before):
        use_phases &= not is_healthy
    elif None not in parts:  # The total has no high-water mark of its own, and may differ from the sum of the phases.
        use_phases = True

    if use_phases and is_healthy and total.level >= 0:  # The total is counted again from here on.
        return replace(by_phase, state=State(total, phases=_cover(phases, total.time)))
    if use_phases:
        return by_phase
    if is_accepted(replace(by_total.state, phases=()), total.time):
        phases = _cover(phases, total.time)
    negative = {index: reason for index, reason in by_phase.rejected.items() if reason is RejectReason.NEGATIVE}
    rejected = by_total.rejected | negative
    return replace(by_total, state=replace(by_total.state, phases=phases), is_partial=bool(rejected), rejected=rejected)


def _cover(phases: tuple[State, ...], time: float) -> tuple[State, ...]:
    return tuple(phase if is_accepted(phase, time) else replace(phase, is_covered=True) for phase in phases)


def _step_phases(state: State, time: float, parts: Parts, scales: Sequence[float], limit: RateLimit) -> Booking:
    before = state.phases or _split(state)
    bookings = [
        _step_phase(own, time, part, scale, limit) for own, part, scale in zip(before, parts, scales, strict=True)
    ]
    marks = [booking.state.mark for booking in bookings if booking.state.mark and not booking.state.is_covered]
    joint_mark = None
    if len(marks) == PHASE_COUNT:  # A total that follows is compared with this.
        joint_mark = Reading(min(mark.time for mark in marks), tuple(mark.level for mark in marks))
    after = State(joint_mark, phases=tuple(booking.state for booking in bookings))
    incident = next((booking.incident for booking in bookings if booking.incident), None)

    previous_time = max((own.mark.time for own in before if own.mark), default=time)
    share_of_limit = 0.0
    rejected: dict[int | None, RejectReason] = {}
    catch_ups: dict[float, float] = {}
    for index, (own, booking) in enumerate(zip(before, bookings, strict=True)):
        if booking.rejected:
            rejected[index] = booking.rejected[None]
        if booking.amount and own.mark:
            share_of_limit += booking.amount / limit.max_rise(time - own.mark.time)
        if booking.amount and booking.since is not None and booking.since < previous_time:
            catch_ups[booking.since] = catch_ups.get(booking.since, 0.0) + booking.amount
    if share_of_limit > 1:
        return Booking(after, incident=incident, is_partial=True, rejected=rejected | {None: RejectReason.EXCESSIVE})
    amounts = [booking.amount for booking in bookings if booking.amount is not None]
    is_partial = any(booking.is_partial for booking in bookings)
    return Booking(after, sum(amounts) if amounts else None, None, incident, is_partial, rejected, catch_ups)


def _step_phase(state: State, time: float, part: float | None, scale: float, limit: RateLimit) -> Booking:
    if part is None:
        return Booking(state, is_partial=True)
    booking = _step_single(state, Reading(time, (part,)), (scale,), limit)
    if not state.is_covered:
        return booking
    after = replace(booking.state, is_covered=not is_accepted(booking.state, time))
    return replace(booking, state=after, amount=None, is_partial=True)


def _split(state: State) -> tuple[State, ...]:
    """Give each phase a state of its own, from one in which they were counted together."""
    if state.mark is None or _counts_total(state):
        return (State(),) * PHASE_COUNT
    jumps = [jump for jump in state.unconfirmed if len(jump.parts) == PHASE_COUNT]
    return tuple(
        State(_one_phase(state.mark, index), tuple(_one_phase(jump, index) for jump in jumps))
        for index in range(PHASE_COUNT)
    )


def _one_phase(reading: Reading, index: int) -> Reading:
    return Reading(reading.time, (reading.parts[index],))


def _step_single(state: State, reading: Reading, scales: tuple[float, ...], limit: RateLimit) -> Booking:
    if scales[0] < 0:  # Calibration says that this counter runs backward, perhaps to under zero.
        booking = _step_forward(_negate_state(state), _negate(reading), (-scales[0],), limit, may_be_negative=True)
        return replace(booking, state=_negate_state(booking.state))
    return _step_forward(state, reading, scales, limit, may_be_negative=False)


def _step_forward(
    state: State, reading: Reading, scales: tuple[float, ...], limit: RateLimit, *, may_be_negative: bool
) -> Booking:
    is_negative = reading.level < 0 and not may_be_negative
    result = counters.Step(state) if is_negative else counters.step(state, reading, scales, limit)
    mark = result.state.mark
    is_low = is_negative or (mark is not None and reading.level < mark.level)

    reason = None
    last = state.low or state.mark
    if is_negative or (is_low and state.low):  # One fall may be noise, a stray or a reset. Two are a direction.
        fall = (last.level - reading.level) * scales[0] if last else 0
        if last and fall > limit.max_rise(reading.time - last.time):
            reason = RejectReason.EXCESSIVE if is_negative else None
        elif fall > 0 or not last:
            reason = RejectReason.NEGATIVE
    elif mark and reading.level > mark.level and result.state.unconfirmed[-1:] == (reading,):
        reason = RejectReason.EXCESSIVE

    after = replace(result.state, low=reading if is_low else None)
    amount = None if result.amount is None else max(result.amount, 0.0)
    rejected: dict[int | None, RejectReason] = {None: reason} if reason else {}
    return Booking(after, amount, result.since, result.incident, is_partial=bool(reason), rejected=rejected)


def _negate(reading: Reading) -> Reading:
    return Reading(reading.time, tuple(-part for part in reading.parts))


def _negate_state(state: State) -> State:
    mark = _negate(state.mark) if state.mark else None
    low = _negate(state.low) if state.low else None
    return State(mark, tuple(map(_negate, state.unconfirmed)), low)
