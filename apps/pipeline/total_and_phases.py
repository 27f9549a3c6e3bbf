"""Decides what to book for a meter that sends a total beside its phases.

Both are counted all the time. Each can only fall short of what was used, as when a part is missing, dips or runs
backward. So Qapu books up to whichever is further, and subtracts that from the other when it catches up. While every
part is healthy, the total alone decides.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import inf

from msgspec.structs import replace

from apps.pipeline.counters import Booking, RateLimit, State
from apps.pipeline.intervals import RejectReason


def combine(
    before: State, time: float, by_total: Booking, by_phase: Booking, limit: RateLimit, *, has_negative_gain: bool
) -> Booking:
    """`by_total` and `by_phase` are what each would book alone. `before` has the total's own mark, or none."""
    phases = by_phase.state.phases
    total_time = before.mark.time if before.mark else -inf
    rises, caught_up = _net_rises(before, by_phase, total_time)
    from_phases = sum(rises)
    from_total = (by_total.amount or 0.0) - before.booked_for_total

    is_total_read = _is_current(by_total.state, time)
    is_healthy = is_total_read and all(_is_current(phase, time) for phase in phases)
    has_incident = bool(by_total.incident or by_phase.incident)
    trusts_total = is_healthy and not (has_incident or has_negative_gain)
    negative = {index: reason for index, reason in by_phase.rejected.items() if reason is RejectReason.NEGATIVE}
    if by_phase.amount is not None and (by_total.amount is None or (from_phases > from_total and not trusts_total)):
        booking = replace(by_phase, amount=from_phases)
    elif by_total.amount is None and by_total.is_partial and not by_total.rejected:  # The total was not sent.
        booking = by_phase
    else:
        rejected = by_total.rejected | negative
        amount = None if by_total.amount is None else max(from_total, 0.0)
        booking = replace(by_total, amount=amount, is_partial=bool(rejected), rejected=rejected)

    booked = booking.amount or 0.0
    for_total = booked - from_total
    if is_total_read and (before.mark is None or has_incident):
        for_total = 0.0  # The total counts afresh from here.
    elif is_total_read and (negative or has_negative_gain):
        # A total makes up for a dip, but never for a reversed phase. So this must not add up over time.
        for_total = min(for_total, limit.max_rise(0))
    for_phases = before.booked_for_phases - caught_up + max(booked - from_phases, 0.0)
    if by_total.state.mark is None or all(_is_current(phase, by_total.state.mark.time) for phase in phases):
        for_phases = 0.0

    after = replace(by_total.state, phases=phases, booked_for_total=for_total, booked_for_phases=for_phases)
    if after.former:  # If the total returns to its former level, it will count again what it has just been let off.
        after = replace(after, used_since_former=after.used_since_former + booked - from_total - for_total)
    unread = [index for index, phase in enumerate(phases) if not _is_current(phase, time)]
    spread = {} if booking.incident else catch_ups(before, time, booked, rises, unread, total_time)
    return replace(booking, state=after, catch_ups=spread)


def _is_current(counter: State, since: float) -> bool:
    """Whether its last reading is at its high-water mark, and no older than `since`."""
    return counter.mark is not None and counter.mark.time >= since and not (counter.low or counter.unconfirmed)


def _net_rises(before: State, by_phase: Booking, total_time: float) -> tuple[list[float], float]:
    """Return each phase's rise without what the total has booked for it, and how much that was in all."""
    rises = list(by_phase.rises)
    caught_up = 0.0
    for index, phase in enumerate(before.phases):
        if not _is_current(phase, total_time):
            own = min(rises[index], before.booked_for_phases - caught_up)
            rises[index] -= own
            caught_up += own
    return rises, caught_up


def catch_ups(
    before: State, time: float, amount: float, rises: Sequence[float], unread: Sequence[int], total_time: float
) -> dict[float, float]:
    """Return the parts of an amount that were used since before the previous reading, by the time when each began.

    What the `rises` of the phases do not explain is shared among the `unread` ones, by how long each was not counted.
    """
    if not (before.phases and amount):
        return {}
    starts = [max(phase.mark.time if phase.mark else -inf, total_time) for phase in before.phases]
    previous_time = max(starts)
    starts = [start if start > -inf else previous_time for start in starts]
    explained = sum(rises)
    parts = [rise * amount / explained if explained > amount else rise for rise in rises]
    if explained < amount and (unread_seconds := sum(time - starts[index] for index in unread)):
        for index in unread:
            parts[index] += (amount - explained) * (time - starts[index]) / unread_seconds
    found: dict[float, float] = defaultdict(float)
    for start, part in zip(starts, parts, strict=True):
        if part and start < previous_time:
            found[start] += part
    return dict(found)
