"""Days, weeks and months of a device's local calendar. Each excludes its end."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache

from apps.core.envelope import Fault

DAY, WEEK, MONTH = LENGTHS = ("1d", "1w", "1m")


def first_day(length: str, day: date) -> date:
    """Return the start of the period that `day` lies in."""
    return {DAY: day, WEEK: day - timedelta(day.weekday()), MONTH: day.replace(day=1)}[length]


def days_between(first: date, end: date) -> list[date]:
    return [first + timedelta(offset) for offset in range((end - first).days)]


@dataclass(frozen=True)
class Period:
    length: str
    start: date

    def __post_init__(self) -> None:
        if self.start != (aligned := first_day(self.length, self.start)):
            message = f"No {self.length} period starts on {self.start}; the one that contains it starts on {aligned}."
            raise Fault("WINDOW_GRID_MISALIGNED", message)

    @classmethod
    def around(cls, length: str, day: date) -> "Period":
        return cls(length, first_day(length, day))

    @property
    def end(self) -> date:
        return first_day(self.length, self.start + timedelta({DAY: 1, WEEK: 7, MONTH: 31}[self.length]))

    @property
    def days(self) -> list[date]:
        return days_between(self.start, self.end)

    def bounds(self, zone: tzinfo) -> tuple[datetime, datetime]:
        return midnight(self.start, zone), midnight(self.end, zone)


@lru_cache(maxsize=4096)
def midnight(day: date, zone: tzinfo) -> datetime:
    """Return the day's first instant, in UTC. Where clocks skip 00:00, that is the instant at which they jump."""
    return datetime.combine(day, time(), zone).astimezone(UTC)


def local_day(instant: datetime, zone: tzinfo) -> date:
    return instant.astimezone(zone).date()


def first_whole_day(since: datetime, zone: tzinfo) -> date:
    day = local_day(since, zone)
    return day if midnight(day, zone) >= since else day + timedelta(1)
