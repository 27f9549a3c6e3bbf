"""Within a block, a time is a whole number of microseconds since 1970."""

from datetime import UTC, datetime, timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
END = datetime(9000, 1, 1, tzinfo=UTC)


def to_microseconds(time: datetime) -> int:
    return (time - EPOCH) // timedelta.resolution


def from_microseconds(time: int) -> datetime:
    """A double holds every microsecond until the year 2242."""
    return datetime.fromtimestamp(time / 1e6, UTC)
