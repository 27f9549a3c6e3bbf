"""Cuts time by the wall clock, and rounds parts so that they still add up."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal, localcontext
from typing import TypeVar
from zoneinfo import ZoneInfo

K = TypeVar("K")
CENT = Decimal("0.01")
WATT_HOUR = Decimal("0.001")
WIDE = Context(prec=400, rounding=ROUND_HALF_UP)  # wide enough for any reading, however large


def by_wall_clock(
    start: datetime, end: datetime, zone: ZoneInfo, cuts_on: Callable[[date], Sequence[time]]
) -> Iterator[tuple[datetime, datetime]]:
    """Cut a range at midnight, at each day's `cuts_on` and where clocks change. Yield local starts, with ends."""
    moment = start.astimezone(UTC)
    while moment < end:
        local = moment.astimezone(zone).replace(tzinfo=None)
        cuts = [datetime.combine(local.date(), cut) for cut in cuts_on(local.date()) if cut > local.time()]
        following = min(cuts, default=datetime.combine(local.date() + timedelta(1), time()))
        moment = _until_clocks_change(moment, min(moment + (following - local), end.astimezone(UTC)), zone)
        yield local, moment


def _until_clocks_change(start: datetime, end: datetime, zone: ZoneInfo) -> datetime:
    offset = start.astimezone(zone).utcoffset()
    if end.astimezone(zone).utcoffset() == offset:
        return end
    while end - start > timedelta.resolution:
        middle = start + (end - start) // 2
        if middle.astimezone(zone).utcoffset() == offset:
            start = middle
        else:
            end = middle
    return end


def rounded(value: Decimal, unit: Decimal) -> Decimal:
    return WIDE.quantize(value, unit)


def round_together(parts: Mapping[K, Decimal], unit: Decimal) -> dict[K, Decimal]:
    """Round the parts so that they add up to their rounded sum. Those with the largest remainders are rounded up."""
    with localcontext(WIDE):
        result = {key: part.quantize(unit, ROUND_FLOOR) for key, part in parts.items()}
        lacking = rounded(sum(parts.values(), Decimal(0)), unit) - sum(result.values())
        for key in sorted(parts, key=lambda key: result[key] - parts[key])[: int(lacking / unit)]:
            result[key] += unit
    return result
