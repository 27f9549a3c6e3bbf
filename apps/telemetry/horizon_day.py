"""Joins the days that a purge has frozen to the later ones, when a device's time zone changes.

The frozen days keep their old bounds. So the last of them is lengthened or shortened to meet the first day of the new
zone, and no hour is lost or counted twice.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from apps.telemetry import amounts, day_rows, days, periods, shares, statistics, store
from apps.telemetry.day_rows import DayRow, Zones
from apps.telemetry.statistics import Statistics

ROUNDING = 1e-6  # What is left of a share after a subtraction is zero if it is smaller.


def fit(device_id: str, horizon: datetime, zones: Zones) -> None:
    """Fit the last frozen day, and compute the next few again. The caller holds the device's lock."""
    first = periods.first_whole_day(horizon, zones[device_id])
    frozen_key, *keys = ((device_id, first + timedelta(shift)) for shift in range(-1, 3))
    old = day_rows.load([frozen_key, *keys])
    day = old.pop(frozen_key, None)
    start, _ = day_rows.bounds(keys[0], zones)
    _, end = day_rows.bounds(keys[-1], zones)
    is_recut = all(row.bounds == day_rows.bounds(key, zones) for key, row in old.items())
    if is_recut and (day is None or day.end_time == start):
        return

    # Zones differ by up to 26 hours, so the old days but the last lie within the new ones, or before them.
    replaced = [old[key] for key in keys[:-1] if key in old]
    if day is None:  # It was empty, or has been purged.
        until = min([start, *(row.start_time for row in replaced)])
        day = DayRow(*frozen_key, until - timedelta(1), until, revision=0)
    replaced_until = max(row.end_time for row in (day, *replaced))
    new = days.compute(keys, zones)
    before = [statistics.decode(row.statistics) for row in (day, *replaced)]
    summaries = _readings(day, start, horizon)
    for amount in shares.AMOUNTS:
        later = amounts.total_within(amount, (device_id, replaced_until, end))
        share = _sum(amount, before) + later - _sum(amount, new.values())
        statistics.set_share(summaries, amount, share if share > ROUNDING else 0.0)

    day_rows.save(new.items(), old, zones)
    if summaries or day.revision:
        day.end_time = day.due_time = start
        day.revision += 1
        day.fill(summaries)
        day_rows.write([day])
        for length in (periods.WEEK, periods.MONTH):
            day_rows.make_due(length, [frozen_key], zones)


def _readings(day: DayRow, end: datetime, horizon: datetime) -> Statistics:
    """A day that has lost some of its values keeps the readings that it has counted, and can only get more."""
    since, counted = day.start_time, {}
    if day.start_time < horizon:
        since, counted = day.end_time, statistics.decode(day.statistics)
    samples = store.by_stream([(day.device_id, since, end)]).values()
    more = statistics.summarise(((each.time.timestamp(), each.values) for each in samples), end.timestamp())
    return statistics.roll_up([counted, more])


def _sum(amount: str, some_days: Iterable[Statistics]) -> float:
    return sum(day[amount].sum for day in some_days if amount in day)
