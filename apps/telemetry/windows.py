"""Reads days, weeks and months, and finalises them when they end."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet

from apps.core import locks, sql, ticks
from apps.core.envelope import Cause
from apps.core.publishing import publish_all
from apps.telemetry import day_rows, events, periods, statistics
from apps.telemetry.day_rows import DayKey, DayRow
from apps.telemetry.models import WINDOW_MODELS, Window
from apps.telemetry.periods import Period

PERIODS_PER_READ = 50


def day_contents(keys: Collection[DayKey]) -> dict[DayKey, bytes]:
    """Return the encoded statistics of those days that have a window."""
    return {key: day.statistics for key, day in day_rows.load(keys).items()}


def summaries(length: str, windows: Sequence[Window], variable: str) -> Iterator[tuple[Window, statistics.Summary]]:
    """Yield the windows in which the variable has a value. A week or month that is still open is rolled up here."""
    is_open = {window.pk for window in windows if length != periods.DAY and window.due_time}
    days = day_contents([(device_id, day) for device_id, start in is_open for day in Period(length, start).days])
    for window in windows:
        contents = [window.statistics]
        if window.pk in is_open:
            contents = [days.get((window.device_id, day)) for day in Period(length, window.start).days]
        found = statistics.roll_up(statistics.decode_only(content, variable) for content in contents if content)
        if found:
            yield window, found[variable]


def _due(length: str, now: datetime) -> QuerySet:
    return WINDOW_MODELS[length].objects.filter(due_time__lte=now)


def count_due(now: datetime) -> int:
    return sum(_due(length, now).count() for length in periods.LENGTHS)


def close_due(now: datetime, busy: QuerySet) -> None:
    """Finalise the periods that have ended or were replayed, except for the `busy` devices, whose packets wait."""
    device_ids = {
        device_id
        for length in periods.LENGTHS
        for device_id in _due(length, now).exclude(device_id__in=busy).values_list("device_id", flat=True)[:20_000]
    }
    ticks.process_due("windows", locks.by_slot(device_ids), lambda group: _close_some(group, now))


@transaction.atomic
def _close_some(device_ids: list[str], now: datetime) -> bool:
    """Finalise the devices' days and some of their longer periods. Return whether there may be more."""
    if not locks.try_devices(device_ids):
        return False
    due_days = _due(periods.DAY, now).filter(device_id__in=device_ids)
    closed = {periods.DAY: list(due_days)}
    due_days.update(finalized=True, due_time=None, update_time=now)
    for length in (periods.WEEK, periods.MONTH):
        closed[length] = list(_due(length, now).filter(device_id__in=device_ids)[:PERIODS_PER_READ])
        roll_up(length, closed[length])
    publish_all(finalised_event(length, window) for length, windows in closed.items() for window in windows)
    return PERIODS_PER_READ in (len(closed[periods.WEEK]), len(closed[periods.MONTH]))


def finalised_event(length: str, window: Window | DayRow, *, recut: bool = False) -> events.PeriodFinalised:
    return events.PeriodFinalised(
        Cause.of_device(window.device_id),
        period=length,
        values=statistics.describe(statistics.decode(window.statistics or b"")),
        start=window.start,
        start_time=window.start_time,
        end_time=window.end_time,
        revision=window.revision,
        recut=recut,
    )


def roll_up(length: str, windows: list[Window]) -> None:
    keys = {window.pk: [(window.device_id, day) for day in Period(length, window.start).days] for window in windows}
    days = day_contents([key for period in keys.values() for key in period])
    rows = []
    for window in windows:
        total = statistics.roll_up(statistics.decode(days[key]) for key in keys[window.pk] if key in days)
        if window.statistics and statistics.decode(window.statistics) != total:
            window.revision += 1
        window.statistics = statistics.encode(total)
        rows.append((*window.pk, window.revision, window.statistics))
    if rows:
        sql.execute(
            f"UPDATE {WINDOW_MODELS[length]._meta.db_table} w SET revision = n.revision, statistics = n.statistics,"
            " finalized = true, due_time = NULL, update_time = statement_timestamp()"
            " FROM unnest(%s::varchar[], %s::date[], %s::int4[], %b::bytea[]) n(device_id, start, revision, statistics)"
            " WHERE (w.device_id, w.start) = (n.device_id, n.start)",
            sql.columns(rows),
        )
