"""Divides each well's totals among the members for whom it ran. The rest is unassigned."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal, localcontext
from typing import TypedDict

from django.db.models import QuerySet

from apps.accounts.models import User
from apps.core import sql
from apps.devices.models import Device
from apps.devices.names import names_for
from apps.finance import costs, supplies
from apps.finance.arithmetic import CENT, WIDE, round_together, rounded
from apps.finance.costs import Consumption, Money
from apps.finance.supplies import Supply
from apps.irrigation import usage
from apps.irrigation.lineage import Lineages
from apps.reports import consumption, pumps, report
from apps.reports.pumps import Bounds, Pump
from apps.reports.report import SECONDS_AN_HOUR, THOUSANDTH, Cost, Row
from apps.telemetry.notices import Notice

MEMBERS_SPELLS = """
    SELECT k.n, s.* FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[])
    WITH ORDINALITY k(id, since, until, n), LATERAL (
        SELECT user_id, start_time, end_time FROM irrigation_spells WHERE device_id = k.id AND user_id IS NOT NULL
        AND start_time > k.since - interval '2 days' AND start_time < k.until AND end_time > k.since OFFSET 0
    ) s
"""
Turn = tuple[int, Supply]  # a member, and some time in which a pump ran for them


class Share(Cost):
    device_id: str
    name: str
    user: int | None
    user_name: str | None
    hours: Decimal
    kwh: Decimal
    m3: Decimal | None
    estimated_m3: Decimal


class Shares(TypedDict):
    results: list[Share]
    notices: list[Notice]


@dataclass
class MembersUse:
    hours: Decimal = Decimal(0)
    m3: Decimal = Decimal(0)
    estimated_m3: Decimal = Decimal(0)
    energy: Consumption = field(default_factory=Consumption)


def make(devices: QuerySet[Device], user: User, bounds: Bounds) -> Shares:
    with sql.snapshot(), localcontext(WIDE):
        found = pumps.find(devices, user, bounds)
        all_turns = _turns(found)
        spans = [supply.span for turns in all_turns for _, supply in turns]
        consumption.check_time_to_read(sum((span.end - span.start for span in spans), timedelta(0)))
        lineages = Lineages({span.device_id for span in spans})
        names = names_for(user, {member for turns in all_turns for member, _ in turns})
        shares: list[Share] = []
        for row, turns in zip(report.rows_of(found), all_turns, strict=True):
            shares += _shares(row, _by_member(turns, lineages), names)
        return {"results": shares, "notices": report.notices_for(found)}


def divide(total: Decimal, claims: Mapping[int, Decimal], unit: Decimal) -> dict[int | None, Decimal]:
    """Round the members' claims, and give the rest to None. Claims that exceed the total shrink in proportion.

    They can exceed it, since a bill spreads an amount over the time between two readings, and an irrigation does not.
    """
    claimed = sum(claims.values(), Decimal(0))
    scale = total / claimed if claimed > total else 1
    scaled: dict[int | None, Decimal] = {member: claim * scale for member, claim in claims.items()}
    parts = round_together(scaled, unit)
    return {**parts, None: rounded(total - sum(parts.values()), unit)}


def _turns(found: Sequence[Pump]) -> list[list[Turn]]:
    turns: list[list[Turn]] = [[] for _ in found]
    parts = [(supply, own) for pump, own in zip(found, turns, strict=True) for supply in pump.supplies]
    spans = [supply.span.stored for supply, _ in parts]
    for number, member, start, end in sql.fetch(MEMBERS_SPELLS, sql.columns(spans)) if spans else ():
        supply, own = parts[number - 1]
        own += [(member, each) for each in supplies.clip([supply], start, end)]
    return turns


def _by_member(turns: Sequence[Turn], lineages: Lineages) -> dict[int, MembersUse]:
    members: dict[int, MembersUse] = defaultdict(MembersUse)
    every = usage.read([supply.span.stored for _, supply in turns], lineages)
    for (member, supply), used in zip(turns, every, strict=True):
        members[member].hours += Decimal((supply.span.end - supply.span.start).total_seconds()) / SECONDS_AN_HOUR
        members[member].m3 += Decimal(usage.total(used.water.stretches))
        members[member].estimated_m3 += Decimal(usage.total(used.water.estimated))
        members[member].energy.add(supply, used.energy.stretches)
    return dict(sorted(members.items()))


def _shares(row: Row, members: Mapping[int, MembersUse], names: Mapping[int, str]) -> Iterator[Share]:
    hours = divide(row["hours"], {member: use.hours for member, use in members.items()}, THOUSANDTH)
    m3 = divide(row["m3"] or Decimal(0), {member: use.m3 for member, use in members.items()}, THOUSANDTH)
    estimates = {member: use.estimated_m3 for member, use in members.items()}
    estimated_m3 = divide(row["estimated_m3"], estimates, THOUSANDTH)
    energies = {member: sum(use.energy.kwh.values(), Decimal(0)) for member, use in members.items()}
    kwh = divide(row["kwh"], energies, THOUSANDTH)
    bills = {member: costs.bill_for(use.energy) for member, use in members.items()}
    amounts = {}
    for total in row["costs"]:
        claims = {member: _cost_in(bill, total["currency"]) for member, bill in bills.items()}
        amounts[total["currency"]] = divide(total["amount"], claims, CENT)
    for member in hours:
        yield {
            "device_id": row["device_id"],
            "name": row["name"],
            "user": member,
            "user_name": names.get(member) if member else None,
            "hours": hours[member],
            "kwh": kwh[member],
            "m3": None if row["m3"] is None else m3[member],
            "estimated_m3": estimated_m3[member],
            **report.in_one_currency([Money(currency=name, amount=own[member]) for name, own in amounts.items()]),
        }


def _cost_in(bill: costs.Bill, currency: str) -> Decimal:
    return sum((cost for line, cost in bill.costs.items() if line.version.tariff.currency == currency), Decimal(0))
