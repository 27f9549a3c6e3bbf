"""Says who started an irrigation, whom it was for and why it ended, from the commands that were sent around it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from apps.accounts.models import SYSTEM_ID
from apps.commands.models import BY_PERSON, START, STOP, Source
from apps.core import sql
from apps.irrigation import episodes
from apps.irrigation.lineage import Range
from apps.irrigation.models import Assignment, EndReason, Irrigation
from apps.telemetry import packets

CLOCK_ERROR = timedelta(minutes=2)  # A packet may be dated this long before the command that caused it.
LONGEST_DELAY = timedelta(minutes=15)  # from a start to the first packet that shows it, if the prompt one was lost
LAG_CHECKED = timedelta(hours=1)  # after a command
SENT = """
    SELECT k.n, k.id, k.since, k.until, c.*
    FROM unnest(%s::int4[], %s::varchar[], %s::timestamptz[], %s::timestamptz[]) k(n, id, since, until), LATERAL (
        SELECT make_interval(secs => clock_lag_sec), sent_time, id, command_id, source, author_id, for_user_id, field,
            trace_id
        FROM commands
        WHERE device_id = k.id AND command_id IN ('start', 'stop') AND sends > 0 AND status <> 'nacked'
        AND sent_time >= k.since - interval '5 minutes' AND sent_time <= k.until + interval '1 day' OFFSET 0
    ) c
"""
SALES = """
    SELECT k.n, o.end_time
    FROM unnest(%s::int4[], %s::varchar[], %s::timestamptz[], %s::timestamptz[]) k(n, id, since, until)
    JOIN ownerships o ON o.device_id = k.id AND o.end_time > k.since AND o.end_time < k.until
"""


class Sent(NamedTuple):
    """A start or stop that may have reached its device."""

    time: datetime  # by the device's clock
    id: int
    name: str
    source: str
    author_id: int
    for_user_id: int | None
    field: str
    trace_id: object


class Turn(NamedTuple):
    """From this time until the next turn, an irrigation is for this person and field."""

    start: datetime
    user_id: int | None
    field: str


def commands_around(ranges: Sequence[Range]) -> list[list[Sent]]:
    found: list[list[Sent]] = [[] for _ in ranges]
    keys = [
        (number, *span)
        for number, each in enumerate(ranges)
        for span in each.lineage.within(each.start - LONGEST_DELAY, each.end + CLOCK_ERROR)
    ]
    rows = sql.fetch(SENT, sql.columns(keys)) if keys else []
    lags = _clock_lags([(row[1], row[5], row[4]) for row in rows])
    for (number, _, since, until, _, time, *columns), lag in zip(rows, lags, strict=True):
        if since <= time - lag <= until:
            found[number].append(Sent(time - lag, *columns))
    return [sorted(own) for own in found]


def _clock_lags(sent: list[tuple[str, datetime, timedelta]]) -> list[timedelta]:
    """Return how far each device's clock was behind at a time, given how far it seemed to be.

    A few equally late packets pass for a slow clock. But no clock is further behind than a packet of that time shows.
    """
    spans = {
        index: (device_id, time - lag, time + LAG_CHECKED + timedelta.resolution)
        for index, (device_id, time, lag) in enumerate(sent)
        if lag > timedelta(0)
    }
    lags = [lag for _, _, lag in sent]
    for index, stamps in zip(spans, packets.stamps(list(spans.values())), strict=True):
        shown = (stamp.create_time - stamp.device_time for stamp in stamps if not stamp.clock_flagged)
        lags[index] = min([lags[index], *shown])
    return lags


def sales_within(ranges: Sequence[Range]) -> list[list[datetime]]:
    """Return the times at which each pump's device left its owner."""
    found: list[list[datetime]] = [[] for _ in ranges]
    keys = [(number, *span) for number, each in enumerate(ranges) for span in each.lineage.within(each.start, each.end)]
    for number, time in sql.fetch(SALES, sql.columns(keys)) if keys else ():
        found[number].append(time)
    return found


def start_command(irrigation: Irrigation, commands: Sequence[Sent], previous: Irrigation | None) -> Sent | None:
    """Return the start that began the irrigation, or None if it was started at the control panel."""
    earliest = irrigation.start_time - LONGEST_DELAY
    if previous:  # A start that the pump was seen running after has been used.
        earliest = max(earliest, previous.last_seen + timedelta(seconds=1))
    before = [each for each in commands if earliest <= each.time <= irrigation.start_time]
    if before and before[-1].name == START:
        return before[-1]
    latest = min(irrigation.start_time + CLOCK_ERROR, irrigation.end_time)
    return next((each for each in commands if each.name == START and irrigation.start_time < each.time <= latest), None)


def end_reason(irrigation: Irrigation, commands: Sequence[Sent]) -> EndReason:
    if irrigation.is_open:
        return EndReason.LOST_CONTACT
    if irrigation.ending in (episodes.RELAY, episodes.POWER_CUT):  # A stop cannot cause these, but may follow them.
        return EndReason(irrigation.ending)
    earliest = max(irrigation.start_time, irrigation.last_seen - CLOCK_ERROR)
    sent = [each for each in commands if earliest <= each.time <= irrigation.end_time + CLOCK_ERROR]
    if stop := next((each for each in sent if each.name == STOP), None):
        return _reason_of(stop, [each for each in commands if each.time >= irrigation.start_time - LONGEST_DELAY])
    return EndReason.POWER_CUT if irrigation.ending == episodes.LOST_PHASE else EndReason(irrigation.ending)


def _reason_of(stop: Sent, commands: Sequence[Sent]) -> EndReason:
    """A stop's repeats, and the planned end of a timed start, share the trace of the command that they follow from."""
    first = next(each for each in commands if each.trace_id == stop.trace_id)
    if first.name == START:
        return EndReason.PLANNED
    if first.source == Source.RULE:
        return EndReason.PROTECTION
    return EndReason.ASKED if first.source in BY_PERSON and first.author_id != SYSTEM_ID else EndReason.PLANNED


def turns(
    irrigation: Irrigation,
    start: Sent | None,
    commands: Sequence[Sent],
    assignments: Sequence[Assignment],
    sales: Sequence[datetime],
) -> list[Turn]:
    """A start for someone begins their turn, also if the pump is running already. A manager's word comes first.

    A sale ends a turn. So does any start after a stop, even if no packet showed the pump off between the two.
    """
    begin, end = irrigation.start_time, irrigation.end_time
    assigned = [each for each in assignments if overlaps(each, irrigation)]
    found = [Turn(max(each.start_time, begin), each.user_id, each.field) for each in assigned]
    for time in sales:
        if begin < time < end and not any(each.start_time <= time < each.end_time for each in assigned):
            found.append(Turn(time, None, ""))
    restarts = {after for before, after in pairwise(commands) if before.name == STOP and before.time > begin}
    for command in commands:
        time = begin if command == start else command.time
        is_turn = command.name == START and (command.for_user_id or command.field or command in restarts)
        reach = LONGEST_DELAY if command == start else timedelta(0)
        is_overruled = any(each.start_time - reach <= time <= each.end_time for each in assigned)
        if is_turn and not is_overruled and (command == start or begin < time < end):
            found.append(Turn(time, command.for_user_id, command.field))
    found.sort(key=lambda turn: turn.start)
    if assigned and found[0].start >= assigned[0].start_time:  # Late packets may have shown an earlier start.
        found[0] = found[0]._replace(start=begin)
    if not found or found[0].start != begin:
        found.insert(0, Turn(begin, None, ""))
    return [found[0], *(turn for before, turn in pairwise(found) if not _continues(before, turn))]


def _continues(before: Turn, turn: Turn) -> bool:
    """Turns for nobody stay apart, because prepaid credit counts the unassigned time from a turn's start."""
    return turn.user_id is not None and (turn.user_id, turn.field) == (before.user_id, before.field)


def overlaps(assignment: Assignment, irrigation: Irrigation) -> bool:
    """An irrigation that only one packet showed has no length, and neither has its assignment."""
    if assignment.start_time == assignment.end_time or irrigation.start_time == irrigation.end_time:
        return assignment.start_time <= irrigation.end_time and irrigation.start_time <= assignment.end_time
    return assignment.start_time < irrigation.end_time and irrigation.start_time < assignment.end_time
