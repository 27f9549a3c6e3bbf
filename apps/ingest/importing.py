"""Sends past readings through the chain as packets. They trigger no rule, and do not count as contact."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise

import msgspec
from django.db import transaction
from django.utils import timezone

from apps.core import ids
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices.models import Device, EnergyMode, RainMode
from apps.ingest import events, storage
from apps.ingest.arrival import Arrival
from apps.ingest.readings import Readings
from apps.pipeline import lanes
from apps.pipeline.counters import WOBBLE
from apps.pipeline.recipe import ENERGY_INPUTS, RAIN_TOTALS
from apps.telemetry import catalogue, decoding, dictionary, imported_intervals, packets, periods, shares
from apps.telemetry.models import ImportedInterval

MIN_STEPS = 5  # This many steps could hardly all go one way by chance.
# For a row's time, this gives the end of the interval of each of its amounts.
Intervals = Mapping[datetime, Mapping[str, datetime]]


def times_in_period(device: Device, readings: Readings, intervals: Intervals) -> set[datetime]:
    """Returns the times of the device's packets in the period that a file covers, which may end past its last row."""
    end = max([max(readings) + timedelta.resolution, *(end for own in intervals.values() for end in own.values())])
    return {stamp.device_time for stamp in packets.stamps([(device.pk, min(readings), end)])[0]}


def find_energy_mode_mismatch(device: Device, readings: Readings) -> str | None:
    """Running totals that are read as amounts, or the reverse, would make a bill that is wrong a hundredfold."""
    for name in sorted(ENERGY_INPUTS):
        steps = list(pairwise(readings[time][name] for time in sorted(readings) if name in readings[time]))
        rises = sum(new > old for old, new in steps)
        falls = sum(new < old * (1 - WOBBLE) for old, new in steps)
        dips = sum(new < old for old, new in steps)
        if device.energy_mode == EnergyMode.INTERVAL and rises >= MIN_STEPS and dips < rises / 20:
            return f"{name} keeps rising, like a running total, but the device's energy_mode is interval."
        if device.energy_mode == EnergyMode.COUNTER and falls >= MIN_STEPS and falls > rises / 4:
            return f"{name} often falls, unlike a running total, but the device's energy_mode is counter."
    return None


def amount_intervals(
    device: Device, readings: Readings, zone: tzinfo, *, whole_days: Collection[datetime] = (), begins: bool = False
) -> Intervals:
    """Finds the amounts that belong to the time after their rows. Every other amount ends its interval.

    `whole_days` are the times, each a midnight in `zone`, of the rows that gave only a date. With `begins`, the other
    rows begin their interval. A running total is read at an instant, so neither applies to it.
    """
    found: dict[datetime, dict[str, datetime]] = {}
    dates = set(whole_days)
    for amount, names in _amount_columns(device).items():
        times = sorted(time for time, values in readings.items() if not names.isdisjoint(values))
        for index, time in enumerate(times):
            if time in dates:
                end = periods.midnight(periods.local_day(time, zone) + timedelta(1), zone)
            elif begins:
                end = times[index + 1] if index + 1 < len(times) else _end_of_last(times, zone)
            else:
                continue
            found.setdefault(time, {})[amount] = end
    return found


def _amount_columns(device: Device) -> dict[str, set[str]]:
    """Returns each amount with the variables in which this device reports it per interval, not as a total."""
    totals = RAIN_TOTALS if device.rain_mode == RainMode.COUNTER else {}
    columns = {amount: {amount} for amount in shares.AMOUNTS if amount not in totals}
    if device.energy_mode == EnergyMode.INTERVAL:
        for energy in catalogue.ENERGIES:
            columns[f"{energy}_DELTA"] |= {name for name in ENERGY_INPUTS if name.startswith(energy)}
    return columns


def _end_of_last(times: list[datetime], zone: tzinfo) -> datetime:
    """A file's last interval is as long as the one before it: by the calendar, if that was of whole days or a month."""
    if len(times) == 1:
        return times[0] + timedelta.resolution
    before, last = (time.astimezone(zone) for time in times[-2:])
    month = periods.Period.around(periods.MONTH, before.date())
    if month.bounds(zone) == (times[-2], times[-1]):
        return periods.Period(periods.MONTH, month.end).bounds(zone)[1]
    if before.time() == last.time() and before.date() < last.date():
        return (last + (last.date() - before.date())).astimezone(UTC)
    return times[-1] + (times[-1] - times[-2])


def store_readings(device: Device, readings: Readings, by: str, intervals: Intervals) -> Iterator[int]:
    """Commits a thousand readings at a time, and yields the size of each batch. A second run stores nothing twice."""
    times = list(readings)
    publish(events.Imported(Cause.of_device(device.pk), by=by, start=times[0], last=times[-1], readings=len(times)))
    for first in range(0, len(times), decoding.MAX_BATCH):
        now = timezone.now()
        batch = times[first : first + decoding.MAX_BATCH]
        rows = [
            ImportedInterval(device=device, variable=amount, device_time=time, end_time=_limit_end(time, end, now))
            for time in batch
            for amount, end in intervals.get(time, {}).items()
        ]
        with transaction.atomic():
            storage.store([_arrival(device, time, readings[time], now) for time in batch], 0, imported=True)
            imported_intervals.add(rows)
        lanes.wake_for([device.pk], backlog=True)
        yield len(batch)


def _limit_end(start: datetime, end: datetime, now: datetime) -> datetime:
    """No amount belongs to the future."""
    return max(min(end, now), start + timedelta.resolution)


def _arrival(device: Device, time: datetime, values: dict[str, float], now: datetime) -> Arrival:
    body = msgspec.json.encode({"Info": {"ID": device.pk, "TimeStamp": time}, "Payload": values})
    document = decoding.parse(body)
    packet = decoding.decode(document, dictionary.cached())
    key = (time, decoding.fingerprint(document, time))
    return Arrival(body, packet, ids.new_trace_id(), device.pk, now, time, clock_flagged=False, claim=None, key=key)
