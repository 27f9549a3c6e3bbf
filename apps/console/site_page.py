"""What a site's overview shows of all the devices that have stood there. Each part needs its own permission."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.accounts import staff
from apps.accounts.models import User
from apps.billing.models import Statement
from apps.billing.statements import wording
from apps.core import sql
from apps.devices.models import Site
from apps.finance import supplies
from apps.finance.models import Contract
from apps.finance.supplies import Supply
from apps.irrigation import listing
from apps.irrigation.models import Irrigation, Spell
from apps.notes.models import Note
from apps.telemetry import history
from apps.telemetry.history import Span
from apps.wells import figures, pumping, quotas
from apps.wells.figures import Figures
from apps.wells.models import Permit, Trend

MAX_LISTED = 10
MAX_PERMITS = 3
EFFICIENCY_DAYS = 30


def context(site: Site, spans: Sequence[Span], user: User) -> dict[str, object]:
    """The template checks the permissions for the rows that are only listed, which are then not read."""
    now = timezone.now()
    priced = supplies.of_site(site) if staff.has_view_permission(user, Contract) else []
    present = [span.device_id for span in spans if span.end == history.END]
    found: dict[str, object] = {
        "placements": site.placements.select_related("device").reverse(),
        "notes": _notes(site, spans).select_related("author").order_by("-id")[:MAX_LISTED],
        "entries": site.entries.order_by("-date", "-id")[:MAX_LISTED],
        "trends": Trend.objects.filter(station__device__in=present).exclude(since=None),
        "efficiency_days": EFFICIENCY_DAYS,
    }
    if staff.has_view_permission(user, Irrigation):
        with sql.snapshot():  # The tick replaces spells.
            found["irrigations"] = _newest_irrigations(spans, priced, now)
            found["efficiency"] = _efficiency(spans, priced, now)
    if staff.has_view_permission(user, Permit):
        permits = site.permits.order_by("-start")[:MAX_PERMITS]
        found["quotas"] = [(quotas.measure(each, now), wording.days(each.start, each.end)) for each in permits]
    if staff.has_view_permission(user, Statement):
        statements = Statement.objects.filter(site=site).select_related("project").order_by("-id")[:MAX_LISTED]
        found["statements"] = [
            (each, wording.days(each.start, each.end), Decimal(each.content["total"])) for each in statements
        ]
    return found


def _notes(site: Site, spans: Sequence[Span]) -> QuerySet[Note]:
    """A note on a device belongs to the site at which it stood then."""
    on_devices = [Q(device=span.device_id, create_time__gte=span.start, create_time__lt=span.end) for span in spans]
    return Note.objects.filter(Q(Q(site=site), *on_devices, _connector=Q.OR))


def _newest_irrigations(spans: Sequence[Span], priced: Sequence[Supply], now: datetime) -> list[dict[str, object]]:
    shown = listing.Viewer(spans, spans).newest(MAX_LISTED)
    listing.add_costs(shown, priced)
    people = User.objects.in_bulk({spell.user_id for each in shown for spell in each.spells} - {None})
    return [
        {
            "shown": each,
            "is_running": each.has_end and each.irrigation.is_running(now),
            "people": list(dict.fromkeys(people.get(spell.user_id) for spell in each.spells)),
        }
        for each in shown
    ]


def _efficiency(spans: Sequence[Span], priced: Sequence[Supply], now: datetime) -> Figures:
    recent = history.clip(spans, now - timedelta(EFFICIENCY_DAYS), now)
    spells = list(Spell.objects.filter(listing.starting_in(recent)).order_by("start_time"))
    running_hours = float(sum(spell.seconds for spell in spells)) / 3600
    return figures.of(pumping.read(spells, with_head=True), running_hours, priced)
