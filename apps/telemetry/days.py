"""Keeps `windows_1d` up to date. Callers hold the devices' locks.

Values that follow all of a day's others are added to it. Any other change replays the day from its stored values, so
a day comes out the same for every order of arrival.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import msgspec
from django.db import transaction
from django.utils import timezone

from apps.core import locks, sql
from apps.telemetry import latest, periods, statistics, store
from apps.telemetry.models import WINDOW_MODELS, DayWindow, Horizon
from apps.telemetry.periods import Period
from apps.telemetry.store import Sample

Key = tuple[str, date]
COLUMNS = {
    "device_id": "varchar",
    "start": "date",
    "start_time": "timestamptz",
    "end_time": "timestamptz",
    "finalized": "bool",
    "revision": "int4",
    "newest_time": "float8",
    "statistics": "bytea",
}
DAYS_A_RECUT = 20  # in one transaction, so that the lane is not held up
DAYS_A_READ = 50  # bounds the memory of a replay


class Day(msgspec.Struct):
    device_id: str
    start: date
    start_time: datetime
    end_time: datetime
    finalized: bool = False
    revision: int = 1
    newest_time: float = 0
    content: bytes = statistics.encode({})


def zones_of(device_ids: Collection[str]) -> dict[str, ZoneInfo]:
    rows = sql.fetch("SELECT device_id, time_zone FROM devices WHERE device_id = ANY(%s)", [list(device_ids)])
    return {device_id: ZoneInfo(name) for device_id, name in rows}


def add(samples: Sequence[Sample]) -> None:
    """Count samples whose values have just been stored."""
    zones = zones_of({sample.device_id for sample in samples})
    arrivals: dict[Key, list[tuple[float, dict[str, float]]]] = defaultdict(list)
    for sample in samples:
        if sample.values:
            arrivals[_key(sample.device_id, sample.time, zones)].append((sample.time.timestamp(), sample.values))

    old = _load(arrivals)
    new, late = {}, []
    for key, arrived in arrivals.items():
        arrived.sort(key=lambda pair: pair[0])
        bounds = _bounds(key, zones)
        day = old.get(key) or Day(*key, *bounds)
        times = [day.newest_time, *(time for time, _ in arrived)]
        if (day.start_time, day.end_time) == bounds and all(before < after for before, after in pairwise(times)):
            new[key] = statistics.decode(day.content)
            for time, values in arrived:
                statistics.add(new[key], values, time)
        else:
            late.append(key)
    _save(new | _summarise(late, zones), old, zones)


def replay(rewritten: Collection[tuple[str, datetime]]) -> None:
    """Follow a change to the stored values of these (device, time) pairs."""
    if rewritten:
        zones = zones_of({device_id for device_id, _ in rewritten})
        keys = {_key(device_id, time, zones) for device_id, time in rewritten}
        new = _summarise(sorted(keys), zones)
        _save(new, _load(keys), zones)
        latest.correct([latest.CorrectedDay(key[0], *_bounds(key, zones), day) for key, day in new.items()])


def recut(device_id: str) -> None:
    """Cut all of a device's days anew, after its time zone has changed."""
    stored = DayWindow.objects.filter(device_id=device_id).values_list("start", flat=True)
    # Zones differ by up to 26 hours, so a day's values may now belong to a day that had none.
    keys = sorted({(device_id, day + timedelta(shift)) for day in stored for shift in range(-2, 3)})
    for first in range(0, len(keys), DAYS_A_RECUT):
        with transaction.atomic():
            locks.hold_devices([device_id])
            some, zones = keys[first : first + DAYS_A_RECUT], zones_of([device_id])
            _save(_summarise(some, zones), _load(some), zones)


def horizon() -> datetime | None:
    return Horizon.objects.values_list("time", flat=True).first()


def freeze(before: datetime) -> None:
    """Before their values are removed: a replay would then take these days for empty."""
    stored = Horizon.objects.first() or Horizon(time=before)
    stored.time = max(stored.time, before)
    stored.save()


def _key(device_id: str, time: datetime, zones: dict[str, ZoneInfo]) -> Key:
    return device_id, periods.local_day(time, zones[device_id])


def _bounds(key: Key, zones: dict[str, ZoneInfo]) -> tuple[datetime, datetime]:
    device_id, day = key
    return periods.midnight(day, zones[device_id]), periods.midnight(day + timedelta(1), zones[device_id])


def _load(keys: Collection[Key]) -> dict[Key, Day]:
    if not keys:
        return {}
    query = (
        "SELECT day.* FROM unnest(%s::varchar[], %s::date[]) AS k(device_id, start), LATERAL"
        f" (SELECT {', '.join(COLUMNS)} FROM windows_1d WHERE device_id = k.device_id AND start = k.start OFFSET 0) day"
    )
    return {(row[0], row[1]): Day(*row) for row in sql.fetch(query, sql.columns(keys))}


def _summarise(keys: Sequence[Key], zones: dict[str, ZoneInfo]) -> dict[Key, statistics.Statistics]:
    summaries: dict[Key, statistics.Statistics] = {}
    for first in range(0, len(keys), DAYS_A_READ):
        some = keys[first : first + DAYS_A_READ]
        found = defaultdict(list)
        for sample in store.read([(key[0], *_bounds(key, zones)) for key in some]):
            found[_key(sample.device_id, sample.time, zones)].append((sample.time.timestamp(), sample.values))
        summaries |= {key: statistics.summarise(found[key]) for key in some}
    return summaries


def _save(new: dict[Key, statistics.Statistics], old: dict[Key, Day], zones: dict[str, ZoneInfo]) -> None:
    now = timezone.now()
    rows, reopened = [], []
    is_old = any(now.date() - day > timedelta(7) for _, day in new)
    frozen = horizon() if is_old else None
    for key, summaries in new.items():
        start_time, end_time = _bounds(key, zones)
        before = old.get(key)
        if (before is None and not summaries) or (frozen and start_time < frozen):
            continue
        finalized, revision = (before.finalized, before.revision) if before else (False, 1)
        is_recut = before is not None and (before.start_time, before.end_time) != (start_time, end_time)
        if before and finalized:
            if not is_recut and statistics.decode(before.content) == summaries:
                continue
            finalized, revision = end_time <= now, revision + 1
        if before is None or before.finalized or is_recut:
            reopened.append(key)
        newest_time = max([summary.last_time for summary in summaries.values()], default=0.0)
        content = statistics.encode(summaries)
        rows.append((*key, start_time, end_time, finalized, revision, newest_time, content, end_time))
    sql.upsert(DayWindow, COLUMNS | {"due_time": "timestamptz"}, rows, key=["device_id", "start"])
    for length in (periods.WEEK, periods.MONTH):
        _make_due(length, reopened, zones)


def _make_due(length: str, days: Iterable[Key], zones: dict[str, ZoneInfo]) -> None:
    """Have the weeks or months around these days rolled up when they end, or at once if they have."""
    rows = []
    for device_id, period in {(device_id, Period.around(length, day)) for device_id, day in days}:
        start_time, end_time = period.bounds(zones[device_id])
        rows.append((device_id, period.start, start_time, end_time, end_time))
    types = {"device_id": "varchar", "start": "date"} | dict.fromkeys(
        ("start_time", "end_time", "due_time"), "timestamptz"
    )
    sql.upsert(WINDOW_MODELS[length], types, rows, key=["device_id", "start"])
