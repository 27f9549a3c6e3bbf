"""Within a block, a time is a whole number of microseconds since 1970."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import repeat
from operator import truediv

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
END = datetime(9000, 1, 1, tzinfo=UTC)


def to_microseconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta.resolution


def from_microseconds(time: int) -> datetime:
    """A double holds every microsecond until the year 2242."""
    return datetime.fromtimestamp(time / 1e6, UTC)


def all_from_microseconds(times: Iterable[int]) -> Iterator[datetime]:
    """The same for a year's readings, without a call in Python for each."""
    return map(datetime.fromtimestamp, map(truediv, times, repeat(1e6)), repeat(UTC))
