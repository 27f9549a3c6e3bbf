"""What energy has cost. Money is decimal, each line is rounded once, and every total is the sum of its lines."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal, localcontext
from functools import cache
from typing import Any

from django.db.models import Sum

from apps.devices.models import Site
from apps.finance import unpriced
from apps.finance.arithmetic import CENT, TICK, WATT_HOUR, WIDE, by_wall_clock, round_together, rounded
from apps.finance.models import TariffBand, TariffTax, TariffVersion
from apps.finance.supplies import Supply, by_owner, clip, of_site
from apps.finance.terms import Missing
from apps.telemetry import amounts, periods, shares, store
from apps.telemetry.amounts import Stretch
from apps.telemetry.history import Span

Price = TariffBand | Missing
MOST_PACKETS = 10_000_000


def _sums() -> Any:
    return defaultdict(Decimal)


@dataclass
class Bill:
    """Rounded lines, so that bills can be added without losing a cent."""

    kwh: dict[Price, Decimal] = field(default_factory=_sums)
    costs: dict[TariffBand, Decimal] = field(default_factory=_sums)
    tax_bases: dict[TariffTax, Decimal] = field(default_factory=_sums)
    taxes: dict[TariffTax, Decimal] = field(default_factory=_sums)
    estimated_kwh: Decimal = Decimal("0.000")
    marked: set[tuple[str, datetime]] = field(default_factory=set)

    def add(self, other: "Bill") -> None:
        for name in ("kwh", "costs", "tax_bases", "taxes"):
            for key, value in getattr(other, name).items():
                getattr(self, name)[key] += value
        self.estimated_kwh += other.estimated_kwh
        self.marked |= other.marked


def energy(supplies: Sequence[Supply], start: datetime | None, end: datetime | None) -> dict[str, Any]:
    """The whole, and each owner's part of it."""
    whole, owners = Bill(), []
    with localcontext(WIDE):
        for owner_id, own in by_owner(clip(supplies, start, end)).items():
            bill = _bill(own)
            whole.add(bill)
            if bill.kwh or bill.marked:
                owners.append({"owner": owner_id} | _describe(bill))
        reasons = [reason for reason in Missing if reason in whole.kwh]
        notices = [unpriced.notice(reason, whole.kwh[reason]) for reason in reasons]
        return _describe(whole) | {"owners": owners, "notices": notices}


def _bill(supplies: Sequence[Supply]) -> Bill:
    bill, used, estimated = Bill(), _sums(), Decimal(0)
    for supply in supplies:
        span = supply.span
        readings = amounts.readings_of(span.device_id, "AE_DELTA", span.start, span.end)
        (catch_ups,) = amounts.load_catch_ups("AE_DELTA", [(span.device_id, span.start, span.end)])
        stretches = [each for each in shares.spread(readings, catch_ups) if each.overlaps(span.start, span.end)]
        for price, kwh, is_estimated in _shares(supply, stretches):
            used[price] += kwh
            estimated += kwh if is_estimated else 0
        bill.marked |= {(span.device_id, moment) for moment in _marked_times(span, readings)}
    bill.estimated_kwh = rounded(estimated, WATT_HOUR)

    subtotals: dict[TariffVersion, Decimal] = _sums()
    for price, kwh in round_together(used, WATT_HOUR).items():
        if kwh:
            bill.kwh[price] = kwh
        if kwh and isinstance(price, TariffBand):
            bill.costs[price] = rounded(kwh * price.price, CENT)
            subtotals[price.version] += bill.costs[price]
    for version, subtotal in subtotals.items():
        with_simple_taxes = subtotal
        for tax in version.taxes.all():  # the compound ones come last
            bill.tax_bases[tax] = with_simple_taxes if tax.is_compound else subtotal
            bill.taxes[tax] = rounded(bill.tax_bases[tax] * tax.percent / 100, CENT)
            with_simple_taxes += 0 if tax.is_compound else bill.taxes[tax]
    return bill


def amount(span: Span, variable: str) -> Decimal:
    """The span's share of an amount."""
    stretches = amounts.stretches(span.device_id, variable, span.start, span.end)
    return _decimal(math.fsum(stretch.share(span.start, span.end) for stretch in stretches))


def _decimal(value: float) -> Decimal:
    return Decimal(repr(value))  # 0.1 and not the binary fraction that stands for it


def _shares(supply: Supply, stretches: Sequence[Stretch]) -> Iterator[tuple[Price, Decimal, bool]]:
    """Each part of each stretch that has one price, with its energy and whether that is an estimate."""
    if not stretches:
        return
    start = max(supply.span.start, min(stretch.start for stretch in stretches))
    end = min(supply.span.end, stretches[-1].end)
    ends, prices = zip(*_prices(supply, start, end), strict=True)
    bounds = [start, *ends]
    for stretch in stretches:
        index = bisect_right(ends, stretch.start)
        while stretch.value and index < len(prices) and bounds[index] < stretch.end:
            yield prices[index], _decimal(stretch.share(bounds[index], ends[index])), stretch.is_estimated
            index += 1


def _marked_times(span: Span, readings: Sequence[shares.Reading]) -> Iterator[datetime]:
    """The marked packets that speak of some of the span's time, also from just outside it."""
    times = [span.start, span.end, *(reading.time for reading in readings)]
    marks = store.series(span.device_id, "AE_PARTIAL", min(times), max(times) + TICK, MOST_PACKETS)
    spoken_of = shares.times_spoken_of(readings) if marks else {}
    for moment, value in marks:
        stretch = spoken_of.get(moment) or Stretch(moment - TICK, moment, 0.0)
        if value and stretch.overlaps(span.start, span.end):
            yield moment


def _prices(supply: Supply, start: datetime, end: datetime) -> Iterator[tuple[datetime, Price]]:
    """Until when each price holds, one after the other."""
    if not supply.terms:
        yield end, Missing.SITE if supply.owner_id else Missing.OWNER
        return
    bands_on = cache(supply.terms.bands)

    def starts_on(day: date) -> list[time]:
        bands = bands_on(day)
        return [] if isinstance(bands, Missing) else [band.start for band in bands]

    for local, until in by_wall_clock(start, end, supply.zone, starts_on):
        bands = bands_on(local.date())
        if isinstance(bands, Missing):
            yield until, bands
        else:  # the day's last band also holds before its first
            yield until, ([band for band in bands if band.start <= local.time()] or bands)[-1]


def missing_prices(supplies: Sequence[Supply], start: datetime, end: datetime) -> list[Missing]:
    """Why energy of this range would have no price."""
    prices = {
        price for each in clip(supplies, start, end) for _, price in _prices(each, each.span.start, each.span.end)
    }
    return [reason for reason in Missing if reason in prices]


def _describe(bill: Bill) -> dict[str, Any]:
    bands = [
        {"band": band.name, "price": band.price, "kwh": bill.kwh[band], "cost": bill.costs[band]} | _of(band.version)
        for band in sorted(bill.costs, key=lambda band: (band.version.valid_from, band.start, band.pk))
    ]
    taxes = [
        {"tax": tax.name, "percent": tax.percent, "base": bill.tax_bases[tax], "cost": bill.taxes[tax]}
        | _of(tax.version)
        for tax in sorted(bill.taxes, key=lambda tax: (tax.version.valid_from, tax.is_compound, tax.pk))
    ]
    none = Decimal("0.000")
    return {
        "kwh": sum(bill.kwh.values(), none),
        "unpriced_kwh": sum((kwh for price, kwh in bill.kwh.items() if isinstance(price, Missing)), none),
        "estimated_kwh": bill.estimated_kwh,
        "marked_packets": len(bill.marked),
        "bands": bands,
        "taxes": taxes,
        "totals": totals((line["currency"], line["cost"]) for line in [*bands, *taxes]),
    }


def _of(version: TariffVersion) -> dict[str, Any]:
    return {"tariff": version.tariff.name, "valid_from": version.valid_from, "currency": version.tariff.currency}


def totals(lines: Iterable[tuple[str, Decimal]]) -> list[dict[str, Any]]:
    sums = _sums()
    for currency, cost in lines:
        sums[currency] += cost
    return [{"currency": currency, "amount": amount} for currency, amount in sorted(sums.items())]


def season(site: Site, start: date, end: date) -> dict[str, Any]:
    """Income, expenses and energy from one local date up to another."""
    supplies = [
        each
        for supply in of_site(site)
        for each in clip([supply], periods.midnight(start, supply.zone), periods.midnight(end, supply.zone))
    ]
    power = energy(supplies, None, None)
    entries = site.entries.filter(date__gte=start, date__lt=end).values("currency", "kind", "category")
    categories = list(entries.annotate(amount=Sum("amount")).order_by("currency", "kind", "category"))
    books: dict[str, dict[str, Decimal]] = defaultdict(
        lambda: dict.fromkeys(("income", "expense", "energy"), Decimal(0))
    )
    for line in [*categories, *(total | {"kind": "energy"} for total in power["totals"])]:
        books[line["currency"]][line["kind"]] += line["amount"]
    balances = [
        {"currency": currency, **book, "balance": book["income"] - book["expense"] - book["energy"]}
        for currency, book in sorted(books.items())
    ]
    return {"energy": power, "categories": categories, "balances": balances}
