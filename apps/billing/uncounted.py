"""Estimates what a member has pumped while the meter stood still.

The estimate counts against prepaid credit, but is never charged: the pump may have run dry, and the meter may catch up.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property

from django.db.models import Q

from apps.billing import standstills
from apps.billing.models import Charge, Unit
from apps.devices.models import Placement
from apps.devices.nameplates import Nameplates
from apps.irrigation import usage
from apps.irrigation.lineage import Lineage, Lineages
from apps.telemetry import amounts
from apps.telemetry.history import BEGINNING
from apps.telemetry.shares import LONGEST_GAP, Stretch
from apps.telemetry.store import Span

RATINGS = {Unit.M3.value: "rated_flow_m3h", Unit.KWH.value: "rated_power_kw"}
VARIABLES = {Unit.M3.value: usage.WATER, Unit.KWH.value: usage.ENERGY}
RECENT_CHARGES = 200  # This runs with each packet of a turn, so it never reads all of a pump's past.
RESTING_HOURS = Decimal(LONGEST_GAP.total_seconds()) / 3600  # A meter may stand still for this long.
SILENT_HOURS = 6  # A meter that reports seldom may send no reading for this long.
MISSED_STEPS = 2  # A coarse meter is not stuck until it should have moved this often.


class Meter:
    """A pump's meter for one unit, with the running time since it last counted. A `payer` selects someone's charges."""

    def __init__(self, placement: Placement, unit: str, now: datetime) -> None:
        self.placement, self.unit, self.now = placement, unit, now
        self._lineages = Lineages([placement.device_id])
        self._charges = _recent_charges(placement, self._lineages.at(placement.device_id, now))
        self._last_counted = next((charge for charge in self._charges if getattr(charge, unit)), None)
        self.since = self._last_count()
        self.uncounted = [charge for charge in self._charges if charge.end_time > self.since and charge.unit == unit]
        self.hours = _hours(self.uncounted, self.since, now)

    def cost(self, payer: Q) -> Decimal:
        """Return what the payer's uncounted time would cost."""
        if self.hours <= RESTING_HOURS:
            return Decimal(0)
        costs = (_hours([each], self.since, self.now) * self._per_hour * (each.price or 0) for each in self._of(payer))
        return sum(costs, Decimal(0))

    def is_beyond_estimate(self, payer: Q) -> bool:
        """Whether the payer has pumped for too long with neither a count nor anything to estimate by.

        Only their own time counts, so that someone else's turn can show that the meter works.
        """
        if self.hours <= RESTING_HOURS or self._per_hour:
            return False
        own = self._of(payer)
        if _hours(own, self.since, self.now) > SILENT_HOURS:
            return True
        read_as_zero = sum((each.end - each.start for each in self._stretches(own)), timedelta(0))
        return read_as_zero > LONGEST_GAP

    def is_stuck(self) -> bool:
        """Whether the pump has run without a count for longer than a working meter would explain."""
        if self.hours <= RESTING_HOURS:
            return False
        if not (last := self._last_counted):
            return True
        if standstills.stuck_since(sorted(self._stretches(list({last, *self.uncounted})))):
            return True
        (readings,) = amounts.stretches_within(VARIABLES[self.unit], [_span(last)])
        step = next((each.value for each in reversed(readings) if each.value), 0)
        return self.hours * _usual_rate(self._charges, self.unit, self.since) > MISSED_STEPS * step

    @cached_property
    def _per_hour(self) -> Decimal:
        device_id = self.placement.device_id
        rated = Nameplates([device_id]).value(device_id, RATINGS[self.unit], self.now)
        return Decimal(str(rated)) if rated else _usual_rate(self._charges, self.unit, self.since)

    def _of(self, payer: Q) -> list[Charge]:
        return list(Charge.objects.filter(payer, pk__in=[charge.pk for charge in self.uncounted]))

    def _last_count(self) -> datetime:
        """Water from the nameplate is charged, so it counts too."""
        if not (last := self._last_counted):
            return BEGINNING
        return max((each.end for each in self._stretches([last]) if each.value), default=last.start_time)

    def _stretches(self, charges: Sequence[Charge]) -> list[Stretch]:
        usages = usage.read([_span(charge) for charge in charges], self._lineages)
        meters = [used.water if self.unit == Unit.M3 else used.energy for used in usages]
        return [stretch for meter in meters for stretch in meter.stretches]


def _span(charge: Charge) -> Span:
    return charge.device_id, charge.start_time, charge.end_time


def _recent_charges(placement: Placement, pump: Lineage) -> list[Charge]:
    """The newest comes first."""
    at_site = Charge.objects.filter(site=placement.site_id, project=placement.site.project_id).order_by("-start_time")
    charges: list[Charge] = []
    for device_id, start, end in reversed(pump.spans):
        of_device = at_site.filter(device=device_id, start_time__gte=start, start_time__lt=end)
        charges += of_device[: RECENT_CHARGES - len(charges)]
    return charges


def _usual_rate(charges: Sequence[Charge], unit: str, until: datetime) -> Decimal:
    """A coarse meter's step covers earlier time too, so charges of zero count, and the time is at least an hour."""
    measured = [charge for charge in charges if getattr(charge, unit) is not None]
    quantity = sum((getattr(charge, unit) for charge in measured), Decimal(0))
    return quantity / max(_hours(measured, BEGINNING, until), Decimal(1))


def _hours(charges: Iterable[Charge], since: datetime, until: datetime) -> Decimal:
    """Return how long the charges last between these times."""
    times = (min(charge.end_time, until) - max(charge.start_time, since) for charge in charges)
    return Decimal(sum(max(time.total_seconds(), 0) for time in times)) / 3600
