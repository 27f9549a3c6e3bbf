"""Decides what water to book at each packet: the meter's rise, else the device's own amount, else the flow's.

An amount is always all the water since the reading before it. Where that is not known, the packet is marked instead,
which leaves the time without an amount, so that an irrigation can estimate it from the nameplate.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from math import inf
from operator import attrgetter
from typing import NamedTuple

import msgspec

from apps.pipeline import counters, intervals
from apps.pipeline.recipe import Recipe, Values
from apps.telemetry import running
from apps.telemetry.catalogue import WATER_DELTA, WATER_SENT, WATER_TOTAL, WATER_UNKNOWN
from apps.telemetry.running import Point
from apps.telemetry.shares import LONGEST_GAP

SOURCES = frozenset({WATER_TOTAL, WATER_SENT, "WFOUT", "WFIN"})
INPUTS = SOURCES | running.VARIABLES
STARTING_TIME = timedelta(minutes=2)  # A flow that is read this soon after a start may not have built up.
LONGEST_WAIT = timedelta(hours=25)  # A device may send its own amount as seldom as once a day.
HOUR = timedelta(hours=1)
Booked = dict[int, Values]  # by stream


class Packet(msgspec.Struct, gc=False):
    """What a packet shows of the pump and its water."""

    time: datetime
    stream_id: int
    is_running: bool | None
    minutes: float | None  # T_Pump
    flow: float | None
    sent: float | None
    recipe: Recipe


class Total(NamedTuple):
    """A reading of the meter. The first has no amount, and nor has a jump, which is not accepted either."""

    time: datetime
    stream_id: int
    is_accepted: bool
    amount: float | None
    since: datetime | None  # the reading from which the amount was counted


class Flow(NamedTuple):
    time: datetime
    m3h: float


class State(msgspec.Struct, array_like=True, gc=False):
    """What the next packet needs to know of those before it. It is stored as an array, so a new field goes last."""

    time: datetime | None = None  # of the last packet
    stream_id: int = 0
    point: Point | None = None  # the last packet that showed whether the pump runs
    minutes: float | None = None  # T_Pump since that packet
    start: datetime | None = None  # of the pump's current run
    is_start_seen: bool = False  # The pump was seen off before that run.
    held: Flow | None = None  # the newest flow of that run
    flow_time: datetime | None = None  # when a flow was last read
    total_time: datetime | None = None
    sent_time: datetime | None = None
    reading_time: datetime | None = None  # of the last packet that has an amount or a mark


def read(time: datetime, stream_id: int, values: Mapping[str, float], recipe: Recipe) -> Packet | None:
    """Return None if the packet says nothing of the pump or its water."""
    is_running = running.is_running(values, recipe.rated_amps, recipe.rated_kw, recipe.failed_inputs)
    if is_running is None and "T_Pump" not in values and SOURCES.isdisjoint(values):
        return None
    flow = values.get("WFOUT", values.get("WFIN"))
    forward = None if flow is None else max(flow, 0.0)
    return Packet(time, stream_id, is_running, values.get("T_Pump"), forward, values.get(WATER_SENT), recipe)


def without_long_absence(before: counters.State, booking: counters.Booking) -> counters.Booking:
    """A meter that comes back from zero after a long time is a new one, so it has not counted all of that time."""
    if booking.incident != "reset" or before.mark is None:
        return booking
    back = before.unconfirmed[-1].time
    is_long = back - before.mark.time > LONGEST_WAIT.total_seconds()
    return msgspec.structs.replace(booking, since=back) if is_long else booking


def can_continue(state: State, packets: Sequence[Packet], totals: Sequence[Total]) -> bool:
    """Whether the packets come after the state, and take back nothing that was booked up to it."""
    if state.time is None or any(packet.time <= state.time for packet in packets):
        return False
    starts = [start for start, _ in _metered_spans(totals) + _sent_spans(state, packets)]
    return all(start > state.time or start == state.reading_time for start in starts)


def book(state: State, packets: Sequence[Packet], totals: Sequence[Total]) -> Booked:
    """Move the state over the packets, and return what they book. That may also mark the packet before them."""
    booked: Booked = {}
    metered, sent = _metered_spans(totals), _sent_spans(state, packets)
    accepted = {total.stream_id: total for total in totals if total.is_accepted}
    counted_from = {start for start, _ in metered}
    for time, group in groupby(sorted(packets, key=_sort_key), key=attrgetter("time")):
        together = list(group)
        packet = _join(together)
        lifted = _advance_flow(state, packet)
        is_metered = _is_within(metered, time)
        has_sent = any(each.sent is not None for each in together)
        own: Booked = {}
        if read_totals := [accepted[each.stream_id] for each in together if each.stream_id in accepted]:
            own = {total.stream_id: _amount_or_mark(total.amount) for total in read_totals}
            state.total_time = time
        elif has_sent and not is_metered:
            own = _check_sent(state, together)
        elif _reads_flow(state, packet) and not (is_metered or _is_within(sent, time)):
            if state.reading_time != state.time:  # The amount must not be spread over the time before that packet.
                if lifted:
                    booked[state.stream_id] = _amount_or_mark(None)
                else:
                    lifted = None
            own = {packet.stream_id: _amount_or_mark(lifted)}
        if not own and time in counted_from:  # A new meter counts from here.
            own = {packet.stream_id: _amount_or_mark(None)}
        booked |= own

        state.time, state.stream_id = time, packet.stream_id
        if own:
            state.reading_time = time
        if packet.flow is not None:
            state.flow_time = time
        if has_sent:
            state.sent_time = time
    return booked


def _sort_key(packet: Packet) -> tuple[object, ...]:
    """Packets with equal times are ordered by their content, so that their order of arrival does not matter."""
    content = (packet.flow, packet.is_running, packet.minutes, packet.sent)
    return packet.time, [-inf if each is None else each for each in content]


def _join(together: Sequence[Packet]) -> Packet:
    """Packets of the same second count as one, as they do for irrigations. The highest flow is taken."""
    if len(together) == 1:
        return together[0]
    states = [each.is_running for each in together if each.is_running is not None]
    minutes = [each.minutes for each in together if each.minutes is not None]
    return msgspec.structs.replace(
        together[-1], is_running=any(states) if states else None, minutes=sum(minutes) if minutes else None
    )


def _amount_or_mark(amount: float | None) -> Values:
    return {WATER_UNKNOWN: 1.0} if amount is None else {WATER_DELTA: amount}


def _metered_spans(totals: Sequence[Total]) -> list[tuple[datetime, datetime]]:
    """A meter that returns to its former level counts from before its strays, so their spans are joined."""
    spans: list[tuple[datetime, datetime]] = []
    for until, since in sorted((total.time, total.since) for total in totals if total.since):
        while spans and spans[-1][1] > since:
            since = min(since, spans.pop()[0])
        spans.append((since, until))
    return spans


def _sent_spans(state: State, packets: Sequence[Packet]) -> list[tuple[datetime, datetime]]:
    times = sorted(filter(None, [state.sent_time, *(packet.time for packet in packets if packet.sent is not None)]))
    return [(before, after) for before, after in pairwise(times) if after - before <= LONGEST_WAIT]


def _is_within(spans: Sequence[tuple[datetime, datetime]], time: datetime) -> bool:
    index = bisect_left(spans, time, key=lambda span: span[1])
    return index < len(spans) and spans[index][0] < time


def _is_recent(earlier: datetime | None, time: datetime | None) -> bool:
    return earlier is not None and time is not None and not running.is_gap(earlier, time)


def _check_sent(state: State, together: Sequence[Packet]) -> Booked:
    hours: float = intervals.FIRST_HOURS
    if state.sent_time and (waited := together[0].time - state.sent_time) <= LONGEST_WAIT:
        hours = max(waited / HOUR, intervals.SHORTEST_HOURS)
    return {
        each.stream_id: _amount_or_mark(each.sent if 0 <= each.sent <= each.recipe.max_flow * hours else None)
        for each in together
        if each.sent is not None
    }


def _reads_flow(state: State, packet: Packet) -> bool:
    """The flow waits for a better source that has only skipped a few packets, since that will include their water."""
    if _is_recent(state.total_time, packet.time) or _is_recent(state.sent_time, packet.time):
        return False
    return packet.flow is not None or _is_recent(state.flow_time, state.time)


def _advance_flow(state: State, packet: Packet) -> float | None:
    """Return the water that the flow shows since the packet before, if it does, and note the pump's state and flow."""
    before = state.point if state.point and _is_recent(state.point.time, state.time) else None
    if packet.minutes is not None:
        state.minutes = (state.minutes or 0.0) + packet.minutes
    after = None
    if packet.is_running is not None:
        after = state.point = Point(packet.time, packet.is_running, state.minutes)
        state.minutes = None

    if before is None or state.time is None:
        lifted = _lifted_without_state(state, packet.time)
        state.start, state.is_start_seen = packet.time, False
        is_running = packet.is_running is not False
    else:
        is_running = before.is_running if after is None else after.is_running
        run = running.run_between(before, after or Point(packet.time, is_running))
        if run and not before.is_running:
            state.start, state.is_start_seen, state.held = run.start, True, None
        later = packet.flow if run and is_running and run.end == packet.time else None
        lifted = _lifted_in(run, state.time, state, later, packet.recipe) if run else 0.0
        if run and run.end < packet.time:  # If the pump is running now, it has started again at an unknown time.
            state.start, state.is_start_seen, state.held = packet.time, False, None

    if not is_running:
        state.held = None
    elif packet.flow is not None:
        state.held = Flow(packet.time, packet.flow)
    return lifted


def _lifted_without_state(state: State, time: datetime) -> float | None:
    if not (state.held and state.time):
        return None
    held_for = min(time, state.held.time + LONGEST_GAP) - state.time
    return state.held.m3h * (held_for / HOUR) if held_for > timedelta(0) else None


def _lifted_in(
    run: running.Running, since: datetime, state: State, later: float | None, recipe: Recipe
) -> float | None:
    """`later` is the flow that was read at the run's end, with the pump still running."""
    assert state.start
    running_time = run.end - max(run.start, since)
    if running_time <= timedelta(0):
        return None if run.is_uncertain else 0.0
    held = state.held
    if not _is_recent(held.time if held else state.start, run.end):
        return None

    if held is None:
        flow = later
    elif held.time - state.start > STARTING_TIME:
        flow = held.m3h
    elif later is None:  # A reading that is far under the nameplate's flow has caught the pump starting.
        flow = held.m3h if held.m3h > (recipe.rated_flow or 0) / 2 else None
    else:
        flow = later if state.is_start_seen or held.m3h < later / 2 else held.m3h
    return None if flow is None else flow * (running_time / HOUR)
