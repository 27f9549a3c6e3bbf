"""Tells whoever runs a project that a pump runs on a meter that does not count. A tick looks, so no packet pays."""

import math
from collections.abc import Callable, Collection
from datetime import datetime, timedelta

from django.db.models import F, Q
from django.utils.formats import date_format, number_format
from django.utils.translation import gettext as _

from apps.accounts.models import Membership, User
from apps.billing.models import Charge, Price, Unit
from apps.billing.uncounted import RESTING_HOURS, Meter
from apps.core import ticks
from apps.core.envelope import Cause
from apps.devices.models import Placement
from apps.notifications import composing
from apps.notifications.models import Kind

METERED = [Unit.M3, Unit.KWH]
LOOK_BACK = timedelta(days=7)  # for time that shows as not measured, which late packets may bring
JUST_RAN = timedelta(hours=1)  # several ticks


def report_stuck(now: datetime) -> None:
    def report(suspect: tuple[str, str]) -> None:
        device_id, unit = suspect
        placements = Placement.objects.filter(device=device_id, end_time=None).exclude(site__project=None)
        if placement := placements.select_related("site", "device").first():
            _report_if_stuck(Meter(placement, unit, now))

    ticks.process_due("meters", _suspects(now), report, seconds=math.inf)


def _suspects(now: datetime) -> list[tuple[str, str]]:
    """Return devices with their units. A long charge may hide a standstill, even if it has a quantity."""
    projects = Price.objects.filter(unit__in=METERED).values("project")
    charges = Charge.objects.filter(project__in=projects, day__gte=(now - LOOK_BACK).date())
    charges = charges.filter(unit__in=METERED, price__gt=0, site__project=F("project"))
    may_have_stuck = Q(end_time__gt=now - JUST_RAN) & (Q(quantity=0) | Q(hours__gt=RESTING_HOURS))
    rows = charges.filter(Q(quantity=None) | may_have_stuck).values_list("device", "unit").distinct()
    return [(device_id, str(unit)) for device_id, unit in rows]


def _report_if_stuck(meter: Meter) -> None:
    if not any(charge.price for charge in meter.uncounted) or not meter.is_stuck():
        return
    placement = meter.placement
    start = max(meter.since, min(charge.start_time for charge in meter.uncounted))

    def details() -> str:
        text = _(
            "The pump has run for {hours} hours since {time}, and its meter has counted no {unit}. That time is not "
            "charged. Check the meter. The site's draft statement shows whose time it was. To charge for it, give the "
            "site an hourly price for those days, or enter adjustments."
        )
        time = date_format(start.astimezone(placement.zone), "DATETIME_FORMAT")
        return text.format(hours=number_format(round(meter.hours, 1)), time=time, unit=Unit(meter.unit).label)

    standstill = f"{placement.site.project_id}:{placement.pk}:{meter.unit}:{meter.since.timestamp():.0f}"
    _notify(meter, _managers(meter), details, key=f"meter:{standstill}")


def why_dead(meter: Meter) -> str:
    text = _(
        "The pump's meter counts no {unit}, and its use cannot be estimated. The project's admin can have the meter "
        "repaired, enter the rating on the pump's or the motor's nameplate, or give the site an hourly price."
    )
    return text.format(unit=Unit(meter.unit).label)


def explain_stop(meter: Meter, user_id: int) -> None:
    def details() -> str:
        text = _("A prepaid turn has been ended, and that member cannot start this pump for now.")
        return f"{text} {why_dead(meter)}"

    people = {*_managers(meter), *User.objects.filter(pk=user_id, is_active=True, is_program=False)}
    _notify(meter, people, details, key=f"dead meter:{meter.placement.pk}:{user_id}:{meter.now.timestamp():.0f}")


def _managers(meter: Meter) -> list[User]:
    people = User.objects.filter(is_active=True, is_program=False)
    admins = Membership.objects.filter(project__sites=meter.placement.site, role=Membership.Role.ADMIN)
    return list(people.filter(pk__in=admins.values("user")) or people.filter(is_superuser=True))


def _notify(meter: Meter, people: Collection[User], details: Callable[[], str], *, key: str) -> None:
    placement = meter.placement

    def fields(_language: str) -> dict[str, str]:
        return {
            "device": f"{placement.site.name} ({placement.device_id})",
            "time": date_format(meter.now.astimezone(placement.zone), "DATETIME_FORMAT"),
            "summary": _("The meter is not counting"),
            "details": details(),
        }

    composing.notify_all(people, Kind.PUMP, fields, key=key, cause=Cause.of_device(placement.device_id))
