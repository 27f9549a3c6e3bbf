"""The content of a project's statement, for a member's account or for a site."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from django.db.models import Min, QuerySet, Sum
from django.utils.translation import gettext as _

from apps.billing.models import Account, BillingSettings, Charge, Statement
from apps.billing.statements.content import (
    ZERO,
    Change,
    Content,
    Entry,
    Irrigation,
    Line,
    PaymentLine,
    Period,
    PriceLine,
    Stated,
    change,
    total_of,
)
from apps.devices.models import Site
from apps.devices.names import name_of
from apps.finance.arithmetic import CENT, WIDE, rounded
from apps.irrigation.lineage import Lineages

Entries = dict[tuple[date, int], Entry]  # by day and site


def work_out(draft: Statement, before: Stated | None) -> tuple[Content, Stated]:
    """`before` is what the earlier statements have shown, if there are any."""
    assert draft.project
    period = Period(draft.start, draft.end)
    before = before or _left_out(draft)
    whose = {"account": draft.account} if draft.account else {"site": draft.site}
    all_charges = draft.project.charges.filter(**whose)
    within = all_charges.filter(day__gte=period.start, day__lt=period.end).select_related("account__user")
    charges = list(within.order_by("start_time", "end_time", "device"))
    earlier = all_charges.filter(day__lt=period.start)
    entries = _entries([*_by_day(earlier), *((each.day, each.site_id, each.hours, each.amount) for each in charges)])
    # The first statement has all that came before it in its opening balance.
    stated = {(each.start, each.site_id): each for each in before.entries} if before else entries
    sites = _site_names({site_id for _day, site_id in (*entries, *stated)})
    changes = list(_changes(stated, entries, sites))
    shown_until = before.end if before else period.start
    unpriced = all_charges.filter(day__lt=period.end, quantity=None).aggregate(hours=Sum("hours"))["hours"]
    content = Content(
        kind="account" if draft.account else "site",
        project_name=draft.project.name,
        name=name_of(draft.account.user) if draft.account else str(draft.site),
        currency=BillingSettings.of(draft.project).currency,
        irrigations=[_irrigation(group, sites) for group in _join(charges)],
        prices=_price_lines(charges, sites),
        charged=sum((each.amount for each in charges), ZERO),
        unpriced_hours=rounded(unpriced or ZERO, CENT),
        corrections=[each for each in changes if each.start < period.start],
        revisions=[each for each in changes if period.start <= each.start < min(period.end, shown_until)],
    )
    now_stated = Stated(period.end, list(entries.values()))
    if draft.account:
        charged_before = sum((each.amount for each in stated.values() if each.start < period.start), ZERO)
        paid_before, content.payments, now_stated.payment_ids = _payments(draft.account, period, before)
        content.opening_balance = paid_before - charged_before
    return content, now_stated


def _left_out(draft: Statement) -> Stated | None:
    """A member who had nothing to show when the others got their statements gets what came late as corrections."""
    earlier = Statement.objects.filter(project=draft.project, start__lt=draft.start).exclude(account=None)
    if not draft.account or not (first_day := earlier.aggregate(day=Min("start"))["day"]):
        return None
    entries = _entries(_by_day(draft.account.charges.filter(day__lt=first_day)))
    payment_ids = draft.account.payments.filter(date__lt=first_day).values_list("pk", flat=True)
    return Stated(first_day, list(entries.values()), list(payment_ids))


def _by_day(charges: QuerySet[Charge]) -> list[tuple[date, int, Decimal, Decimal]]:
    return list(charges.values_list("day", "site").annotate(Sum("hours"), Sum("amount")))


def _entries(rows: Sequence[tuple[date, int, Decimal, Decimal]]) -> Entries:
    entries: Entries = {}
    for day, site_id, hours, amount in rows:
        entry = entries.setdefault((day, site_id), Entry(day, day + timedelta(1), site_id))
        entry.hours += hours
        entry.amount += amount
    for entry in entries.values():
        entry.hours = rounded(entry.hours, CENT)
    return entries


def _site_names(site_ids: Collection[int]) -> dict[int, str]:
    names = dict(Site.objects.filter(pk__in=site_ids).values_list("pk", "name"))
    return {site_id: names.get(site_id) or _("Deleted site {}").format(site_id) for site_id in site_ids}


def _changes(stated: Entries, entries: Entries, sites: dict[int, str]) -> Iterator[Change]:
    for day, site_id in sorted(stated.keys() | entries.keys()):
        nothing = Entry(day, day + timedelta(1), site_id)
        old, new = stated.get((day, site_id), nothing), entries.get((day, site_id), nothing)
        if old != new:
            yield change(old, new, sites[site_id])


def _payments(account: Account, period: Period, before: Stated | None) -> tuple[Decimal, list[PaymentLine], list[int]]:
    """Return the sum that is in the opening balance, the lines, and the ids of both. A backdated one gets a line."""
    rows = list(account.payments.filter(date__lt=period.end).order_by("date", "id"))
    stated_ids = set(before.payment_ids) if before else {row.pk for row in rows}
    paid_before, lines = ZERO, []
    for row in rows:
        if row.date < period.start and row.pk in stated_ids:
            paid_before += row.amount
        else:
            lines.append(PaymentLine(row.pk, row.date, row.kind, row.note, row.amount, row.reverses_id))
    return paid_before, lines, [row.pk for row in rows]


def _join(charges: Sequence[Charge]) -> list[list[Charge]]:
    """Group the charges that follow each other without a break, for one pump, site, person and field."""
    groups: list[list[Charge]] = []
    by_end: dict[tuple[object, ...], list[Charge]] = {}
    lineages = Lineages({charge.device_id for charge in charges})
    for charge in charges:
        turn = lineages.at(charge.device_id, charge.start_time), charge.site_id, charge.account_id, charge.field
        group = by_end.pop((turn, charge.start_time), [])
        if not group:
            groups.append(group)
        group.append(charge)
        by_end[turn, charge.end_time] = group
    return groups


def _irrigation(charges: Sequence[Charge], sites: dict[int, str]) -> Irrigation:
    lines = [_line(charge) for charge in charges]
    first = charges[0]
    return Irrigation(
        start=lines[0].start,
        end=lines[-1].end,
        site=sites[first.site_id],
        field=first.field,
        hours=sum((each.hours for each in charges), ZERO),
        m3=total_of(each.m3 for each in charges),
        kwh=total_of(each.kwh for each in charges),
        hours_estimated=any(each.hours_estimated for each in charges),
        m3_estimated=any(each.m3_estimated for each in charges),
        kwh_estimated=any(each.kwh_estimated for each in charges),
        amount=sum((each.amount for each in charges), ZERO),
        lines=lines,
        user=first.account.user_id if first.account else None,
        user_name=name_of(first.account.user) if first.account else "",
    )


def _line(charge: Charge) -> Line:
    start, end = (time.astimezone(ZoneInfo(charge.time_zone)) for time in (charge.start_time, charge.end_time))
    return Line(start, end, charge.band, charge.unit, charge.quantity, charge.price, charge.amount, charge.is_estimated)


def _price_lines(charges: Sequence[Charge], sites: dict[int, str]) -> list[PriceLine]:
    groups = defaultdict(list)
    for charge in charges:
        if charge.quantity is not None:
            own_site = charge.site_id if charge.is_site_price else 0
            groups[own_site, charge.price_from, charge.band_start, charge.unit, charge.price].append(charge)
    return [_price_line(group, sites) for _key, group in sorted(groups.items())]


def _price_line(charges: Sequence[Charge], sites: dict[int, str]) -> PriceLine:
    first, quantity = charges[0], total_of(each.quantity for each in charges) or ZERO
    assert first.price_from
    assert first.unit
    assert first.price is not None
    return PriceLine(
        name=sites[first.site_id] if first.is_site_price else "",
        band=first.band,
        valid_from=first.price_from,
        valid_until=first.price_until,
        band_start=first.band_start,
        band_end=first.band_end,
        unit=first.unit,
        quantity=quantity,
        price=first.price,
        amount=rounded(WIDE.multiply(quantity, first.price), CENT),
        is_estimated=any(each.is_estimated for each in charges),
    )
