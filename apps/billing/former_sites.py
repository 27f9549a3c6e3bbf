"""A project goes on billing the time for which it had a site. The owner cannot change that, but the project can."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction
from django.db.models import Exists, Max, Min, OuterRef, QuerySet
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.accounts.projects import projects_of
from apps.billing import charging
from apps.billing.models import Charge, SiteMove
from apps.core.envelope import Conflict
from apps.devices.models import Device, Site
from apps.devices.nameplates import Nameplates

BILLED_RATINGS = ("rated_flow_m3h", "rated_current_a", "rated_power_kw")  # The motor's decide when the pump ran.


def give_up(move: SiteMove) -> None:
    """The project never had the site. Its time there passes to whoever had the site next."""
    move.delete()
    charging.redo_site(move.site_id)


def closed_to(user: User) -> QuerySet[Charge]:
    """The charges that projects have priced at sites that have left them, unless the user manages those projects."""
    has_left = Site.objects.filter(pk=OuterRef("site")).exclude(project=OuterRef("project"))
    priced = Charge.objects.filter(Exists(has_left)).exclude(unit=None)
    return priced.exclude(project__in=projects_of(user, to_manage=True))


def check_new_time_zone(device: Device, user: User) -> None:
    """The zone says in which band and on which date the water at the device's present site was used."""
    present = device.placements.filter(end_time=None).values("site")
    if closed_to(user).filter(device=device, site__in=present).exists():
        message = _("A project that the site has left bills its past by this time zone. Ask the staff.")
        raise Conflict("ALREADY_BILLED", message)


@contextmanager
def keeping_nameplates(site: Site, user: User) -> Iterator[None]:
    """Refuse a change of the site's equipment if that changes a nameplate for time that is closed to the user."""
    charges = closed_to(user).filter(site=site, device__in=site.placements.values("device"))
    spans = list(charges.values_list("device").annotate(Min("start_time"), Max("end_time")))
    device_ids = [device_id for device_id, _start, _end in spans]
    with transaction.atomic():
        old = Nameplates(device_ids)
        yield
        new = Nameplates(device_ids)
        for device_id, start, end in spans:
            if _ratings(old, device_id, start, end) != _ratings(new, device_id, start, end):
                message = _("A project that the site has left bills it until {}. Add equipment with a later `since`.")
                raise Conflict("ALREADY_BILLED", message.format(end.astimezone(site.zone).date()))


def _ratings(plates: Nameplates, device_id: str, start: datetime, end: datetime) -> dict[datetime, list[float | None]]:
    """Return the ratings by the time from which they hold."""
    found, before = {}, None
    for time in [start, *(each for each in plates.changes(device_id) if start < each < end)]:
        if (ratings := [plates.value(device_id, name, time) for name in BILLED_RATINGS]) != before:
            found[time] = before = ratings
    return found
