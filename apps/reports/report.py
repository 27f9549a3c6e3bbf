"""A project's report: a row for each pump, and totals that are the sums of the rows."""

from collections.abc import Iterable, Sequence
from decimal import Decimal, localcontext
from typing import TypedDict

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.core import sql
from apps.devices.models import Device
from apps.finance import costs
from apps.finance.arithmetic import CENT, WIDE, rounded
from apps.finance.costs import Money
from apps.finance.terms import Missing
from apps.irrigation.models import Outdated
from apps.reports import consumption, pumps, running
from apps.reports.consumption import Used
from apps.reports.pumps import Bounds, Pump
from apps.reports.running import Running
from apps.telemetry.notices import Notice
from apps.wells import water
from apps.wells.water import Water

PERMISSIONS = ["devices.view_device", "finance.view_contract", "irrigation.view_irrigation"]  # for staff
THOUSANDTH = Decimal("0.001")
RATIO = Decimal("0.0001")
ZERO = Decimal("0.000")
SECONDS_AN_HOUR = 3600


class Sums(TypedDict):
    hours: Decimal
    starts: int
    kwh: Decimal
    estimated_kwh: Decimal
    unpriced_kwh: Decimal
    lagging_kvarh: Decimal
    leading_kvarh: Decimal
    m3: Decimal | None
    estimated_m3: Decimal
    outage_hours: Decimal


class Cost(TypedDict):
    cost: Decimal | None  # None unless there is just one currency
    currency: str | None
    costs: list[Money]


class Figures(Sums, Cost):
    kwh_per_m3: Decimal | None
    cost_per_m3: Decimal | None


class Row(Figures):
    device_id: str
    name: str
    site: int | None
    site_name: str | None


class Report(TypedDict):
    results: list[Row]
    totals: Figures
    notices: list[Notice]


def make(devices: QuerySet[Device], user: User, bounds: Bounds) -> Report:
    with sql.snapshot(), localcontext(WIDE):
        found = pumps.find(devices, user, bounds)
        rows = rows_of(found)
        return {"results": rows, "totals": _totals(rows), "notices": notices_for(found)}


def rows_of(found: Sequence[Pump]) -> list[Row]:
    spans = [pump.lineage.within(pump.start, pump.end) for pump in found]
    return list(map(_row, found, consumption.of(found), running.of(found), water.used(spans)))


def notices_for(found: Sequence[Pump]) -> list[Notice]:
    device_ids = [device_id for pump in found for device_id, _, _ in pump.lineage.spans]
    if not Outdated.objects.filter(device_id__in=device_ids, is_history=True).exists():
        return []
    message = _("Qapu is still working through the history of some of these pumps, so figures may be incomplete.")
    return [Notice(code="HISTORY_PENDING", message=message)]


def in_one_currency(amounts: list[Money]) -> Cost:
    if len(amounts) == 1:
        return {"cost": amounts[0]["amount"], "currency": amounts[0]["currency"], "costs": amounts}
    return {"cost": None, "currency": None, "costs": amounts}


def _row(pump: Pump, used: Used, ran: Running, drawn: Water) -> Row:
    bills = [costs.bill_for(each) for each in used.energy.values()]
    lines = [line for bill in bills for line in bill.kwh.items()]
    kwh = sum((amount for _, amount in lines), ZERO)
    unpriced_kwh = sum((amount for price, amount in lines if isinstance(price, Missing)), ZERO)
    amounts = costs.totals((line.version.tariff.currency, cost) for bill in bills for line, cost in bill.costs.items())
    cost = in_one_currency(amounts if kwh else _nothing(pump))
    m3 = rounded(Decimal(drawn.m3), THOUSANDTH) if drawn.m3 else None
    return {
        "device_id": pump.device.pk,
        "name": pump.device.name,
        "site": pump.site.pk if pump.site else None,
        "site_name": pump.site.name if pump.site else None,
        "hours": rounded(drawn.seconds / SECONDS_AN_HOUR, THOUSANDTH),
        "starts": ran.starts,
        "kwh": kwh,
        "estimated_kwh": sum((bill.estimated_kwh for bill in bills), ZERO),
        "unpriced_kwh": unpriced_kwh,
        "lagging_kvarh": rounded(Decimal(used.lagging_kvarh), THOUSANDTH),
        "leading_kvarh": rounded(Decimal(used.leading_kvarh), THOUSANDTH),
        "m3": m3,
        "estimated_m3": rounded(Decimal(drawn.estimated_m3), THOUSANDTH),
        "outage_hours": rounded(ran.outage_seconds / SECONDS_AN_HOUR, THOUSANDTH),
        **cost,
        "kwh_per_m3": _ratio(kwh, m3),
        "cost_per_m3": None if unpriced_kwh else _ratio(cost["cost"], m3),
    }


def _nothing(pump: Pump) -> list[Money]:
    """Return the cost of a pump that used no energy, in its newest contract's currency."""
    contracts = [contract for supply in pump.supplies if supply.terms for contract in supply.terms.contracts]
    return [Money(currency=each.tariff.currency, amount=rounded(ZERO, CENT)) for each in contracts[-1:]]


def _totals(rows: Sequence[Row]) -> Figures:
    """A ratio counts only the pumps that have it, since the others' energy lifted water that nobody measured."""
    cost = in_one_currency(costs.totals((each["currency"], each["amount"]) for row in rows for each in row["costs"]))
    with_water = [row for row in rows if row["m3"]]
    priced = [row for row in with_water if row["cost_per_m3"] is not None and cost["currency"]]
    m3 = _sum(row["m3"] for row in with_water)
    return {
        "hours": _sum(row["hours"] for row in rows),
        "starts": sum(row["starts"] for row in rows),
        "kwh": _sum(row["kwh"] for row in rows),
        "estimated_kwh": _sum(row["estimated_kwh"] for row in rows),
        "unpriced_kwh": _sum(row["unpriced_kwh"] for row in rows),
        "lagging_kvarh": _sum(row["lagging_kvarh"] for row in rows),
        "leading_kvarh": _sum(row["leading_kvarh"] for row in rows),
        "m3": m3 if with_water else None,
        "estimated_m3": _sum(row["estimated_m3"] for row in rows),
        "outage_hours": _sum(row["outage_hours"] for row in rows),
        **cost,
        "kwh_per_m3": _ratio(_sum(row["kwh"] for row in with_water), m3),
        "cost_per_m3": _ratio(_sum(row["cost"] for row in priced), _sum(row["m3"] for row in priced)),
    }


def _sum(values: Iterable[Decimal | None]) -> Decimal:
    return sum(filter(None, values), ZERO)


def _ratio(amount: Decimal | None, m3: Decimal | None) -> Decimal | None:
    return rounded(amount / m3, RATIO) if amount is not None and m3 else None
