"""When a schedule is due, and whether two contradict each other. All instants are in UTC."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

SHORTEST_GAP = timedelta(minutes=5)
HORIZON = timedelta(days=400)
MOST_COMPARED = 1500
INSTANT = timedelta(microseconds=1)


@dataclass(frozen=True)
class Schedule:
    """A cron line; or a local time, once or at an interval from then on; or neither, for runs by hand."""

    zone: ZoneInfo
    cron: str = ""
    first: datetime | None = None
    every: timedelta | None = None

    def after(self, instant: datetime) -> datetime | None:
        """The next due time. A local time that a clock change repeats or skips is due once."""
        if self.cron:
            times = (time.astimezone(UTC) for time in CronSim(self.cron, instant.astimezone(self.zone)))
            return next((time for time in times if time > instant), None)
        if not self.first:
            return None
        first = self.first.replace(tzinfo=self.zone).astimezone(UTC)
        if first > instant:
            return first
        return first + ((instant - first) // self.every + 1) * self.every if self.every else None

    def times(self, instant: datetime) -> Iterator[datetime]:
        while following := self.after(instant):
            yield (instant := following)

    def shortest_gap(self, instant: datetime) -> timedelta | None:
        if not self.cron:
            return self.every
        # On the wall clock, so that the one short night of a year does not forbid a schedule.
        times = islice(CronSim(self.cron, instant.replace(tzinfo=None)), 600)
        return min((later - earlier for earlier, later in pairwise(times)), default=None)


def cron_problem(line: str) -> str | None:
    if len(line.split()) != 5:
        return "A cron line has five fields: minute, hour, day of the month, month and day of the week."
    try:
        CronSim(line, datetime(2020, 1, 1, tzinfo=UTC))
    except CronSimError as error:
        return f"{error}: this line is malformed, or would never fire."
    return None


@dataclass(frozen=True)
class Plan:
    """What an automation does to a pump."""

    schedule: Schedule
    starts: bool  # or else it stops
    duration: timedelta | None = None

    def stop_from(self, instant: datetime) -> datetime | None:
        """Its first stop at or after an instant."""
        if self.starts and not self.duration:
            return None
        delay = self.duration or timedelta(0)
        due = self.schedule.after(instant - delay - INSTANT)
        return due + delay if due else None


def contradiction(one: Plan, other: Plan, rest: timedelta, now: datetime) -> datetime | None:
    """A time at which one of them stops the pump while the other wants it running, or just before it starts it."""
    return _interruption(one, other, rest, now) or _interruption(other, one, rest, now)


def _interruption(running: Plan, stopping: Plan, rest: timedelta, now: datetime) -> datetime | None:
    length = running.duration or INSTANT
    start = running.schedule.after(now - length) if running.starts else None
    for _ in range(MOST_COMPARED):
        if not start or not (stop := stopping.stop_from(max(min(start - rest + INSTANT, start), now))):
            return None
        if stop < start + length:
            return stop
        if start > now + HORIZON and running.schedule.cron:
            return None
        start = running.schedule.after(max(start, stop - length))  # the first run that this stop could meet
    return None
