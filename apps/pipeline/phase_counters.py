"""Counts each phase of a meter separately, so that a failed, reversed or absurd one leaves the others on the bill."""

from collections.abc import Sequence
from math import inf

from msgspec.structs import replace

from apps.pipeline import counters, total_and_phases
from apps.pipeline.counters import NO_RISES, Booking, RateLimit, Reading, State
from apps.pipeline.intervals import SHORTEST_HOURS, RejectReason

VERSION_1_LIMIT = RateLimit(5000, 60)
PHASE_COUNT = 3
Parts = Sequence[float | None]  # a total, three phases, or three phases and their total; a failed phase is None


def step(state: State, time: float, parts: Parts, scales: Sequence[float], max_rate: float | None) -> Booking:
    """Work out what to book at a reading. A recipe of version 1 has no `max_rate`."""
    reading = Reading(time, tuple(part for part in parts if part is not None))
    if max_rate is None:
        if min(reading.parts) < 0:
            return Booking(state)
        return counters.step(state, reading, tuple(scales), VERSION_1_LIMIT)

    limit = RateLimit(max_rate, SHORTEST_HOURS * 3600)
    has_both = _counts_total(state) and bool(state.phases)
    if len(parts) == 1 and not has_both:
        return _step_first_total(state, reading, scales[0], limit)
    if len(parts) == 1:
        return _step_total_and_phases(state, time, [None, None, None, *parts], [1, 1, 1, *scales], limit)
    if len(parts) > PHASE_COUNT:
        return _step_total_and_phases(state, time, parts, scales, limit)
    if not _counts_total(state):
        return _step_phases(state, time, parts, scales, limit)
    if not has_both and None not in parts and min(*reading.parts, *scales) >= 0:
        return _step_single(state, reading, tuple(scales), limit)  # Its first phases continue from its total.
    return _step_total_and_phases(state, time, [*parts, None], [*scales, 1], limit)


def is_accepted(state: State, time: float) -> bool:
    """Whether the counter, or one of its phases, continues from its reading at this time."""
    return any(own.mark is not None and own.mark.time == time for own in (state, *state.phases))


def _counts_total(state: State) -> bool:
    return state.mark is not None and len(state.mark.parts) == 1


def _step_total_and_phases(
    before: State, time: float, parts: Parts, scales: Sequence[float], limit: RateLimit
) -> Booking:
    if not _counts_total(before):
        before = State(phases=before.phases or _split(before))
    total_before = replace(before, phases=(), booked_for_total=0.0, booked_for_phases=0.0)
    by_total = _step_part(total_before, time, parts[-1], scales[-1], limit)
    by_phase = _step_phases(before, time, parts[:-1], scales[:-1], limit)
    if by_total.incident and not by_phase.incident and _shares_a_jump(total_before, by_phase.state.phases):
        assert by_total.state.mark
        jumps = (*total_before.unconfirmed, by_total.state.mark)[-counters.UNCONFIRMED_KEPT :]
        by_total = Booking(replace(total_before, unconfirmed=jumps))
    has_negative_gain = min(scales[:PHASE_COUNT]) < 0
    return total_and_phases.combine(before, time, by_total, by_phase, limit, has_negative_gain=has_negative_gain)


def _shares_a_jump(total: State, phases: Sequence[State]) -> bool:
    """Whether the total may only be following a phase's stray readings, so that both may still jump back."""
    strays = [phase.low or phase.unconfirmed[-1] for phase in phases if phase.low or phase.unconfirmed]
    return any(stray.time >= total.unconfirmed[0].time for stray in strays)


def _step_first_total(state: State, reading: Reading, scale: float, limit: RateLimit) -> Booking:
    """A meter's first total continues from the sum of its phases, so it includes what a failed one has used."""
    booking = _step_single(state, reading, (scale,), limit)
    if booking.incident or not booking.amount:
        return booking
    spread = total_and_phases.catch_ups(state, reading.time, booking.amount, NO_RISES, range(PHASE_COUNT), -inf)
    return replace(booking, catch_ups=spread)


def _step_phases(state: State, time: float, parts: Parts, scales: Sequence[float], limit: RateLimit) -> Booking:
    before = state.phases or _split(state)
    bookings = [
        _step_part(own, time, part, scale, limit) for own, part, scale in zip(before, parts, scales, strict=True)
    ]
    marks = [booking.state.mark for booking in bookings if booking.state.mark]
    joint_mark = None
    if len(marks) == PHASE_COUNT:  # A total that follows is compared with this.
        joint_mark = Reading(min(mark.time for mark in marks), tuple(mark.level for mark in marks))
    after = State(joint_mark, phases=tuple(booking.state for booking in bookings))
    incident = next((booking.incident for booking in bookings if booking.incident), None)

    previous_time = max((own.mark.time for own in (state, *before) if own.mark), default=time)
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
    rises = tuple(booking.amount or 0.0 for booking in bookings)
    return Booking(after, sum(amounts) if amounts else None, None, incident, is_partial, rejected, catch_ups, rises)


def _step_part(state: State, time: float, part: float | None, scale: float, limit: RateLimit) -> Booking:
    if part is None:
        return Booking(state, is_partial=True)
    return _step_single(state, Reading(time, (part,)), (scale,), limit)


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
    result = Booking(state) if is_negative else counters.step(state, reading, scales, limit)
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
    return replace(result, state=after, amount=amount, is_partial=bool(reason), rejected=rejected)


def _negate(reading: Reading) -> Reading:
    return Reading(reading.time, tuple(-part for part in reading.parts))


def _negate_state(state: State) -> State:
    mark, low, former = (_negate(each) if each else None for each in (state.mark, state.low, state.former))
    return replace(state, mark=mark, unconfirmed=tuple(map(_negate, state.unconfirmed)), low=low, former=former)
