"""Cuts days into periods with one price list, and says which half hours of each weekday have which price."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from typing import NamedTuple

from apps.finance.costs import Price
from apps.finance.models import TariffBand, TariffVersion, every_weekday
from apps.finance.supplies import Supply
from apps.finance.terms import Agreement, Missing, Terms
from apps.reports.day_totals import HALF_HOURS
from apps.telemetry import periods

MIDNIGHT = len(HALF_HOURS)
Day = list[tuple[int, Price]]  # each price, with the number of half hours after which it ends


class Week(NamedTuple):
    days: list[Day]  # those that differ
    pattern: str  # for each weekday from Monday, a digit: its index in `days`


class PricePeriod(NamedTuple):
    first_day: date
    end_day: date
    week: Week | None  # None if the half hours of the device's days cannot give its prices


class PricePeriods:
    """Most of a project's sites have the same tariff, so this remembers what it has worked out."""

    def __init__(self) -> None:
        self._periods: dict[tuple[object, ...], list[PricePeriod]] = {}
        self._weeks: dict[TariffVersion, Week | None] = {}

    def of(self, supply: Supply) -> list[PricePeriod]:
        span = supply.span
        first, end = periods.local_day(span.start, span.zone), periods.first_whole_day(span.end, span.zone)
        if not supply.terms:
            return [PricePeriod(first, end, _without_price(Missing.SITE if supply.owner_id else Missing.OWNER))]
        if supply.zone != span.zone:
            return [PricePeriod(first, end, None)]
        key = (first, end, *((max(each.start, first), each.tariff_id) for each in supply.terms.contracts))
        if key not in self._periods:
            changes = {day for day in _changes(supply.terms) if first < day < end}
            self._periods[key] = [
                PricePeriod(since, until, self._week(supply.terms.on(since)))
                for since, until in pairwise([first, *sorted(changes), end])
            ]
        return self._periods[key]

    def _week(self, agreement: Agreement | Missing) -> Week | None:
        if isinstance(agreement, Missing):
            return _without_price(agreement)
        if agreement.version not in self._weeks:
            self._weeks[agreement.version] = _week_of(list(agreement.version.bands.all()))
        return self._weeks[agreement.version]


def _changes(terms: Terms) -> set[date]:
    versions = [version for contract in terms.contracts for version in contract.tariff.versions.all()]
    dates = {day for version in versions for day in (version.valid_from, version.valid_until) if day}
    return dates | {contract.start for contract in terms.contracts}


def _without_price(reason: Missing) -> Week:
    return Week([[(MIDNIGHT, reason)]], "0" * len(every_weekday()))


def _week_of(bands: Sequence[TariffBand]) -> Week | None:
    if any(band.start not in HALF_HOURS for band in bands):
        return None
    days: list[Day] = []
    pattern = ""
    for weekday in every_weekday():
        day = _day_of([band for band in bands if weekday in band.weekdays])
        if day not in days:
            days.append(day)
        pattern += str(days.index(day))
    return Week(days, pattern)


def _day_of(bands: Sequence[TariffBand]) -> Day:
    """The day's last band also applies before its first."""
    if not bands:
        return [(MIDNIGHT, Missing.BANDS)]
    ends = [*(bisect_left(HALF_HOURS, band.start) for band in bands), MIDNIGHT]
    return [(end, band) for end, band in zip(ends, [bands[-1], *bands], strict=True) if end]
