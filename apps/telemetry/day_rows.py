"""Loads and saves the rows of `windows_1d`, and sets when they, their weeks and their months are finalised."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import msgspec
from django.utils import timezone

from apps.core import sql
from apps.telemetry import periods
from apps.telemetry.models import WINDOW_MODELS, DayWindow, Horizon
from apps.telemetry.periods import Period
from apps.telemetry.shares import LONGEST_GAP
from apps.telemetry.statistics import Statistics, decode, encode

DayKey = tuple[str, date]
Zones = Mapping[str, ZoneInfo]
STOP_WAITING = """
    UPDATE {table} w SET due_time = end_time
    WHERE device_id = ANY(%(devices)s) AND start >= %(since)s AND due_time > end_time AND EXISTS (
        SELECT FROM windows_1d later WHERE later.device_id = w.device_id AND later.start > w.start
        AND later.newest_time >= date_part('epoch', w.end_time)
    )
"""


class DayRow(msgspec.Struct):
    device_id: str
    start: date
    start_time: datetime
    end_time: datetime
    due_time: datetime | None = None
    finalized: bool = False
    revision: int = 1
    newest_time: float = 0
    statistics: bytes = encode({})

    @property
    def bounds(self) -> tuple[datetime, datetime]:
        return self.start_time, self.end_time

    def fill(self, summaries: Statistics) -> None:
        self.newest_time = max([summary.last_time for summary in summaries.values()], default=0.0)
        self.statistics = encode(summaries)


COLUMNS = DayRow.__struct_fields__  # Its fields are named after the table's columns.


def horizon() -> datetime | None:
    return Horizon.objects.values_list("time", flat=True).first()


def bounds(key: DayKey, zones: Zones) -> tuple[datetime, datetime]:
    device_id, day = key
    return periods.midnight(day, zones[device_id]), periods.midnight(day + timedelta(1), zones[device_id])


def load(keys: Collection[DayKey]) -> dict[DayKey, DayRow]:
    if not keys:
        return {}
    query = (
        "SELECT day.* FROM unnest(%s::varchar[], %s::date[]) AS k(device_id, start), LATERAL"
        f" (SELECT {', '.join(COLUMNS)} FROM windows_1d WHERE device_id = k.device_id AND start = k.start OFFSET 0) day"
    )
    return {(row[0], row[1]): DayRow(*row) for row in sql.fetch(query, sql.columns(keys))}


def write(days: Iterable[DayRow]) -> None:
    sql.upsert(DayWindow, COLUMNS, [msgspec.structs.astuple(day) for day in days], key=["device_id", "start"])


def save(new: Iterable[tuple[DayKey, Statistics]], old: Mapping[DayKey, DayRow], zones: Zones) -> None:
    """Store these days. One that was finalised is finalised again, as a new revision."""
    now = timezone.now()
    changed = []
    reopened = []
    with_first_reading = set()  # devices whose day had only shares so far
    read_horizon = cache(horizon)
    for key, summaries in new:
        day = DayRow(*key, *bounds(key, zones))
        before = old.get(key)
        frozen = read_horizon() if now.date() - day.start > timedelta(7) else None
        if (before is None and not summaries) or (frozen and day.start_time < frozen):
            continue
        is_same_time = before is not None and before.bounds == day.bounds
        if before and before.finalized:
            if is_same_time and decode(before.statistics) == summaries:
                continue
            day.finalized = day.end_time <= now
            day.revision = before.revision + 1
        elif before:
            day.revision = before.revision
        if before and is_same_time and not before.finalized:
            day.due_time = before.due_time
        else:
            day.due_time = day.end_time + LONGEST_GAP
            reopened.append(key)
        if before and not before.newest_time:
            with_first_reading.add(day.device_id)
        day.fill(summaries)
        changed.append(day)
    write(changed)
    for length in (periods.WEEK, periods.MONTH):
        make_due(length, reopened, zones)
    if device_ids := with_first_reading | {device_id for device_id, _ in reopened}:
        _stop_waiting(device_ids, now)


def make_due(length: str, days: Iterable[DayKey], zones: Zones) -> None:
    """Have the weeks or months around these days rolled up when they end, or at once if they have."""
    rows = []
    for device_id, period in {(device_id, Period.around(length, day)) for device_id, day in days}:
        start_time, end_time = period.bounds(zones[device_id])
        rows.append((device_id, period.start, start_time, end_time, end_time + LONGEST_GAP))
    names = ["device_id", "start", "start_time", "end_time", "due_time"]
    sql.upsert(WINDOW_MODELS[length], names, rows, key=["device_id", "start"])


def _stop_waiting(device_ids: Collection[str], now: datetime) -> None:
    """A period waits for the first packet after its end, which brings its last share of each amount."""
    for length, model in WINDOW_MODELS.items():
        since = periods.first_day(length, now.date() - timedelta(2))  # Any earlier one is due by now.
        sql.execute(STOP_WAITING.format(table=model._meta.db_table), {"devices": list(device_ids), "since": since})
