"""Estimates what a member has pumped while the meter stood still.

The estimate counts against prepaid credit, but is never charged: the pump may have run dry, and the meter may catch up.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal

from django.db.models import Q

from apps.billing.models import Charge, Unit
from apps.devices.models import Placement
from apps.devices.nameplates import Nameplates
from apps.irrigation import usage
from apps.irrigation.lineage import Lineage, Lineages
from apps.telemetry.history import BEGINNING
from apps.telemetry.shares import LONGEST_GAP

RATINGS = {Unit.M3.value: "rated_flow_m3h", Unit.KWH.value: "rated_power_kw"}
RECENT_CHARGES = 200  # This runs with each packet of a turn, so it never reads all of a pump's past.
RESTING_HOURS = Decimal(LONGEST_GAP.total_seconds()) / 3600  # A meter may stand still for this long.


def cost(placement: Placement, unit: str, payer: Q, now: datetime) -> Decimal:
    """Return what the payer's time since the meter last counted would cost. `payer` selects their charges."""
    lineages = Lineages([placement.device_id])
    charges = _recent_charges(placement, lineages.at(placement.device_id, now))
    since = _last_count(charges, unit, lineages)
    uncounted = [charge for charge in charges if charge.end_time > since and charge.unit == unit]
    if _hours(uncounted, since, now) <= RESTING_HOURS:
        return Decimal(0)
    rated = Nameplates([placement.device_id]).value(placement.device_id, RATINGS[unit], now)
    per_hour = Decimal(str(rated)) if rated else _usual_rate(charges, unit, since)
    own = Charge.objects.filter(payer, pk__in=[charge.pk for charge in uncounted])
    return sum((_hours([charge], since, now) * per_hour * (charge.price or 0) for charge in own), Decimal(0))


def _recent_charges(placement: Placement, pump: Lineage) -> list[Charge]:
    """The newest comes first."""
    at_site = Charge.objects.filter(site=placement.site_id, project=placement.site.project_id).order_by("-start_time")
    charges: list[Charge] = []
    for device_id, start, end in reversed(pump.spans):
        of_device = at_site.filter(device=device_id, start_time__gte=start, start_time__lt=end)
        charges += of_device[: RECENT_CHARGES - len(charges)]
    return charges


def _last_count(charges: Sequence[Charge], unit: str, lineages: Lineages) -> datetime:
    """Water from the nameplate is charged, so it counts too."""
    last = next((charge for charge in charges if getattr(charge, unit)), None)
    if not last:
        return BEGINNING
    (used,) = usage.read([(last.device_id, last.start_time, last.end_time)], lineages)
    meter = used.water if unit == Unit.M3 else used.energy
    return max((each.end for each in meter.stretches if each.value), default=last.start_time)


def _usual_rate(charges: Sequence[Charge], unit: str, until: datetime) -> Decimal:
    """A coarse meter's step covers earlier time too, so charges of zero count, and the time is at least an hour."""
    measured = [charge for charge in charges if getattr(charge, unit) is not None]
    quantity = sum((getattr(charge, unit) for charge in measured), Decimal(0))
    return quantity / max(_hours(measured, BEGINNING, until), Decimal(1))


def _hours(charges: Iterable[Charge], since: datetime, until: datetime) -> Decimal:
    """Return how long the charges last between these times."""
    times = (min(charge.end_time, until) - max(charge.start_time, since) for charge in charges)
    return Decimal(sum(max(time.total_seconds(), 0) for time in times)) / 3600
