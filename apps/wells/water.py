"""Adds up the water that was drawn: all of WATER_DELTA, and what irrigations estimated from the pump's nameplate."""

import math
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from django.db.models import Q, Sum

from apps.irrigation.models import Spell
from apps.irrigation.usage import WATER
from apps.telemetry import history, periods
from apps.telemetry.history import Span

MOST_PERIODS = 1000


class Water(NamedTuple):
    m3: float
    estimated_m3: float  # the part that is from the nameplate
    unknown_hours: float  # of running, with neither a reading nor a nameplate


def used(spans: Sequence[Span]) -> Water:
    """The spans begin and end where spells do: at local midnights and handovers."""
    if not spans:
        return Water(0, 0, 0)
    # A day that a span only partly covers begins before it. Day windows outlast the values.
    first = min(span.start for span in spans) - timedelta(days=2)
    days, _ = history.periods_of(spans, periods.DAY, WATER, first, None, MOST_PERIODS)
    metered = math.fsum(day.summary.sum for day in days)
    sums = Spell.objects.filter(starting_in(spans)).aggregate(
        estimated=Sum("nameplate_m3", default=0), unknown=Sum("seconds", filter=Q(m3=None), default=0)
    )
    return Water(metered + float(sums["estimated"]), float(sums["estimated"]), float(sums["unknown"]) / 3600)


def starting_in(spans: Sequence[Span]) -> Q:
    within = [Q(device=span.device_id, start_time__gte=span.start, start_time__lt=span.end) for span in spans]
    return Q(Q(pk__in=[]), *within, _connector=Q.OR)
