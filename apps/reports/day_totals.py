"""Keeps a row for each device and local day, so that a season's report need not read a season's packets."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from itertools import accumulate
from zoneinfo import ZoneInfo

from apps.core import sql
from apps.finance.arithmetic import by_wall_clock
from apps.irrigation.models import DayTotal
from apps.reports import readings
from apps.reports.readings import Amounts
from apps.telemetry import days, periods
from apps.telemetry.shares import Stretch
from apps.telemetry.store import Span

HALF_HOURS = [time(hour, minute) for hour in range(24) for minute in (0, 30)]
COLUMNS = [field.attname for field in DayTotal._meta.concrete_fields]
DELETE = """
    DELETE FROM report_days d USING unnest(%s::varchar[], %s::date[], %s::date[]) k(id, first_day, end_day)
    WHERE d.device_id = k.id AND d.day >= k.first_day AND d.day < k.end_day
"""


def update(spans: Sequence[Span]) -> None:
    """Replace the rows of the days that the spans touch. The caller holds `Lock.IRRIGATIONS`."""
    zones = days.zones_of({device_id for device_id, _, _ in spans})
    dates = [_dates(span, zones[span[0]]) for span in [*spans, *_across_swaps(spans, zones)]]
    whole = [(key, periods.midnight(first, zones[key]), periods.midnight(end, zones[key])) for key, first, end in dates]
    rows: dict[tuple[str, date], DayTotal] = {}
    for span, found in zip(whole, readings.read(whole), strict=True):
        rows |= {(row.device_id, row.day): row for row in summarise(span, zones[span[0]], found)}
    sql.execute(DELETE, sql.columns(dates))
    if rows:
        sql.copy(DayTotal, COLUMNS, ([getattr(row, name) for name in COLUMNS] for row in rows.values()))


def _dates(span: Span, zone: ZoneInfo) -> tuple[str, date, date]:
    device_id, start, end = span
    return device_id, periods.local_day(start, zone), periods.first_whole_day(end, zone)


def _across_swaps(spans: Sequence[Span], zones: Mapping[str, ZoneInfo]) -> Iterator[Span]:
    """A span ends within a day only at a swap. An amount may reach across that, into the time at another pump."""
    edges = [
        (device_id, edge, edge)
        for device_id, start, end in spans
        for edge in (start, end)
        if edge != periods.midnight(periods.local_day(edge, zones[device_id]), zones[device_id])
    ]
    for (device_id, _, _), found in zip(edges, readings.read(edges) if edges else (), strict=True):
        if stretches := [each for own in found for each in own]:
            yield device_id, min(each.start for each in stretches), max(each.end for each in stretches)


def summarise(span: Span, zone: ZoneInfo, found: Amounts) -> Iterator[DayTotal]:
    """Yield a row for each day of the span that has a share of an amount. The span is of whole days."""
    device_id, since, until = span
    for day in periods.days_between(periods.local_day(since, zone), periods.local_day(until, zone)):
        start, end = periods.Period(periods.DAY, day).bounds(zone)
        own = Amounts(*(_with_share(stretches, start, end) for stretches in found))
        if not any(own):
            continue
        yield DayTotal(
            device_id=device_id,
            day=day,
            start_time=max(start, min(each.start for stretches in own for each in stretches)),
            end_time=min(end, max(each.end for stretches in own for each in stretches)),
            estimated_kwh=readings.estimated(own.energy, start, end),
            lagging_kvarh=readings.total(own.lagging, start, end),
            leading_kvarh=readings.total(own.leading, start, end),
            m3=readings.total(own.water, start, end) if own.water else None,
            estimated_m3=readings.estimated(own.water, start, end),
            kwh_until=list(accumulate(_by_half_hour(own.energy, day, zone))),
        )


def _with_share(stretches: Sequence[Stretch], start: datetime, end: datetime) -> list[Stretch]:
    return [each for each in stretches if each.start < end and each.end > start and each.share(start, end)]


def _by_half_hour(stretches: Sequence[Stretch], day: date, zone: ZoneInfo) -> list[float]:
    """A half hour that the clock shows twice gets the energy of both times, as both have its price."""
    bounds, numbers = _half_hours(day, zone)
    kwh = [0.0] * len(HALF_HOURS)
    for stretch in stretches:
        index = max(bisect_right(bounds, stretch.start) - 1, 0)
        while index < len(numbers) and bounds[index] < stretch.end:
            kwh[numbers[index]] += stretch.share(bounds[index], bounds[index + 1])
            index += 1
    return kwh


@lru_cache(maxsize=512)
def _half_hours(day: date, zone: ZoneInfo) -> tuple[list[datetime], list[int]]:
    """Return the bounds of the day's half hours in the order in which they pass, and each one's number on the clock."""
    start = periods.midnight(day, zone)
    parts = list(by_wall_clock(start, periods.midnight(day + timedelta(1), zone), zone, lambda _: HALF_HOURS))
    numbers = [bisect_right(HALF_HOURS, local.time()) - 1 for local, _ in parts]
    return [start, *(end for _, end in parts)], numbers
