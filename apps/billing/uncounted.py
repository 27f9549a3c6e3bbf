"""Estimates what a member has pumped while the meter stood still.

The estimate counts against prepaid credit, but is never charged: the pump may have run dry, and the meter may catch up.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from django.db.models import Q

from apps.billing.models import Charge, Unit
from apps.devices.models import Placement
from apps.devices.nameplates import Nameplates
from apps.irrigation import usage
from apps.irrigation.lineage import Lineages
from apps.telemetry.history import BEGINNING
from apps.telemetry.shares import LONGEST_GAP

RATINGS = {Unit.M3.value: "rated_flow_m3h", Unit.KWH.value: "rated_power_kw"}
RECENT_CHARGES = 10  # Without a nameplate, these give the pump's usual rate.


def cost(placement: Placement, unit: str, payer: Q, now: datetime) -> Decimal:
    """Return what the payer's time since the meter last counted would cost. `payer` selects their charges."""
    lineages = Lineages([placement.device_id])
    charges = Charge.objects.filter(
        device__in=lineages.device_ids, site=placement.site_id, project=placement.site.project_id
    )
    counted = list(charges.filter(**{f"{unit}__gt": 0}).order_by("-start_time")[:RECENT_CHARGES])
    since = _last_count(counted[0], unit, lineages) if counted else BEGINNING
    later = charges.filter(end_time__gt=since, unit=unit)
    if sum((_time_after(since, charge) for charge in later), timedelta(0)) <= LONGEST_GAP:
        return Decimal(0)
    rated = Nameplates([placement.device_id]).value(placement.device_id, RATINGS[unit], now)
    per_hour = Decimal(str(rated)) if rated else _usual_rate(counted, unit, since)
    costs = (_hours(_time_after(since, charge)) * per_hour * (charge.price or 0) for charge in later.filter(payer))
    return sum(costs, Decimal(0))


def _last_count(charge: Charge, unit: str, lineages: Lineages) -> datetime:
    """Water from the nameplate is charged, so it counts too."""
    (used,) = usage.read([(charge.device_id, charge.start_time, charge.end_time)], lineages)
    meter = used.water if unit == Unit.M3 else used.energy
    return max((each.end for each in meter.stretches if each.value), default=charge.start_time)


def _usual_rate(counted: Sequence[Charge], unit: str, until: datetime) -> Decimal:
    time = sum((min(charge.end_time, until) - charge.start_time for charge in counted), timedelta(0))
    quantity = sum((getattr(charge, unit) for charge in counted), Decimal(0))
    return quantity / _hours(time) if time else Decimal(0)


def _time_after(since: datetime, charge: Charge) -> timedelta:
    return charge.end_time - max(charge.start_time, since)


def _hours(time: timedelta) -> Decimal:
    return Decimal(str(time.total_seconds())) / 3600
