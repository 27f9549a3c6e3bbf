"""Measures the use of a permit's quota, warns of it, and says which pumps it keeps from starting."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.commands.models import Reason
from apps.commands.safety import Refused
from apps.core import ticks
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices.models import Placement
from apps.telemetry import history, periods
from apps.telemetry.store import Span
from apps.wells import events, water
from apps.wells.models import Permit, hold_permits
from apps.wells.water import Water

WARNING_PERCENT = 80
PACE_DAYS = 14  # whole weeks, so that a weekly rota gives a steady pace
CHECK_INTERVAL = timedelta(minutes=4)  # The task runs each minute, so a permit is checked within five.
LATE_DAYS = 7  # For so long after its end, late packets can still cause a warning.


@dataclass(frozen=True)
class Use:
    permit: Permit
    water: Water
    m3_a_day: float | None  # None outside the permit's period
    runs_out_on: date | None  # None if it is used up, or lasts to its end

    @property
    def percent(self) -> float:
        return 100 * round(self.water.m3, 3) / float(self.permit.m3)

    @property
    def remaining_m3(self) -> float:
        return max(float(self.permit.m3) - self.water.m3, 0)

    @property
    def is_used_up(self) -> bool:
        return round(self.water.m3, 3) >= float(self.permit.m3)

    @property
    def warning_percent(self) -> int:
        if self.is_used_up:
            return 100
        return WARNING_PERCENT if self.percent >= WARNING_PERCENT else 0


def measure(permit: Permit, now: datetime) -> Use:
    placements = list(permit.site.placements.select_related("device"))
    zone = permit.site.zone
    today = periods.local_day(now, zone)
    recent = _spans(placements, max(today - timedelta(PACE_DAYS), permit.start), permit.end)
    drawn, lately = water.used([_spans(placements, permit.start, permit.end), recent])
    if not permit.start <= today < permit.end:
        return Use(permit, drawn, None, None)
    days = (now - min((start for _device, start, _end in recent), default=now)) / timedelta(days=1)
    pace = lately.m3 / max(days, 1)
    remaining = float(permit.m3) - round(drawn.m3, 3)
    days_to_end = (periods.midnight(permit.end, zone) - now) / timedelta(days=1)
    if 0 < remaining < pace * days_to_end:
        return Use(permit, drawn, pace, periods.local_day(now + timedelta(remaining / pace), zone))
    return Use(permit, drawn, pace, None)


def _spans(placements: Collection[Placement], start: date, end: date) -> list[Span]:
    spans = [history.of_placement(placement) for placement in placements]
    return [
        part.stored
        for span in spans
        for part in history.clip([span], periods.midnight(start, span.zone), periods.midnight(end, span.zone))
    ]


@transaction.atomic
def save(permit: Permit) -> None:
    """Save a permit that has been validated. If it now allows more, its warnings can come again."""
    hold_permits(permit.site_id)
    use = measure(permit, timezone.now())
    warned = Permit.objects.filter(pk=permit.pk).values_list("warned_percent", flat=True).first() or 0
    permit.is_used_up, permit.warned_percent = use.is_used_up, min(warned, use.warning_percent)
    permit.check_time = None
    permit.save()


def check_due(now: datetime) -> bool:
    """Check the permits that are in force, or have just ended. Return whether time ran out."""
    today = now.date()  # Local dates differ from this by up to a day.
    due = Permit.objects.filter(start__lte=today + timedelta(1), end__gt=today - timedelta(LATE_DAYS))
    due = due.filter(Q(check_time=None) | Q(check_time__lte=now - CHECK_INTERVAL))
    rows = due.order_by(F("check_time").asc(nulls_first=True)).values_list("pk", "site")

    @transaction.atomic
    def check(row: tuple[int, int]) -> None:
        permit_id, site_id = row
        hold_permits(site_id)
        if permit := due.filter(pk=permit_id).first():
            _record(measure(permit, now), now)

    return ticks.process_due("permits", rows, check)


def _record(use: Use, now: datetime) -> None:
    permit = use.permit
    warned = max(permit.warned_percent, use.warning_percent)
    Permit.objects.filter(pk=permit.pk).update(is_used_up=use.is_used_up, warned_percent=warned, check_time=now)
    if warned > permit.warned_percent:
        publish(
            events.QuotaReached(
                Cause(),
                site=permit.site_id,
                permit=permit.pk,
                percent=warned,
                used_m3=round(use.water.m3, 3),
                estimated_m3=round(use.water.estimated_m3, 3),
                runs_out_on=use.runs_out_on,
            )
        )


def refusals(device_ids: Collection[str], now: datetime) -> dict[str, Refused]:
    """Return the pumps that a permit keeps from starting, in one query."""
    placements = Placement.objects.filter(
        device__in=device_ids, end_time=None, site__permits__refuses_starts=True, site__permits__is_used_up=True
    )
    dated = placements.annotate(first_day=F("site__permits__start"), end_day=F("site__permits__end"))
    return {
        each.device_id: Refused(Reason.QUOTA_USED, _("It may start on {}.").format(each.end_day), until=each.end_day)
        for each in dated.select_related("device")
        if each.first_day <= periods.local_day(now, each.zone) < each.end_day
    }
