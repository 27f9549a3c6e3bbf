"""Keeps each device's days up to date. Callers hold the devices' locks.

Values that are newer than all of a device's others are added to their day, and their amounts are shared among the days
since the readings before them. Any other change replays the day from its stored values, and shares out again the
amounts on either side of it. So a day comes out the same for every order of arrival.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from apps.core import sql
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.telemetry import amounts, day_rows, events, latest, periods, shares, statistics, store
from apps.telemetry.amounts import CatchUpRow, Extent, Extents
from apps.telemetry.day_rows import DayKey, DayRow, Zones, horizon
from apps.telemetry.models import Horizon
from apps.telemetry.shares import Stretch
from apps.telemetry.statistics import Statistics
from apps.telemetry.store import Sample

__all__ = ["add", "compute", "freeze", "horizon", "replay", "share_catch_ups", "zones_of"]

DAYS_PER_READ = 50  # This bounds the memory of a replay.
LONGEST_SILENCE = timedelta(days=60)  # A longer one may reach past the horizon, which only a replay handles.
Days = dict[DayKey, Statistics]
DayShares = dict[tuple[DayKey, str], float]  # by day and amount


class Additions(NamedTuple):
    """What a batch adds to one day."""

    shares: list[tuple[str, float]]  # each with its amount's name
    samples: list[Sample]


def zones_of(device_ids: Collection[str]) -> dict[str, ZoneInfo]:
    rows = sql.fetch("SELECT device_id, time_zone FROM devices WHERE device_id = ANY(%s)", [list(device_ids)])
    return {device_id: ZoneInfo(name) for device_id, name in rows}


def add(samples: Sequence[Sample], imported: Collection[int] = ()) -> None:
    """Count samples whose values have just been stored. An `imported` stream's amounts may lie after its time."""
    arrivals: dict[str, list[Sample]] = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: sample.time):
        if sample.values:
            arrivals[sample.device_id].append(sample)
    if not arrivals:
        return
    zones = zones_of(arrivals)
    _publish_changes((sample.device_id, sample.time) for sample in samples if sample.values)
    extents = amounts.load_extents(arrivals)
    keys = {device_id: [_key(device_id, each.time, zones) for each in own] for device_id, own in arrivals.items()}
    old = day_rows.load({key for own in keys.values() for key in own})

    late = set()
    moved_extents = {}
    additions: dict[DayKey, Additions] = defaultdict(lambda: Additions([], []))
    for device_id, own in arrivals.items():
        days = [old.get(key) for key in keys[device_id]]
        is_imported = any(sample.stream_id in imported for sample in own)
        if is_imported or not _are_newest(own, days, extents[device_id], zones):
            late.update(keys[device_id])
            continue
        for key, sample in zip(keys[device_id], own, strict=True):
            additions[key].samples.append(sample)
        for amount, stretch in _extend(extents[device_id], own):
            moved_extents[device_id] = extents[device_id]
            for day, share in stretch.by_day(zones[device_id]):
                additions[device_id, day].shares.append((amount, share))

    old |= day_rows.load([key for key, each in additions.items() if not each.samples])
    amounts.save_extents(moved_extents)
    day_rows.save(_with_additions(additions, old, zones), old, zones)
    if late:
        _replay(late, zones)


def replay(rewritten: Collection[tuple[str, datetime]]) -> None:
    """Update the days and the latest values after the stored values of these (device, time) pairs have changed."""
    if not rewritten:
        return
    zones = zones_of({device_id for device_id, _ in rewritten})
    _publish_changes(rewritten)
    corrected = []
    for key, day in _replay({_key(device_id, time, zones) for device_id, time in rewritten}, zones).items():
        corrected.append(latest.CorrectedDay(key[0], *day_rows.bounds(key, zones), statistics.with_readings(day)))
    latest.correct(corrected)


def share_catch_ups(changed: Collection[CatchUpRow]) -> None:
    """Update the days of catch-ups that were added or deleted.

    The day in which each was read is replayed. So `add` finds that reading counted, and does not share it again.
    """
    if changed:
        zones = zones_of({row.device_id for row in changed})
        _replay({_key(row.device_id, row.device_time, zones) for row in changed}, zones, changed)
        publish(
            events.ReadingsChanged(
                Cause(), ranges=[(row.device_id, row.start_time, row.device_time) for row in changed]
            )
        )


def compute(keys: Collection[DayKey], zones: Zones) -> Days:
    """Compute these days from their stored values, and save nothing."""
    new, extents = _read(keys, zones)
    for amount, spans in _spans_by_amount(keys, extents, zones).items():
        _set_shares(new, _compute_shares(amount, spans, extents, zones))
    return new


def freeze(before: datetime) -> None:
    """Keep earlier days from changing. Once retention has removed their values, a replay would find them empty."""
    stored = Horizon.objects.first() or Horizon(time=before)
    stored.time = max(stored.time, before)
    stored.save()


def _publish_changes(changed: Iterable[tuple[str, datetime]]) -> None:
    """Give a range for each device and date, so that one old packet does not outdate all that came after it."""
    times = defaultdict(list)
    for device_id, time in changed:
        times[device_id, time.date()].append(time)
    ranges = [(device_id, min(own), max(own)) for (device_id, _), own in times.items()]
    publish(events.ReadingsChanged(Cause(), ranges=ranges))


def _key(device_id: str, time: datetime, zones: Zones) -> DayKey:
    return device_id, periods.local_day(time, zones[device_id])


def _are_newest(samples: list[Sample], days: list[DayRow | None], extents: Mapping[str, Extent], zones: Zones) -> bool:
    """Whether one device's samples come after all else in their days, and after all readings of their amounts."""
    if any(before.time == after.time for before, after in pairwise(samples)):
        return False
    for sample, day in zip(samples, days, strict=True):
        if day and sample.time.timestamp() <= day.newest_time:
            return False
        if day and day.bounds != day_rows.bounds((day.device_id, day.start), zones):
            return False
        gaps = [sample.time - extents[amount].end for amount in shares.amounts_read(sample.values) & extents.keys()]
        if not all(timedelta(0) < gap < LONGEST_SILENCE for gap in gaps):
            return False
    return True


def _extend(extents: dict[str, Extent], samples: list[Sample]) -> Iterator[tuple[str, Stretch]]:
    """Move a device's extents over its newest samples. A reading that booked nothing gives a stretch of zero."""
    for sample in samples:
        for amount in shares.amounts_read(sample.values):
            first, before = extents.get(amount) or (sample.time, sample.time - timedelta.resolution)
            extents[amount] = Extent(first, sample.time)
            yield amount, Stretch(before, sample.time, sample.values.get(amount, 0.0))


def _with_additions(
    additions: Mapping[DayKey, Additions], old: Mapping[DayKey, DayRow], zones: Zones
) -> Iterator[tuple[DayKey, Statistics]]:
    """Yield one day at a time. A batch's days together would take many megabytes."""
    for key, day in _decode(additions, old, zones):
        for amount, share in additions[key].shares:
            statistics.add_share(day, amount, share)
        end = day_rows.bounds(key, zones)[1].timestamp()
        for sample in additions[key].samples:
            statistics.add(day, sample.values, sample.time.timestamp(), end)
        yield key, day


def _decode(keys: Iterable[DayKey], old: Mapping[DayKey, DayRow], zones: Zones) -> Iterator[tuple[DayKey, Statistics]]:
    """Days that still have the bounds of a former time zone are left out, since they are about to be replayed."""
    for key in keys:
        if key not in old:
            yield key, {}
        elif old[key].bounds == day_rows.bounds(key, zones):
            yield key, statistics.decode(old[key].statistics)


def _replay(keys: Collection[DayKey], zones: Zones, catch_ups: Collection[CatchUpRow] = ()) -> Days:
    new, extents = _read(keys, zones)
    day_shares: DayShares = {}
    for amount, spans in _spans_by_amount(keys, extents, zones).items():
        found = list(zip(spans, amounts.readings_around(amount, spans, extents), strict=True))
        affected = [_widen(span, readings, extents[span[0]][amount], zones) for span, readings in found]
        for row in catch_ups:
            if row.variable == amount and amount in extents[row.device_id]:
                affected.append(_whole_days(row.device_id, row.start_time, row.device_time, zones))
        day_shares |= _compute_shares(amount, affected, extents, zones)
        for (device_id, _, end), readings in found:  # A recompute may have removed the newest readings.
            if not readings:
                extents[device_id].pop(amount, None)
            elif readings[-1].time < end:
                extents[device_id][amount] = extents[device_id][amount]._replace(end=readings[-1].end)

    neighbours = {key for key, _ in day_shares} - new.keys()
    old = day_rows.load(new.keys() | neighbours)
    changed = new | dict(_decode(neighbours, old, zones))
    _set_shares(changed, day_shares)
    amounts.save_extents(extents)
    day_rows.save(changed.items(), old, zones)
    return new


def _read(keys: Collection[DayKey], zones: Zones) -> tuple[Days, Extents]:
    """Summarise the days without their shares, and load their devices' extents, widened to cover them."""
    days: Days = {}
    ordered = sorted(keys)
    for first in range(0, len(ordered), DAYS_PER_READ):
        bounds = {key: day_rows.bounds(key, zones) for key in ordered[first : first + DAYS_PER_READ]}
        packets = defaultdict(list)
        for sample in store.by_stream([(key[0], *times) for key, times in bounds.items()]).values():
            packets[_key(sample.device_id, sample.time, zones)].append((sample.time.timestamp(), sample.values))
        days |= {key: statistics.summarise(packets[key], end.timestamp()) for key, (_, end) in bounds.items()}

    extents = amounts.load_extents({device_id for device_id, _ in keys})
    for (device_id, _), day in days.items():
        for name in shares.AMOUNT_OF.keys() & day.keys():
            earliest = datetime.fromtimestamp(day[name].first_time, UTC)
            newest = datetime.fromtimestamp(day[name].last_time, UTC)
            start, end = extents[device_id].get(shares.AMOUNT_OF[name]) or (earliest, newest)
            extents[device_id][shares.AMOUNT_OF[name]] = Extent(min(start, earliest), max(end, newest))
    return days, extents


def _spans_by_amount(keys: Collection[DayKey], extents: Extents, zones: Zones) -> dict[str, list[store.Span]]:
    """Join consecutive days into spans, and return for each amount the spans in which it can have a share."""
    joined: list[store.Span] = []
    for device_id, day in sorted(keys):
        start, end = day_rows.bounds((device_id, day), zones)
        if joined and joined[-1][0] == device_id and joined[-1][2] == start:
            _, start, _ = joined.pop()
        joined.append((device_id, start, end))
    spans = defaultdict(list)
    for device_id, start, end in joined:
        for amount, extent in extents[device_id].items():
            if extent.start <= end and extent.end >= start:
                spans[amount].append((device_id, start, end))
    return spans


def _widen(span: store.Span, readings: Sequence[shares.Reading], extent: Extent, zones: Zones) -> store.Span:
    """Return the days whose shares a change within the span can move: those from the reading before to the next."""
    device_id, start, end = span
    earliest = min([start - timedelta.resolution, *(reading.time for reading in readings[:1])])
    if readings and readings[-1].time >= end:
        furthest = readings[-1].time
    else:
        furthest = max([end - timedelta.resolution, extent.end, *(reading.end for reading in readings[-1:])])
    return _whole_days(device_id, earliest, furthest, zones)


def _whole_days(device_id: str, first: datetime, last: datetime, zones: Zones) -> store.Span:
    start, _ = day_rows.bounds(_key(device_id, first, zones), zones)
    _, end = day_rows.bounds(_key(device_id, last, zones), zones)
    return device_id, start, end


def _compute_shares(amount: str, spans: Sequence[store.Span], extents: Extents, zones: Zones) -> DayShares:
    """Return the share of every day in spans of whole days."""
    day_shares: DayShares = {}
    shared_since = Horizon.objects.values_list("shared_since", flat=True).first()
    all_readings = amounts.readings_around(amount, spans, extents)
    all_catch_ups = amounts.load_catch_ups(amount, spans)
    for (device_id, start, end), readings, catch_ups in zip(spans, all_readings, all_catch_ups, strict=True):
        zone = zones[device_id]
        totals = dict.fromkeys(periods.days_between(periods.local_day(start, zone), periods.local_day(end, zone)), 0.0)
        # A stored reading past the extent has yet to reach the window stage, which will add its shares.
        counted = [reading for reading in readings if reading.time <= extents[device_id][amount].end]
        stretches = shares.spread(counted, catch_ups)
        if shared_since and (first := periods.first_whole_day(shared_since, zone)) in totals:
            # The days before this one cannot change, so it takes their share of an amount that was read after them.
            midnight = periods.midnight(first, zone)
            totals[first] = sum((each.share(each.start, midnight) for each in stretches if each.end >= midnight), 0.0)
        for stretch in stretches:
            for day, share in stretch.by_day(zone, start, end):
                totals[day] += share
        day_shares |= {((device_id, day), amount): total for day, total in totals.items()}
    return day_shares


def _set_shares(days: Days, day_shares: DayShares) -> None:
    for (key, amount), share in day_shares.items():
        if key in days:
            statistics.set_share(days[key], amount, share)
