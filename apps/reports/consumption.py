"""Adds up pumps' energy by its price, and their reactive energy: from whole days, and from readings for the rest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext

from apps.core import sql
from apps.finance import supplies
from apps.finance.costs import Consumption
from apps.finance.supplies import Supply
from apps.reports import readings
from apps.reports.price_periods import PricePeriods
from apps.reports.pumps import Pump
from apps.telemetry import periods

MAX_TIME_READ = timedelta(days=20_000)  # of all pumps together
TIME_PER_READ = timedelta(days=100)  # This bounds the memory.
WHOLE_DAYS = """
    SELECT k.n, d.* FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[], %s::date[], %s::date[], %s::text[])
    WITH ORDINALITY k(id, since, until, first_day, end_day, pattern, n), LATERAL (
        SELECT substr(k.pattern, date_part('isodow', day)::int, 1) COLLATE "C", min(start_time), max(end_time),
            sum(estimated_kwh), sum(lagging_kvarh), sum(leading_kvarh) {energies}
        FROM report_days WHERE device_id = k.id AND day >= k.first_day AND day < k.end_day
        AND start_time >= k.since AND end_time <= k.until GROUP BY 1
    ) d
"""
PARTIAL_DAYS = """
    SELECT k.n, d.* FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[], %s::date[], %s::date[])
    WITH ORDINALITY k(id, since, until, first_day, last_day, n), LATERAL (
        SELECT start_time, end_time FROM report_days WHERE device_id = k.id AND day = ANY(ARRAY[first_day, last_day])
        AND start_time < k.until AND end_time > k.since AND (start_time < k.since OR end_time > k.until) OFFSET 0
    ) d
"""


@dataclass
class Used:
    """What one pump has used. Each of its owners has a bill of their own."""

    energy: dict[int | None, Consumption] = field(default_factory=lambda: defaultdict(Consumption))
    lagging_kvarh: float = 0
    leading_kvarh: float = 0

    def add(self, lagging_kvarh: float, leading_kvarh: float) -> None:
        self.lagging_kvarh += lagging_kvarh
        self.leading_kvarh += leading_kvarh


class Part(NamedTuple):
    """Some of a pump's time, and the sums to which it counts."""

    supply: Supply
    used: Used


def of(pumps: Sequence[Pump]) -> list[Used]:
    found = [Used() for _ in pumps]
    if parts := [Part(supply, used) for pump, used in zip(pumps, found, strict=True) for supply in pump.supplies]:
        _add_readings([*_add_whole_days(parts), *_partial_days(parts)])
    return found


def check_time_to_read(time: timedelta) -> None:
    if time > MAX_TIME_READ:
        message = gettext("This needs the readings of over {} days, of all pumps together. Choose a shorter period.")
        raise ValidationError(message.format(MAX_TIME_READ.days), code="too_many")


def _add_whole_days(parts: Sequence[Part]) -> list[Part]:
    """Return the time that this leaves out, because its prices do not go by the half hour."""
    price_periods = PricePeriods()
    pieces = [(part, period) for part in parts for period in price_periods.of(part.supply)]
    ends = sorted({end for _, period in pieces if period.week for day in period.week.days for end, _ in day})
    query = WHOLE_DAYS.format(energies="".join(f", sum(kwh_until[{end}])" for end in ends))
    keys = [(*part.supply.span.stored, first, end, week.pattern if week else "") for part, (first, end, week) in pieces]
    left_out = []
    for number, weekdays, start, end, estimated_kwh, *sums in sql.fetch(query, sql.columns(keys)):
        (supply, used), period = pieces[number - 1]
        if not period.week:
            left_out += [Part(each, used) for each in supplies.clip([supply], start, end)]
            continue
        used.add(*sums[:2])
        energy = used.energy[supply.owner_id]
        energy.estimated_kwh += Decimal(repr(estimated_kwh))
        kwh_until = dict(zip(ends, sums[2:], strict=True))
        before = 0.0
        for half_hours, price in period.week.days[int(weekdays)]:
            energy.kwh[price] += Decimal(repr(kwh_until[half_hours] - before))
            before = kwh_until[half_hours]
    return left_out


def _partial_days(parts: Sequence[Part]) -> Iterator[Part]:
    """Yield the parts of the days in which a period begins or ends, or a device changes its owner or its site."""
    spans = [part.supply.span for part in parts]
    keys = [(*span.stored, *(periods.local_day(time, span.zone) for time in (span.start, span.end))) for span in spans]
    for number, start, end in sql.fetch(PARTIAL_DAYS, sql.columns(keys)):
        supply, used = parts[number - 1]
        yield from (Part(each, used) for each in supplies.clip([supply], start, end))


def _add_readings(parts: Sequence[Part]) -> None:
    check_time_to_read(sum((_length(part) for part in parts), timedelta(0)))
    for some in _portions(parts):
        for (supply, used), found in zip(some, readings.read([part.supply.span.stored for part in some]), strict=True):
            start, end = supply.span.start, supply.span.end
            used.energy[supply.owner_id].add(supply, found.energy)
            used.add(readings.total(found.lagging, start, end), readings.total(found.leading, start, end))


def _length(part: Part) -> timedelta:
    return part.supply.span.end - part.supply.span.start


def _portions(parts: Sequence[Part]) -> Iterator[list[Part]]:
    portion: list[Part] = []
    length = timedelta(0)
    for part in parts:
        portion.append(part)
        length += _length(part)
        if length >= TIME_PER_READ:
            yield portion
            portion, length = [], timedelta(0)
    if portion:
        yield portion
