"""What energy has cost. Money is decimal, and each line is rounded once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Sum

from apps.devices.models import Device, Site
from apps.finance.models import TariffBand
from apps.finance.terms import Terms
from apps.telemetry import history, periods, store
from apps.telemetry.history import Span

CENT, WATT_HOUR = Decimal("0.01"), Decimal("0.001")
ROUNDING = Context(prec=200, rounding=ROUND_HALF_UP)  # wide enough for any reading, however senseless


@dataclass(frozen=True)
class Supply:
    """A span of a device's time, and the terms of the site where it then stood."""

    span: Span
    terms: Terms
    zone: ZoneInfo


def of_site(site: Site) -> list[Supply]:
    terms = Terms.of(site)
    return [Supply(history.of_placement(each), terms, each.zone) for each in site.placements.select_related("device")]


def of_device(device: Device, since: datetime | None) -> list[Supply]:
    (rest,), supplies = history.of_device(device, since), []
    for placement in device.placements.select_related("site"):
        if there := history.clip([rest], placement.start_time, placement.end_time):
            supplies += [Supply(span, Terms([]), span.zone) for span in history.clip([rest], None, there[0].start)]
            supplies.append(Supply(there[0], Terms.of(placement.site), placement.zone))
            rest = replace(rest, start=there[0].end)
    return supplies + [Supply(span, Terms([]), span.zone) for span in history.clip([rest], None, None)]


def energy(supplies: Sequence[Supply], start: datetime | None, end: datetime | None) -> dict[str, Any]:
    used: dict[TariffBand | None, Decimal] = defaultdict(Decimal)
    for supply in supplies:
        starts = supply.terms.band_starts
        for span in history.clip([supply.span], start, end):
            for day, index, kwh in store.sums(
                (span.device_id, span.start, span.end), "AE_DELTA", supply.zone.key, starts
            ):
                used[supply.terms.band(day, starts[index])] += kwh

    unpriced, lines, totals = used.pop(None, Decimal(0)), [], defaultdict[str, Decimal](Decimal)
    for band in sorted(filter(None, used), key=lambda band: (band.version.valid_from, band.start)):
        cost, tariff = ROUNDING.quantize(used[band] * band.price, CENT), band.version.tariff
        totals[tariff.currency] += cost
        lines.append(
            {"band": band.name, "tariff": tariff.name, "valid_from": band.version.valid_from, "price": band.price}
            | {"kwh": ROUNDING.quantize(used[band], WATT_HOUR), "cost": cost, "currency": tariff.currency}
        )
    return {
        "kwh": ROUNDING.quantize(sum(used.values(), unpriced), WATT_HOUR),
        "unpriced_kwh": ROUNDING.quantize(unpriced, WATT_HOUR),
        "bands": lines,
        "totals": [{"currency": currency, "amount": amount} for currency, amount in sorted(totals.items())],
    }


def reactive(supplies: Sequence[Supply], month: date) -> dict[str, Any]:
    """A month's reactive energy against the limits that hold on its last day."""
    period, sums, limit = periods.Period(periods.MONTH, month), dict.fromkeys(("AE", "RE_G", "RE_L"), 0.0), None
    for supply in supplies:
        bounds = period.bounds(supply.span.zone)
        if spans := history.clip([supply.span], *bounds):
            limit = next(filter(None, map(supply.terms.limit, reversed(period.days))), limit)
            for name in sums:
                found, _ = history.periods_of(spans, periods.MONTH, f"{name}_DELTA", *bounds, limit=1)
                sums[name] += sum(each.summary.sum for each in found)

    def side(kvarh: float, limit_pct: Decimal | None) -> dict[str, Any]:
        percent = round(100 * kvarh / sums["AE"], 6) if sums["AE"] > 0 else None
        exceeded = None if percent is None or limit_pct is None else percent > float(limit_pct)
        return {"kvarh": kvarh, "percent": percent, "limit_pct": limit_pct, "exceeded": exceeded}

    lagging, leading = (limit.lagging_pct, limit.leading_pct) if limit else (None, None)
    return {
        "month": month,
        "kwh": sums["AE"],
        "lagging": side(sums["RE_G"], lagging),
        "leading": side(sums["RE_L"], leading),
    }


def season(site: Site, start: date, end: date) -> dict[str, Any]:
    """Income, expenses and energy from one local date up to another."""
    supplies = [
        replace(supply, span=span)
        for supply in of_site(site)
        for span in history.clip([supply.span], *(periods.midnight(day, supply.zone) for day in (start, end)))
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
