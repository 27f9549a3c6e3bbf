"""Says when prepaid credit runs out, while one or more pumps run at hourly prices."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple


class Rate(NamedTuple):
    """One pump is expected to run for this time at this price."""

    start: datetime
    end: datetime
    per_hour: Decimal


def runs_out_at(credit: Decimal, rates: Iterable[Rate]) -> datetime | None:
    """Return the last whole second that the credit pays for, or None if it outlasts the rates. It is above zero."""
    changes: dict[datetime, Decimal] = defaultdict(Decimal)
    for rate in rates:
        changes[rate.start] += rate.per_hour
        changes[rate.end] -= rate.per_hour
    left = credit * 3600  # In these units nothing is divided until the end, so nothing is rounded.
    per_hour = Decimal(0)
    for start, end in pairwise(sorted(changes)):
        per_hour += changes[start]
        cost = per_hour * Decimal(str((end - start).total_seconds()))
        if cost >= left:
            return start + timedelta(seconds=int(left / per_hour))
        left -= cost
    return None
