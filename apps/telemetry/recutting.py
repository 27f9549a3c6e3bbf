"""Computes stored windows again: one device's after its time zone has changed, and everyone's after an upgrade."""

from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from apps.core import locks, sql, ticks
from apps.core.publishing import publish_all
from apps.telemetry import amounts, day_rows, days, horizon_day, periods, statistics, store, windows
from apps.telemetry.day_rows import DayKey, DayRow, Zones
from apps.telemetry.models import WINDOW_MODELS, DayWindow, Recut
from apps.telemetry.periods import Period
from apps.telemetry.shares import LONGEST_GAP
from apps.telemetry.statistics import Statistics

DAYS_PER_STEP = 10  # in one transaction, so that the lane is not held up
SECONDS_PER_TICK = 2  # of every five, so that the other ticks still get workers
DEVICES_PER_TICK = 200
# It adds the values that an upgrade brings to a span, and returns the earliest time whose amounts that has changed.
AddValues = Callable[[store.Span], datetime | None]


class RecutProgress(NamedTuple):
    days_done: int
    days: int

    @property
    def percent(self) -> int:
        return 100 * self.days_done // self.days


def for_new_zone(device_id: str) -> None:
    if horizon := days.horizon():
        with transaction.atomic():
            locks.hold_devices([device_id])
            horizon_day.fit(device_id, horizon, days.zones_of([device_id]))
    stored = DayWindow.objects.filter(device_id=device_id).values_list("start", flat=True)
    # Zones differ by up to 26 hours, so a day's values may now belong to a day that had none.
    keys = sorted({(device_id, day + timedelta(shift)) for day in stored for shift in range(-2, 3)})
    for first in range(0, len(keys), DAYS_PER_STEP):
        with transaction.atomic():
            locks.hold_devices([device_id])
            chunk = keys[first : first + DAYS_PER_STEP]
            zones = days.zones_of([device_id])
            day_rows.save(days.compute(chunk, zones).items(), day_rows.load(chunk), zones)


def progress() -> RecutProgress | None:
    """Return how far an upgrade's recut is, or None. A device's last day counts as done only once the device is."""
    ((total, left),) = sql.fetch(
        "SELECT sum(last_day - first_day + 1),"
        " sum(greatest(last_day - next_day + 1, 1)) FILTER (WHERE next_day IS NOT NULL) FROM window_recuts"
    )
    return RecutProgress(total - left, total) if left else None


def first_outdated_day(device_id: str) -> date:
    """From this day on, the device's sums and means may still be those of an earlier version."""
    return Recut.objects.filter(device=device_id).values_list("next_day", flat=True).first() or date.max


def advance(add_values: AddValues) -> None:
    """Recut some days. The device that was tried longest ago goes first, so that a failing one blocks no other."""
    waiting = Recut.objects.exclude(next_day=None).order_by("update_time", "pk")
    if device_ids := list(waiting.values_list("pk", flat=True)[:DEVICES_PER_TICK]):
        ticks.process_due("recut", device_ids, lambda device_id: _step(device_id, add_values), SECONDS_PER_TICK)
    else:
        Recut.objects.filter(next_day=None).delete()


def _step(device_id: str, add_values: AddValues) -> bool:
    Recut.objects.filter(device=device_id).update(update_time=timezone.now())
    with transaction.atomic():
        if not locks.try_devices([device_id]):
            return False
        recut = Recut.objects.filter(device=device_id).first()
        if not recut or not recut.next_day:
            return False
        zones = days.zones_of([device_id])
        if recut.next_day == recut.first_day:
            amounts.fit_extents(device_id)
        zone, horizon = zones[device_id], days.horizon()
        earliest = periods.first_whole_day(horizon, zone) if horizon else date.min  # The days before stay as they are.
        first = max(recut.next_day, earliest)
        end = first + timedelta(DAYS_PER_STEP)
        if since := add_values((device_id, periods.midnight(first, zone), periods.midnight(end, zone))):
            first = max(min(first, periods.local_day(since - timedelta.resolution, zone)), earliest)
        chunk = periods.days_between(first, end)
        _save_days(days.compute([(device_id, day) for day in chunk], zones), zones)

        newest = DayWindow.objects.filter(device=device_id).aggregate(day=Max("start"))["day"]
        recut.next_day = chunk[-1] + timedelta(1) if newest and newest > chunk[-1] else None
        for length in (periods.WEEK, periods.MONTH):
            for period in {Period.around(length, day) for day in chunk}:
                if not recut.next_day or period.end <= recut.next_day:
                    _roll_up_period(device_id, period, zones)
        recut.save()
    return recut.next_day is not None


def _has_ended(end_time: datetime) -> bool:
    return end_time + LONGEST_GAP <= timezone.now()


def _save_days(new: Mapping[DayKey, Statistics], zones: Zones) -> None:
    """A finalised day stays so, and only the ledger gets its new sums. Any other day is published when it ends."""
    old = day_rows.load(new)
    unpublished = {}
    changed = []
    with_new_sums = []
    for key, summaries in new.items():
        day = DayRow(*key, *day_rows.bounds(key, zones), finalized=True)
        before = old.get(key)
        is_final = (not before.due_time and before.bounds == day.bounds) if before else _has_ended(day.end_time)
        stored = statistics.decode(before.statistics) if before else {}
        if not is_final:
            unpublished[key] = summaries
        elif summaries != stored:
            day.revision = before.revision + 1 if before else 1
            day.fill(summaries)
            changed.append(day)
            if _without_means(summaries) != _without_means(stored):
                with_new_sums.append(day)
    day_rows.write(changed)
    day_rows.save(unpublished.items(), old, zones)
    publish_all(windows.finalised_event(periods.DAY, day, recut=True) for day in with_new_sums)


def _without_means(summaries: Statistics) -> dict[str, object]:
    return {variable: figures | {"mean": None} for variable, figures in statistics.describe(summaries).items()}


def _roll_up_period(device_id: str, period: Period, zones: Zones) -> None:
    stored = WINDOW_MODELS[period.length].objects.filter(device=device_id, start=period.start)
    contents = windows.day_contents([(device_id, day) for day in period.days])
    if window := stored.first():
        counted = statistics.roll_up(statistics.decode(contents[key]) for key in sorted(contents))
        before = statistics.decode(window.statistics) if window.statistics else {}
        has_lost_days = any(name not in counted or counted[name].count < before[name].count for name in before)
        if not window.due_time and not has_lost_days:
            windows.roll_up(period.length, [window])
    elif contents:
        day_rows.make_due(period.length, contents, zones)
        if _has_ended(period.bounds(zones[device_id])[1]):
            windows.roll_up(period.length, list(stored))
