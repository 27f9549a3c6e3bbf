"""Works out what energy has cost. Each line is rounded once, and every total is the sum of its lines."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal, localcontext
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import TypedDict

from django.db.models import Sum

from apps.devices.models import Site
from apps.finance import unpriced
from apps.finance.arithmetic import CENT, WATT_HOUR, WIDE, by_wall_clock, round_together, rounded
from apps.finance.models import TariffBand, TariffTax, TariffVersion
from apps.finance.supplies import Supply, by_owner, clip, of_site
from apps.finance.terms import Missing
from apps.telemetry import amounts, periods, shares, variable_reads
from apps.telemetry.history import Span
from apps.telemetry.notices import Notice
from apps.telemetry.shares import Stretch

Price = TariffBand | Missing
MAX_PACKETS = 10_000_000
NO_ENERGY = Decimal("0.000")
NO_MONEY = Decimal("0.00")
MILLIWATT_HOUR = Decimal("0.000001")


class Money(TypedDict):
    currency: str
    amount: Decimal


class Cost(TypedDict):
    kwh: Decimal
    unpriced_kwh: Decimal
    estimated_kwh: Decimal
    marked_packets: int
    bands: list[dict[str, object]]
    taxes: list[dict[str, object]]
    totals: list[Money]


class OwnerCost(Cost):
    owner: int | None


class TotalCost(Cost):
    owners: list[OwnerCost]
    notices: list[Notice]


class Season(TypedDict):
    energy: TotalCost
    categories: Sequence[Mapping[str, object]]
    balances: list[dict[str, object]]


@dataclass
class Consumption:
    """Energy by its price, before any rounding."""

    kwh: dict[Price, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    estimated_kwh: Decimal = NO_ENERGY

    def add(self, supply: Supply, stretches: Sequence[Stretch]) -> None:
        inside = [each for each in stretches if each.overlaps(supply.span.start, supply.span.end)]
        for (price, is_estimated), parts in groupby(_split_by_price(supply, inside), key=itemgetter(0, 2)):
            kwh = sum(part for _, part, _ in parts)  # A price is too slow to hash for each reading.
            self.kwh[price] += kwh
            if is_estimated:
                self.estimated_kwh += kwh


@dataclass
class Bill:
    """Its lines are rounded already, so that bills can be added without losing a cent."""

    kwh: dict[Price, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    costs: dict[TariffBand | TariffTax, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    tax_bases: dict[TariffTax, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    estimated_kwh: Decimal = NO_ENERGY
    partial_packets: set[tuple[str, datetime]] = field(default_factory=set)

    def add(self, other: "Bill") -> None:
        for name in ("kwh", "costs", "tax_bases"):
            for key, value in getattr(other, name).items():
                getattr(self, name)[key] += value
        self.estimated_kwh += other.estimated_kwh
        self.partial_packets |= other.partial_packets


def energy(supplies: Sequence[Supply], start: datetime | None, end: datetime | None) -> TotalCost:
    """Price the energy of a range, as a whole and for each owner."""
    whole = Bill()
    owners: list[OwnerCost] = []
    with localcontext(WIDE):
        for owner_id, own in by_owner(clip(supplies, start, end)).items():
            bill = _bill(own)
            whole.add(bill)
            if bill.kwh or bill.partial_packets:
                owners.append({"owner": owner_id, **_describe(bill)})
        notices = [unpriced.notice(reason, whole.kwh[reason]) for reason in Missing if reason in whole.kwh]
        return {**_describe(whole), "owners": owners, "notices": notices}


def of_stretches(parts: Iterable[tuple[Supply, Sequence[Stretch]]]) -> Cost:
    """Price energy that the caller has found already, such as an irrigation's."""
    with localcontext(WIDE):
        return _describe(_price(parts))


def _bill(supplies: Sequence[Supply]) -> Bill:
    parts = []
    partial_packets = set()
    for supply in supplies:
        span = supply.span
        (readings,) = amounts.readings_around("AE_DELTA", [span.stored], amounts.load_extents([span.device_id]))
        (catch_ups,) = amounts.load_catch_ups("AE_DELTA", [span.stored])
        parts.append((supply, shares.spread(readings, catch_ups)))
        partial_packets |= {(span.device_id, moment) for moment in _partial_times(span, readings)}
    return replace(_price(parts), partial_packets=partial_packets)


def _price(parts: Iterable[tuple[Supply, Sequence[Stretch]]]) -> Bill:
    used = Consumption()
    for supply, stretches in parts:
        used.add(supply, stretches)
    return bill_for(used)


def bill_for(used: Consumption) -> Bill:
    """The result depends neither on the order in which the energy was added up, nor on the last bits of a float."""
    bill = Bill(estimated_kwh=rounded(rounded(used.estimated_kwh, MILLIWATT_HOUR), WATT_HOUR))
    exact = {price: rounded(used.kwh[price], MILLIWATT_HOUR) for price in sorted(used.kwh, key=_order_of_price)}
    subtotals: dict[TariffVersion, Decimal] = defaultdict(Decimal)
    for price, kwh in round_together(exact, WATT_HOUR).items():
        if kwh:
            bill.kwh[price] = kwh
        if kwh and isinstance(price, TariffBand):
            bill.costs[price] = rounded(kwh * price.price, CENT)
            subtotals[price.version] += bill.costs[price]
    for version, subtotal in subtotals.items():
        with_simple_taxes = subtotal
        for tax in version.taxes.all():  # The compound ones come last.
            bill.tax_bases[tax] = with_simple_taxes if tax.is_compound else subtotal
            bill.costs[tax] = rounded(bill.tax_bases[tax] * tax.percent / 100, CENT)
            if not tax.is_compound:
                with_simple_taxes += bill.costs[tax]
    return bill


def _order_of_price(price: Price) -> tuple[int, str]:
    return (0, price.value) if isinstance(price, Missing) else (price.pk, "")


def amount(span: Span, variable: str) -> Decimal:
    return _decimal(amounts.total_within(variable, span.stored))


def _decimal(value: float) -> Decimal:
    return Decimal(repr(value))  # This gives 0.1, and not the nearest binary fraction.


def _split_by_price(supply: Supply, stretches: Sequence[Stretch]) -> Iterator[tuple[Price, Decimal, bool]]:
    """Yield each part of a stretch that has one price, with its energy and whether that is an estimate."""
    if not stretches:
        return
    start = max(supply.span.start, min(stretch.start for stretch in stretches))
    end = min(supply.span.end, max(stretch.end for stretch in stretches))
    ends, prices = zip(*_prices(supply, start, end), strict=True)
    bounds = [start, *ends]
    for stretch in stretches:
        index = bisect_right(ends, stretch.start)
        while stretch.value and index < len(prices) and bounds[index] < stretch.end:
            yield prices[index], _decimal(stretch.share(bounds[index], ends[index])), stretch.is_estimated
            index += 1


def _partial_times(span: Span, readings: Sequence[shares.Reading]) -> Iterator[datetime]:
    """Yield the packets with `AE_PARTIAL` whose interval overlaps the span, even if they lie just outside it."""
    times = [span.start, span.end, *(reading.time for reading in readings)]
    if flags := variable_reads.series(
        span.device_id, "AE_PARTIAL", min(times), max(times) + timedelta.resolution, MAX_PACKETS
    ):
        # A reading that booked nothing has no stretch, so each is given one amount of zero.
        stretches = shares.spread([shares.Reading(each.time, [0.0], each.until) for each in readings])
        intervals = {reading.time: stretch for reading, stretch in zip(readings, stretches, strict=True)}
        for moment, value in flags:
            if value and intervals.get(moment, Stretch(moment - timedelta.resolution, moment, 0.0)).overlaps(
                span.start, span.end
            ):
                yield moment


def _prices(supply: Supply, start: datetime, end: datetime) -> Iterator[tuple[datetime, Price]]:
    """Yield each price in turn, with the time at which it ends."""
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
        else:  # The day's last band also applies before its first.
            yield until, ([band for band in bands if band.start <= local.time()] or bands)[-1]


def missing_prices(supplies: Sequence[Supply], start: datetime, end: datetime) -> list[Missing]:
    """Return the reasons for which energy in this range would have no price."""
    prices = set()
    for supply in clip(supplies, start, end):
        prices |= {price for _, price in _prices(supply, supply.span.start, supply.span.end)}
    return [reason for reason in Missing if reason in prices]


def _describe(bill: Bill) -> Cost:
    bands = [price for price in bill.kwh if isinstance(price, TariffBand)]
    bands.sort(key=lambda band: (band.version.valid_from, band.start, band.pk))
    taxes = sorted(bill.tax_bases, key=lambda tax: (tax.version.valid_from, tax.is_compound, tax.pk))
    return {
        "kwh": sum(bill.kwh.values(), NO_ENERGY),
        "unpriced_kwh": sum((kwh for price, kwh in bill.kwh.items() if isinstance(price, Missing)), NO_ENERGY),
        "estimated_kwh": bill.estimated_kwh,
        "marked_packets": len(bill.partial_packets),
        "bands": [_line(bill, band, band=band.name, price=band.price, kwh=bill.kwh[band]) for band in bands],
        "taxes": [_line(bill, tax, tax=tax.name, percent=tax.percent, base=bill.tax_bases[tax]) for tax in taxes],
        "totals": totals((line.version.tariff.currency, cost) for line, cost in bill.costs.items()),
    }


def _line(bill: Bill, item: TariffBand | TariffTax, **fields: object) -> dict[str, object]:
    tariff = item.version.tariff
    source = {"tariff": tariff.name, "valid_from": item.version.valid_from, "currency": tariff.currency}
    return fields | {"cost": bill.costs[item]} | source


def totals(lines: Iterable[tuple[str, Decimal]]) -> list[Money]:
    sums: dict[str, Decimal] = defaultdict(Decimal)
    for currency, cost in lines:
        sums[currency] += cost
    return [Money(currency=currency, amount=amount) for currency, amount in sorted(sums.items())]


def season(site: Site, start: date, end: date) -> Season:
    """Add up a site's income, expenses and energy from one local date up to another."""
    supplies = []
    for supply in of_site(site):
        supplies += clip([supply], periods.midnight(start, supply.zone), periods.midnight(end, supply.zone))
    cost = energy(supplies, None, None)
    entries = site.entries.filter(date__gte=start, date__lt=end).values("currency", "kind", "category")
    categories = list(entries.annotate(amount=Sum("amount")).order_by("currency", "kind", "category"))
    sums: dict[str, dict[str, Decimal]] = defaultdict(lambda: dict.fromkeys(("income", "expense", "energy"), NO_MONEY))
    for line in categories:
        sums[line["currency"]][line["kind"]] += line["amount"]
    for total in cost["totals"]:
        sums[total["currency"]]["energy"] += total["amount"]
    balances: list[dict[str, object]] = [
        {"currency": currency, **own, "balance": own["income"] - own["expense"] - own["energy"]}
        for currency, own in sorted(sums.items())
    ]
    return {"energy": cost, "categories": categories, "balances": balances}
