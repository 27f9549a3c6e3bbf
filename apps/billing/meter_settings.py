"""An owner cannot change the settings and shares by which a project charges. Its admins and the staff can."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from django.db import transaction
from django.db.models import Max, Min, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.accounts.projects import projects_of
from apps.billing.models import Charge, Unit
from apps.core.envelope import Conflict
from apps.devices import sites
from apps.devices.models import Device, Site
from apps.devices.nameplates import Nameplates
from apps.irrigation.causes import Turn

FLOW = "rated_flow_m3h"
RATINGS = (FLOW, "rated_current_a", "rated_power_kw")  # The motor's decide when the pump ran.
ENERGY_SETTINGS = ("ct_ratio", "energy_mode")


def priced_by_others(user: User) -> QuerySet[Charge]:
    """The charges that have a price, in the projects that the user does not manage."""
    return Charge.objects.exclude(unit=None).exclude(project__in=projects_of(user, to_manage=True))


def check_device_settings(device: Device, user: User, changed: Collection[str]) -> None:
    """The zone says in which band and on which date the water at the device's present site was used."""
    site = sites.of_device(device)
    if not site:
        return
    if "time_zone" in changed and priced_by_others(user).filter(device=device, site=site).exists():
        raise _refusal("time_zone")
    for name in ENERGY_SETTINGS:
        if name in changed and _is_charged_by(Unit.KWH, site, user):
            raise _refusal(name)


def check_shares(user: User, device_ids: Collection[str], turns: Sequence[Turn], end: datetime) -> None:
    """Refuse shares of an irrigation, which lasts until `end`, that would take a charge off the user's own account."""
    own = priced_by_others(user).filter(device__in=device_ids, account__user=user)
    for turn, until in zip(turns, [*(each.start for each in turns[1:]), end], strict=True):
        if turn.user_id != user.pk and own.filter(start_time__lt=until, end_time__gt=turn.start).exists():
            raise Conflict("ALREADY_BILLED", _("A project has charged you for this time. Ask its admin or the staff."))


@contextmanager
def guarding_equipment(site: Site, user: User) -> Iterator[None]:
    """Refuse a change of the site's equipment that would change what has been charged, or what is charged from now."""
    charges = priced_by_others(user).filter(site=site, device__in=site.placements.values("device"))
    spans = list(charges.values_list("device").annotate(Min("start_time"), Max("end_time")))
    device_ids = [device_id for device_id, _start, _end in spans]
    with transaction.atomic():
        old, old_settings = Nameplates(device_ids), _present_settings(site, user)
        yield
        new, new_settings = Nameplates(device_ids), _present_settings(site, user)
        for (device_id, name), value in old_settings.items():
            if new_settings.get((device_id, name)) != value:
                raise _refusal(name)
        for device_id, start, end in spans:
            if _ratings(old, device_id, start, end) != _ratings(new, device_id, start, end):
                message = _("A project has charged by this nameplate until {}. Give a later `since`, or ask its admin.")
                raise Conflict("ALREADY_BILLED", message.format(end.astimezone(site.zone).date()))


def _is_charged_by(unit: Unit, site: Site, user: User) -> bool:
    """Whether the site's present project has charged for this unit there."""
    devices = site.placements.values("device")
    return priced_by_others(user).filter(device__in=devices, site=site, project=site.project_id, unit=unit).exists()


def _present_settings(site: Site, user: User) -> dict[tuple[str, str], float | None]:
    """Return, by device and name, the values from equipment by which the site's project goes on charging."""
    devices = Device.objects.filter(placements__site=site, placements__end_time=None)
    ratios = dict(devices.values_list("pk", "ct_ratio"))
    found: dict[tuple[str, str], float | None] = {}
    if _is_charged_by(Unit.KWH, site, user):
        found |= {(device_id, "ct_ratio"): ratio for device_id, ratio in ratios.items()}
    if _is_charged_by(Unit.M3, site, user):
        plates = Nameplates(ratios)
        found |= {(device_id, FLOW): plates.value(device_id, FLOW, timezone.now()) for device_id in ratios}
    return found


def _ratings(plates: Nameplates, device_id: str, start: datetime, end: datetime) -> dict[datetime, list[float | None]]:
    """Return the ratings by the time from which they hold."""
    found, before = {}, None
    for time in [start, *(each for each in plates.changes(device_id) if start < each < end)]:
        if (ratings := [plates.value(device_id, name, time) for name in RATINGS]) != before:
            found[time] = before = ratings
    return found


def _refusal(name: str) -> Conflict:
    return Conflict("ALREADY_BILLED", _("A project charges by `{}`. Ask its admin or the staff.").format(name))
