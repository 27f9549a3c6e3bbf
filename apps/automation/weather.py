"""Reads the weather for a schedule's conditions."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TypedDict

from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.automation.models import Automation, SkipCondition
from apps.core import sql
from apps.devices import access
from apps.devices.models import Device, Swap
from apps.rules.transitions import OPERATORS
from apps.telemetry import amounts, latest, store, variable_reads
from apps.telemetry.shares import LONGEST_GAP

CLOCK_AHEAD = timedelta(minutes=5)  # A packet may be dated this far in the future.
MAX_READINGS = 100_000


class Outcome(models.TextChoices):
    MET = "met", _("The condition is met")
    NOT_MET = "not_met", _("The condition is not met")
    SILENT = "silent", _("The station has been silent for over 65 minutes")
    NO_READINGS = "no_readings", _("The station has sent no such reading in that time")
    HIDDEN = "hidden", _("Whoever set the condition may no longer see the station")
    FAILED = "failed", _("Qapu could not read the station's values")


class Finding(TypedDict):
    """A condition as it was at a run, with the value that it was compared with."""

    device_id: str | None
    variable: str
    statistic: str
    hours: int
    operator: str
    threshold: float
    value: float | None
    outcome: str


def read(automation: Automation, now: datetime) -> list[Finding]:
    """The caller holds no lock. A reading that fails or is slow gives up, so that the start goes ahead."""
    return [_judge(condition, now) for condition in automation.skip_if.select_related("station__device", "author")]


def met(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding["outcome"] == Outcome.MET]


def without_value(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding["value"] is None]


def _judge(condition: SkipCondition, now: datetime) -> Finding:
    finding = Finding(
        device_id=condition.device_id,
        variable=condition.variable,
        statistic=condition.statistic,
        hours=condition.hours,
        operator=condition.operator,
        threshold=condition.threshold,
        value=None,
        outcome=Outcome.FAILED.value,
    )

    def fill() -> None:
        outcome, finding["value"] = _compare(condition, now)
        finding["outcome"] = outcome.value

    sql.try_in_savepoint(fill)
    return finding


def _compare(condition: SkipCondition, now: datetime) -> tuple[Outcome, float | None]:
    if not condition.station or not access.may_see(condition.author, condition.station.device_id):
        return Outcome.HIDDEN, None
    device = condition.station.device
    newest = max((entry[0] for entry in latest.load([device.pk])[device.pk].values()), default=0)
    if newest < (now - LONGEST_GAP).timestamp():
        return Outcome.SILENT, None
    spans = _spans(device, condition.author, now - timedelta(hours=condition.hours), now + CLOCK_AHEAD)
    value = _statistic(condition.variable, condition.statistic, spans)
    if value is None:
        return Outcome.NO_READINGS, None
    value = round(value, 6)  # Fifty tips of 0.2 mm must not count as over 10 mm.
    return Outcome.MET if OPERATORS[condition.operator](value, condition.threshold) else Outcome.NOT_MET, value


def _spans(device: Device, user: User, start: datetime, end: datetime) -> list[store.Span]:
    """Return the station's devices with their times, oldest first, as far back as it has had its present owner."""
    swap = Swap.objects.filter(new=device, time__gt=start, time__lt=end).order_by("time").last()
    if swap and not device.ownerships.filter(end_time__gt=swap.time).exists():
        return [*_spans(swap.old, user, start, swap.time), (device.pk, swap.time, end)]
    start = max(start, access.since(user, device) or start)
    return [(device.pk, start, end)] if start < end else []


def _statistic(variable: str, statistic: str, spans: Sequence[store.Span]) -> float | None:
    values = [
        value
        for device_id, start, end in spans
        for _, value in variable_reads.series(device_id, variable, start, end, MAX_READINGS)
    ]
    if not values:
        return None
    if statistic == SkipCondition.Statistic.SUM:
        return math.fsum(amounts.total_within(variable, span) for span in spans)
    return {"min": min(values), "max": max(values), "last": values[-1]}[statistic]
