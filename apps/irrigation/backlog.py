"""Keeps the ranges of time whose irrigations are out of date, and hands them out in portions."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from django.db.models import Min, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from apps.core import sql
from apps.irrigation.models import Outdated
from apps.telemetry.history import BEGINNING, END
from apps.telemetry.store import Span

LONGEST_STEP = timedelta(days=7)  # of one device in one transaction
DAYS_PER_STEP = 100  # of all devices together, which bounds the memory
DEVICES_PER_STEP = 100
RETRY_AFTER = timedelta(minutes=1)
HISTORY_AGE = timedelta(days=2)  # A change to older time is an import or a recompute, which no running pump waits for.
ADD = """
    INSERT INTO irrigation_backlog (device_id, since, until, is_history)
    SELECT device_id, since, until, until < %s
    FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[]) k(device_id, since, until)
    WHERE (SELECT kind FROM devices WHERE device_id = k.device_id) <> 'weather_station'
"""
# Spells and their charges outlive a purge of the windows.
ADD_HISTORY = """
    INSERT INTO irrigation_backlog (device_id, since, until, is_history)
    SELECT device_id, greatest(min(start_time), %(since)s), least(max(end_time), %(until)s), true
    FROM (
        SELECT device_id, start_time, end_time FROM windows_1d
        UNION ALL SELECT device_id, start_time, end_time FROM irrigation_spells
    ) known JOIN devices USING (device_id)
    WHERE device_id = ANY(%(devices)s) AND kind <> 'weather_station'
    AND end_time > %(since)s AND start_time <= %(until)s
    GROUP BY device_id
"""


def add(ranges: Collection[tuple[str, datetime, datetime]]) -> None:
    """Each range is a device, with the first and the last time at which something has changed."""
    if ranges:
        sql.execute(ADD, [timezone.now() - HISTORY_AGE, *sql.columns(ranges)])


def add_history(device_ids: Iterable[str], since: datetime = BEGINNING, until: datetime = END) -> None:
    """Have these devices' past worked out again, behind their new packets."""
    sql.execute(ADD_HISTORY, {"devices": list(device_ids), "since": since, "until": until})


def next_devices(busy: QuerySet, importing: QuerySet | None = None, *, is_behind: bool = False) -> list[str]:
    """Return some devices with outdated ranges, but not the `busy` ones. Those with new packets come first.

    While the chain `is_behind`, a range waits for a minute, so that one update serves several of its device's packets.
    """
    waiting = Outdated.objects.exclude(device_id__in=busy).exclude(failed_time__gt=timezone.now() - RETRY_AFTER)
    if is_behind:
        waiting = waiting.filter(create_time__lt=Now() - timedelta(minutes=1))
    history = waiting.filter(is_history=True)
    if importing is not None:
        history = history.exclude(device_id__in=importing)
    return _longest_waiting(waiting.filter(is_history=False)) or _longest_waiting(history)


def _longest_waiting(ranges: QuerySet[Outdated]) -> list[str]:
    ranked = ranges.values("device_id").annotate(oldest=Min("id")).order_by("oldest")
    return list(ranked.values_list("device_id", flat=True)[:DEVICES_PER_STEP])


def take(device_ids: Collection[str]) -> list[Span]:
    """Remove one span from the backlog of each device, or of as many as a step can take. Hold `Lock.IRRIGATIONS`."""
    by_device = defaultdict(list)
    stored = Outdated.objects.filter(device_id__in=device_ids).order_by("is_history", "since")
    for row in stored.values_list("id", "device_id", "since", "until", "is_history", named=True):
        by_device[row.device_id].append(row)
    spans: list[Span] = []
    finished: list[int] = []
    shortened: list[Outdated] = []
    days = 0
    for device_id in filter(by_device.get, device_ids):
        first = by_device[device_id][0]
        limit = first.since + LONGEST_STEP
        rows = [row for row in by_device[device_id] if first.since <= row.since < limit]
        rows = [row for row in rows if row.is_history == first.is_history]
        end = min(max(row.until for row in rows) + timedelta.resolution, limit)
        days += (end - first.since).days + 1
        if spans and days > DAYS_PER_STEP:
            break
        spans.append((device_id, first.since, end))
        finished += [row.id for row in rows if row.until < end]
        shortened += [Outdated(id=row.id, since=end, failed_time=None) for row in rows if row.until >= end]
    sql.execute("DELETE FROM irrigation_backlog WHERE id = ANY(%s)", [finished])
    Outdated.objects.bulk_update(shortened, ["since", "failed_time"])
    return spans


def mark_failed(device_id: str) -> None:
    """Its ranges are tried again after a while, or with its next packet."""
    Outdated.objects.filter(device_id=device_id).update(failed_time=timezone.now())
