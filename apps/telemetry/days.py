"""Keeps each device's days up to date. Callers hold the devices' locks.

Values that follow all of a device's others are added to their day, and their amounts are shared among the days since
the readings before them. Any other change replays the day from its stored values, and shares out again the amounts
on either side of it. So a day comes out the same for every order of arrival.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from apps.core import sql
from apps.telemetry import amounts, day_rows, latest, periods, shares, statistics, store
from apps.telemetry.amounts import CatchUpRow, Extent, Extents
from apps.telemetry.day_rows import Day, Key, Zones, horizon
from apps.telemetry.models import Horizon
from apps.telemetry.shares import MOMENT, Stretch
from apps.telemetry.statistics import Statistics
from apps.telemetry.store import Sample

__all__ = ["add", "compute", "freeze", "horizon", "replay", "zones_of"]

DAYS_A_READ = 50  # bounds the memory of a replay
LONGEST_SILENCE = timedelta(days=60)  # a longer one may reach past the horizon, which only a replay minds
Sums = dict[Key, dict[str, float]]  # each day's share of some amounts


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
    zones, extents = zones_of(arrivals), amounts.load_extents(arrivals)
    keys = {device_id: [_key(device_id, s.time, zones) for s in own] for device_id, own in arrivals.items()}
    old = day_rows.load({key for own in keys.values() for key in own})

    late, moved = set(), {}
    booked: list[tuple[Key, str, float]] = []
    for device_id, own in arrivals.items():
        days = [old.get(key) for key in keys[device_id]]
        is_imported = any(sample.stream_id in imported for sample in own)
        if is_imported or not _follow(own, days, extents[device_id], zones[device_id]):
            late.update(keys.pop(device_id))
        elif stretches := list(_extend(extents[device_id], own)):
            moved[device_id] = extents[device_id]
            for amount, stretch in stretches:
                booked += [((device_id, day), amount, share) for day, share in stretch.by_day(zones[device_id])]

    own_days = {key for own in keys.values() for key in own}
    earlier = {key for key, _, _ in booked} - own_days
    old |= day_rows.load(earlier)
    new = _contents(own_days | earlier, old, zones)
    for key, amount, share in booked:
        if key in new:
            statistics.add_share(new[key], amount, share)
    for device_id, own_keys in keys.items():
        for key, sample in zip(own_keys, arrivals[device_id], strict=True):
            end = day_rows.bounds(key, zones)[1]
            statistics.add(new[key], sample.values, sample.time.timestamp(), end.timestamp())
    amounts.save_extents(moved)
    day_rows.save(new, old, zones)
    if late:
        _replay(late, zones)


def replay(rewritten: Collection[tuple[str, datetime]]) -> None:
    """Follow a change to the stored values of these (device, time) pairs."""
    if rewritten:
        zones = zones_of({device_id for device_id, _ in rewritten})
        new = _replay({_key(device_id, time, zones) for device_id, time in rewritten}, zones)
        latest.correct(
            [
                latest.CorrectedDay(key[0], *day_rows.bounds(key, zones), statistics.with_readings(day))
                for key, day in new.items()
            ]
        )


def share_catch_ups(changed: Collection[CatchUpRow]) -> None:
    """Update the days of catch-ups that were added or deleted.

    The day in which each was read is replayed. So `add` finds that reading counted, and does not share it again.
    """
    if changed:
        zones = zones_of({row.device_id for row in changed})
        _replay({_key(row.device_id, row.device_time, zones) for row in changed}, zones, changed)


def compute(keys: Collection[Key], zones: Zones) -> dict[Key, Statistics]:
    """These days, as their stored values give them."""
    new, extents = _read(keys, zones)
    for amount, spans in _ranges(keys, extents, zones).items():
        _set_shares(new, _sums(amount, spans, extents, zones))
    return new


def freeze(before: datetime) -> None:
    """Before their values are removed: a replay would then take these days for empty."""
    stored = Horizon.objects.first() or Horizon(time=before)
    stored.time = max(stored.time, before)
    stored.save()


def _key(device_id: str, time: datetime, zones: Zones) -> Key:
    return device_id, periods.local_day(time, zones[device_id])


def _follow(samples: list[Sample], days: list[Day | None], extents: Mapping[str, Extent], zone: ZoneInfo) -> bool:
    """Whether one device's samples come after all else in their days, and after all readings of their amounts."""
    if any(before.time == after.time for before, after in pairwise(samples)):
        return False
    for sample, day in zip(samples, days, strict=True):
        if day and sample.time.timestamp() <= day.newest_time:
            return False
        if day and day.bounds != day_rows.bounds((day.device_id, day.start), {day.device_id: zone}):
            return False
        gaps = [sample.time - extents[amount].end for amount in shares.read_in(sample.values) & extents.keys()]
        if not all(timedelta(0) < gap < LONGEST_SILENCE for gap in gaps):
            return False
    return True


def _extend(extents: dict[str, Extent], samples: list[Sample]) -> Iterator[tuple[str, Stretch]]:
    """Move a device's extents over its newest samples. A reading that booked nothing gives a stretch of zero."""
    for sample in samples:
        for amount in shares.read_in(sample.values):
            first, before = extents.get(amount) or (sample.time, sample.time - MOMENT)
            extents[amount] = Extent(first, sample.time)
            yield amount, Stretch(before, sample.time, sample.values.get(amount, 0.0))


def _contents(keys: Iterable[Key], old: Mapping[Key, Day], zones: Zones) -> dict[Key, Statistics]:
    """Without the days that are still cut by a former time zone, since they are about to be replayed."""
    return {
        key: statistics.decode(old[key].content) if key in old else {}
        for key in keys
        if key not in old or old[key].bounds == day_rows.bounds(key, zones)
    }


def _replay(keys: Collection[Key], zones: Zones, catch_ups: Collection[CatchUpRow] = ()) -> dict[Key, Statistics]:
    new, extents = _read(keys, zones)
    sums: Sums = defaultdict(dict)
    for amount, spans in _ranges(keys, extents, zones).items():
        found = amounts.readings_around(amount, spans, extents)
        wider = [_widen(*pair, extents[pair[0][0]][amount], zones) for pair in zip(spans, found, strict=True)]
        for row in catch_ups:
            if row.variable == amount and amount in extents[row.device_id]:
                wider.append(_whole_days(row.device_id, row.start_time, row.device_time, zones))
        for key, own in _sums(amount, wider, extents, zones).items():
            sums[key] |= own
        for (device_id, _, end), readings in zip(spans, found, strict=True):
            if not readings or readings[-1].time < end:
                amounts.end_extent(extents[device_id], amount, readings)

    old = day_rows.load(new.keys() | sums.keys())
    neighbours = _contents(sums.keys() - new.keys(), old, zones)
    _set_shares(new | neighbours, sums)
    amounts.save_extents(extents)
    day_rows.save(new | neighbours, old, zones)
    return new


def _read(keys: Collection[Key], zones: Zones) -> tuple[dict[Key, Statistics], Extents]:
    """The days without their shares, and their devices' extents."""
    new, extents = _summarise(sorted(keys), zones), amounts.load_extents({device_id for device_id, _ in keys})
    for (device_id, _), day in new.items():
        _cover(extents[device_id], day)
    return new, extents


def _summarise(keys: Sequence[Key], zones: Zones) -> dict[Key, Statistics]:
    summaries: dict[Key, Statistics] = {}
    for first in range(0, len(keys), DAYS_A_READ):
        bounds = {key: day_rows.bounds(key, zones) for key in keys[first : first + DAYS_A_READ]}
        found = defaultdict(list)
        for sample in store.by_stream([(key[0], *times) for key, times in bounds.items()]).values():
            found[_key(sample.device_id, sample.time, zones)].append((sample.time.timestamp(), sample.values))
        summaries |= {key: statistics.summarise(found[key], end.timestamp()) for key, (_, end) in bounds.items()}
    return summaries


def _cover(extents: dict[str, Extent], day: Statistics) -> None:
    """Widen a device's extents to the readings of a day."""
    for name in shares.AMOUNT_OF.keys() & day.keys():
        first, last = (datetime.fromtimestamp(time, UTC) for time in (day[name].first_time, day[name].last_time))
        start, end = extents.get(shares.AMOUNT_OF[name]) or (first, last)
        extents[shares.AMOUNT_OF[name]] = Extent(min(start, first), max(end, last))


def _ranges(keys: Collection[Key], extents: Extents, zones: Zones) -> dict[str, list[store.Span]]:
    """For each amount, the unbroken runs of these days in which it can have a share."""
    runs: list[store.Span] = []
    for key in sorted(keys):
        start, end = day_rows.bounds(key, zones)
        if runs and (runs[-1][0], runs[-1][2]) == (key[0], start):
            start = runs.pop()[1]
        runs.append((key[0], start, end))
    ranges = defaultdict(list)
    for device_id, start, end in runs:
        for amount, extent in extents[device_id].items():
            if extent.start <= end and extent.end >= start:
                ranges[amount].append((device_id, start, end))
    return ranges


def _widen(span: store.Span, readings: Sequence[shares.Reading], extent: Extent, zones: Zones) -> store.Span:
    """The whole days whose shares a change within the span can move: those from the reading before to the next."""
    device_id, start, end = span
    earliest = min([start - MOMENT, *(reading.time for reading in readings[:1])])
    if readings and readings[-1].time >= end:
        furthest = readings[-1].time
    else:
        furthest = max([end - MOMENT, extent.end, *(reading.end for reading in readings[-1:])])
    return _whole_days(device_id, earliest, furthest, zones)


def _whole_days(device_id: str, first: datetime, last: datetime, zones: Zones) -> store.Span:
    start, _ = day_rows.bounds(_key(device_id, first, zones), zones)
    _, end = day_rows.bounds(_key(device_id, last, zones), zones)
    return device_id, start, end


def _sums(amount: str, spans: Sequence[store.Span], extents: Extents, zones: Zones) -> Sums:
    """The share of every day in spans of whole days."""
    sums: Sums = {}
    shared_since = Horizon.objects.values_list("shared_since", flat=True).first()
    found = zip(
        spans, amounts.readings_around(amount, spans, extents), amounts.load_catch_ups(amount, spans), strict=True
    )
    for (device_id, start, end), readings, catch_ups in found:
        zone = zones[device_id]
        totals = dict.fromkeys(_days(periods.local_day(start, zone), periods.local_day(end, zone)), 0.0)
        # A stored reading past the extent has yet to reach the window stage, which will add its shares.
        counted_until = extents[device_id][amount].end
        stretches = shares.spread([each for each in readings if each.time <= counted_until], catch_ups)
        if shared_since and (first := periods.first_whole_day(shared_since, zone)) in totals:
            # The days before it stay whole, so it takes their share of an amount that was read after them.
            midnight = periods.midnight(first, zone)
            totals[first] = sum((each.share(each.start, midnight) for each in stretches if each.end >= midnight), 0.0)
        for stretch in stretches:
            for day, share in stretch.by_day(zone, start, end):
                totals[day] += share
        sums |= {(device_id, day): {amount: total} for day, total in totals.items()}
    return sums


def _days(first: date, end: date) -> list[date]:
    return [first + timedelta(offset) for offset in range((end - first).days)]


def _set_shares(days: Mapping[Key, Statistics], sums: Sums) -> None:
    for key in days.keys() & sums.keys():
        for amount, share in sums[key].items():
            statistics.set_share(days[key], amount, share)
