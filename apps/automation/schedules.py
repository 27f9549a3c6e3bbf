"""When a schedule is due, and whether two contradict each other. All instants are in UTC."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim

SHORTEST_GAP = timedelta(minutes=5)
HORIZON = timedelta(days=400)
MAX_COMPARED_RUNS = 1500
INSTANT = timedelta(microseconds=1)


@dataclass(frozen=True)
class Schedule:
    """A cron line; or a local time, once or at an interval from then on; or neither, for manual runs."""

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
            yield following
            instant = following

    def shortest_gap(self, instant: datetime) -> timedelta | None:
        if not self.cron:
            return self.every
        # Gaps are measured in wall-clock time, so that the change to summer time does not forbid a schedule.
        times = islice(CronSim(self.cron, instant.replace(tzinfo=None)), 600)
        return min((later - earlier for earlier, later in pairwise(times)), default=None)


@dataclass(frozen=True)
class PumpSchedule:
    """A schedule that starts or stops a pump."""

    schedule: Schedule
    is_start: bool
    duration: timedelta | None = None
    for_user: int | None = None

    def first_stop_from(self, instant: datetime) -> datetime | None:
        if self.is_start and not self.duration:
            return None
        delay = self.duration or timedelta(0)
        due = self.schedule.after(instant - delay - INSTANT)
        return due + delay if due else None


def find_conflict(one: PumpSchedule, other: PumpSchedule, rest: timedelta, now: datetime) -> datetime | None:
    """Return a time at which one stops the pump during the other's run, or within the rest time before that."""
    return _find_interruption(one, other, rest, now) or _find_interruption(other, one, rest, now)


def find_overlap(one: PumpSchedule, other: PumpSchedule, now: datetime) -> datetime | None:
    """Return a time at which one starts the pump for someone during the other's run for someone else."""
    if not (one.is_start and other.is_start) or one.for_user == other.for_user:
        return None
    for running, starting in ((one, other), (other, one)):
        takeovers = PumpSchedule(starting.schedule, is_start=False)  # Each of its starts ends the other's turn.
        if time := _find_interruption(running, takeovers, timedelta(0), now):
            return time
    return None


def _find_interruption(
    running: PumpSchedule, stopping: PumpSchedule, rest: timedelta, now: datetime
) -> datetime | None:
    length = running.duration or INSTANT
    start = running.schedule.after(now - length) if running.is_start else None
    for _ in range(MAX_COMPARED_RUNS):
        if not start or not (stop := stopping.first_stop_from(max(min(start - rest + INSTANT, start), now))):
            return None
        if stop < start + length:
            return stop
        if start > now + HORIZON and running.schedule.cron:
            return None
        start = running.schedule.after(max(start, stop - length))  # the first run that this stop could meet
    return None
