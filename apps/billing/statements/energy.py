"""The content of a site's own statement: its irrigations, and what its energy cost by the tariff."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from itertools import groupby

import msgspec
from django.utils.translation import gettext as _

from apps.billing.models import Statement, Unit
from apps.billing.statements.content import (
    PERCENT,
    ZERO,
    Content,
    Entry,
    Irrigation,
    Period,
    PriceLine,
    Stated,
    change,
    total_of,
)
from apps.core.envelope import Conflict
from apps.devices.models import Site
from apps.finance import costs, supplies
from apps.finance.arithmetic import CENT, rounded
from apps.finance.supplies import Supply
from apps.irrigation import usage
from apps.irrigation.models import Spell

CORRECTED_FOR = timedelta(days=366)  # Each earlier period's readings are read again, so there has to be a limit.


def work_out(draft: Statement, before: Stated | None) -> tuple[Content, Stated]:
    assert draft.site
    site, period = draft.site, Period(draft.start, draft.end)
    whole = supplies.of_site(site)
    within = supplies.clip_to_days(whole, period.start, period.end)
    cost = costs.energy(within, None, None)
    if len(cost["totals"]) > 1:
        message = _("The site's tariffs have several currencies in this period. Make a statement for each part.")
        raise Conflict("SEVERAL_CURRENCIES", message)
    content = Content(
        kind="energy",
        project_name="",
        name=site.name,
        currency=cost["totals"][0]["currency"] if cost["totals"] else _usual_currency(site),
        irrigations=list(_irrigations(site, within)),
        prices=_with_ends(list(_price_lines(cost))),
        charged=_amount(cost),
        unpriced_kwh=cost["unpriced_kwh"],
    )
    entries = [_entry(site, period, within, cost)]
    for old in before.entries if before else ():
        if period.start - CORRECTED_FOR <= old.start < period.end:
            its_period = Period(old.start, old.end)
            its_supplies = supplies.clip_to_days(whole, its_period.start, its_period.end)
            its_cost = costs.energy(its_supplies, None, None)
            if any(total["currency"] != content.currency for total in its_cost["totals"]):
                continue
            new = _entry(site, its_period, its_supplies, its_cost)
            is_earlier = old.end <= period.start
            if new != old:
                (content.corrections if is_earlier else content.revisions).append(change(old, new, site.name))
            if is_earlier:
                entries.append(new)
            elif old.start < period.start:  # The next statement must still follow the days that this one leaves out.
                rest = Period(old.start, period.start)
                rest_supplies = supplies.clip_to_days(whole, rest.start, rest.end)
                entries.append(_entry(site, rest, rest_supplies, costs.energy(rest_supplies, None, None)))
    return content, Stated(period.end, sorted(entries, key=lambda entry: entry.start))


def _usual_currency(site: Site) -> str:
    return site.contracts.values_list("tariff__currency", flat=True).last() or ""


def _amount(cost: costs.Cost) -> Decimal:
    return sum((total["amount"] for total in cost["totals"]), ZERO)


def _spells(within: Sequence[Supply]) -> list[tuple[Spell, Supply]]:
    found = []
    for supply in within:
        span = supply.span
        spells = Spell.objects.filter(device=span.device_id, start_time__gte=span.start, start_time__lt=span.end)
        found += [(spell, supply) for spell in spells.select_related("irrigation")]
    return sorted(found, key=lambda pair: pair[0].start_time)


def _entry(site: Site, period: Period, within: Sequence[Supply], cost: costs.Cost) -> Entry:
    seconds = sum((spell.seconds for spell, _supply in _spells(within)), ZERO)
    return Entry(period.start, period.end, site.pk, rounded(seconds / 3600, CENT), _amount(cost))


def _irrigations(site: Site, within: Sequence[Supply]) -> Iterator[Irrigation]:
    found = _spells(within)
    energies = [used.energy.stretches for used in usage.of([spell for spell, _supply in found])]
    by_run = defaultdict(list)
    for (spell, supply), energy in zip(found, energies, strict=True):
        by_run[spell.irrigation].append((spell, supply, energy))
    turns = [
        (run, field, list(parts))
        for run, own in by_run.items()
        for field, parts in groupby(own, key=lambda part: part[0].field)
    ]
    for run, field, parts in turns:
        spells, zone = [part[0] for part in parts], parts[0][1].zone
        yield Irrigation(
            start=spells[0].start_time.astimezone(zone),
            end=spells[-1].end_time.astimezone(zone),
            site=site.name,
            field=field,
            hours=sum((each.seconds for each in spells), ZERO) / 3600,
            m3=total_of(each.m3 for each in spells),
            kwh=total_of(each.kwh for each in spells),
            hours_estimated=run.start_is_uncertain or run.end_is_uncertain,
            m3_estimated=any(each.estimated_m3 for each in spells),
            kwh_estimated=any(each.estimated_kwh for each in spells),
            amount=_amount(costs.of_stretches((supply, energy) for _spell, supply, energy in parts)),
        )


def _price_lines(cost: costs.Cost) -> Iterator[PriceLine]:
    for band in cost["bands"]:
        line = {"unit": Unit.KWH.value, "quantity": band["kwh"], "is_estimated": bool(cost["estimated_kwh"])}
        yield msgspec.convert({**band, **line, "name": band["tariff"], "amount": band["cost"]}, PriceLine)
    for tax in cost["taxes"]:
        line = {"unit": PERCENT, "quantity": tax["base"], "price": tax["percent"], "band": tax["tax"]}
        yield msgspec.convert({**tax, **line, "name": tax["tariff"], "amount": tax["cost"]}, PriceLine)


def _with_ends(lines: list[PriceLine]) -> list[PriceLine]:
    """A tariff's version ends where its next one begins."""
    for line in lines:
        later = [other.valid_from for other in lines if other.name == line.name and other.valid_from > line.valid_from]
        line.valid_until = min(later, default=None)
    return lines
