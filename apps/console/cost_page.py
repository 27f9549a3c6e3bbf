"""What the energy of a device or a site has cost in a month, and a site's balance for a season."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.db.models import Model
from django.utils import timezone

from apps.accounts import staff
from apps.accounts.models import User
from apps.core.admin_base import changelist_url
from apps.devices.models import Ownership, Placement, Site
from apps.finance import costs, reactive, supplies
from apps.finance.costs import Cost, TotalCost
from apps.finance.models import Contract, Entry, Tariff
from apps.finance.supplies import Supply
from apps.finance.terms import Agreement, Missing
from apps.telemetry import periods
from apps.telemetry.periods import MONTH, Period

CORRECTED_IN: dict[str, type[Model]] = {Missing.OWNER: Ownership, Missing.SITE: Placement, Missing.CONTRACT: Contract}
MAX_ENTRIES = 500


class Prices(NamedTuple):
    """A bill's lines under one version of a tariff, with the bill's first and last day on which that applied."""

    tariff: str
    first_day: date
    last_day: date
    bands: list[dict[str, object]]
    taxes: list[dict[str, object]]


def of_month(found: Sequence[Supply], zone: ZoneInfo, day: date | None, user: User) -> dict[str, object]:
    month = Period.around(MONTH, day or timezone.localdate(timezone=zone))
    within = supplies.clip_to_days(found, month.start, month.end)
    energy = costs.energy(within, None, None)
    bills = {each["owner"]: each for each in energy["owners"]}
    reactive_bills = {each["owner"]: each for each in reactive.of_month(found, month.start)["owners"]}
    people = User.objects.in_bulk(filter(None, bills | reactive_bills))
    by_owner = supplies.by_owner(within)
    return {
        "month": month.start,
        "before": month.start - timedelta(days=1),
        "after": month.end,
        "notices": list(_notices(energy, within, user)),
        "sites": Site.objects.filter(placements__device__in={each.span.device_id for each in found}).distinct(),
        "owners": [
            {
                "owner": people.get(owner),
                "energy": bills.get(owner),
                "prices": _by_prices(bills[owner], by_owner[owner]) if owner in bills else [],
                "reactive": reactive_bills.get(owner),
            }
            for owner in bills | reactive_bills
        ],
    }


def of_season(site: Site, start: date, end: date, user: User) -> dict[str, object]:
    season = costs.season(site, start, end)
    within = supplies.clip_to_days(supplies.of_site(site), start, end)
    kinds = dict(Entry.Kind.choices)
    entries = site.entries.filter(date__gte=start, date__lt=end).order_by("-date", "-id")
    return {
        "balances": season["balances"],
        "categories": [{**line, "kind": kinds[str(line["kind"])]} for line in season["categories"]],
        "energy": season["energy"],
        "prices": _by_prices(season["energy"], within),
        "notices": list(_notices(season["energy"], within, user)),
        "entries": entries[:MAX_ENTRIES],
        "entry_count": entries.count(),
    }


def _notices(energy: TotalCost, within: Sequence[Supply], user: User) -> Iterator[tuple[str, str | None]]:
    """Yields why some energy has no price, with the page that corrects it if the user may open that."""
    for notice in energy["notices"]:
        model = CORRECTED_IN.get(notice["code"], Tariff)
        query = {"q": within[0].span.device_id} if model in (Ownership, Placement) else {}
        yield notice["message"], changelist_url(model, **query) if staff.has_view_permission(user, model) else None


def _by_prices(bill: Cost, within: Sequence[Supply]) -> list[Prices]:
    days = defaultdict(list)
    for supply in within:
        first = periods.local_day(supply.span.start, supply.zone)
        last = periods.local_day(supply.span.end - timedelta.resolution, supply.zone)
        for day in periods.days_between(first, last + timedelta(1)):
            if supply.terms and isinstance(agreement := supply.terms.on(day), Agreement):
                days[agreement.contract.tariff.name, agreement.version.valid_from].append(day)
    found = []
    for version, own in days.items():
        bands = [line for line in bill["bands"] if (line["tariff"], line["valid_from"]) == version]
        taxes = [line for line in bill["taxes"] if (line["tariff"], line["valid_from"]) == version]
        if bands:
            found.append(Prices(version[0], min(own), max(own), bands, taxes))
    return found
