"""Statistics of the running day, week or month, as they were at a packet's time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from typing import NamedTuple

from msgspec.structs import replace

from apps.devices.models import Device
from apps.rules.transitions import PERCENT, Condition
from apps.telemetry import amounts, day_rows, days, periods, shares, statistics, store, windows
from apps.telemetry.periods import Period

REACTIVE = ("RE_G_DELTA", "RE_L_DELTA")
LEAST_ENERGY = 10  # kWh or kvarh; until a period has this much of either, its reactive share is noise
Lookup = tuple[str, datetime, Condition]  # a device, a packet's time and a statistic rule


class WindowKey(NamedTuple):
    device_id: str
    day: date  # of the packet
    variable: str
    period: str


def look_up(lookups: Iterable[Lookup]) -> dict[Lookup, float | None]:
    wanted = set(lookups)
    found = _read_statistics({(device_id, time, part) for device_id, time, rule in wanted for part in _parts(rule)})
    results = {}
    for device_id, time, rule in wanted:
        value, *divisor = (found[device_id, time, part] for part in _parts(rule))
        if divisor:  # a meter that sends none of this energy has used none
            value = _percent(rule.variable, value or 0, divisor[0] or 0)
        results[device_id, time, rule] = value
    return results


def _percent(variable: str, amount: float, active: float) -> float | None:
    if variable not in REACTIVE:
        return 100 * amount / active if active > 0 else None
    if max(amount, active) < LEAST_ENERGY:
        return None
    return 100 * amount / max(active, 1)  # capacitors that stay on beside an idle pump use no active energy at all


def _parts(rule: Condition) -> list[Condition]:
    if rule.statistic != PERCENT:
        return [rule]
    return [replace(rule, statistic="sum", variable=variable) for variable in (rule.variable, "AE_DELTA")]


def _read_statistics(lookups: set[Lookup]) -> dict[Lookup, float | None]:
    """A batch's windows already hold its later packets too, so each packet's own day is read from the series."""
    if not lookups:
        return {}
    zones = days.zones_of({device_id for device_id, _, _ in lookups})
    by_window = defaultdict(list)
    for device_id, time, rule in sorted(lookups, key=lambda lookup: lookup[1]):
        key = WindowKey(device_id, periods.local_day(time, zones[device_id]), rule.variable, rule.period)
        by_window[key].append((time, rule))

    # What a former owner used is not the present one's to see. The day of the change counts only while it runs.
    owned = Device.objects.filter(pk__in=zones).values_list("pk", "owned_since")
    since = {device_id: time or datetime.min.replace(tzinfo=UTC) for device_id, time in owned}
    earlier = {
        key: [
            (key.device_id, day)
            for day in Period.around(key.period, key.day).days
            if day < key.day and periods.midnight(day, zones[key.device_id]) >= since[key.device_id]
        ]
        for key in by_window
    }
    contents = windows.day_contents({day for listed in earlier.values() for day in listed})
    spans = {key: (key.device_id, *day_rows.bounds((key.device_id, key.day), zones)) for key in by_window}
    variables = {name for _, _, variable, _ in by_window for name in statistics.inputs(variable)}
    packets = defaultdict(list)
    for sample in store.by_stream(set(spans.values()), only=variables).values():
        if sample.time >= since[sample.device_id]:
            packets[sample.device_id, periods.local_day(sample.time, zones[sample.device_id])].append(sample)
    summed = {key: span for key, span in spans.items() if any(rule.statistic == "sum" for _, rule in by_window[key])}
    stretches = _stretches(summed)

    found = {}
    for key, waiting in by_window.items():
        device_id, day, variable, _ = key
        _, start, end = spans[key]
        before = statistics.roll_up(
            statistics.decode_only(contents[each], variable) for each in earlier[key] if each in contents
        )
        counted_since = periods.midnight(earlier[key][0][1], zones[device_id]) if earlier[key] else start
        own = [sample for sample in packets[device_id, day] if variable in sample.values]
        ahead = sorted(_points(own, variable), key=lambda point: point[:2], reverse=True)
        today: statistics.Statistics = {}
        for packet_time, rule in waiting:
            while ahead and ahead[-1][0] <= packet_time:
                time, _, values = ahead.pop()
                statistics.add(today, values, time.timestamp(), end.timestamp())
            if key in stretches:
                owned_start = max(start, since[device_id])
                known = (each.share(owned_start, end) for each in stretches[key] if each.end <= packet_time)
                # The earlier days already have their share of an amount that was read after this packet.
                early = (each.share(counted_since, start) for each in stretches[key] if each.end > packet_time)
                statistics.set_share(today, variable, math.fsum(known) - math.fsum(early))
            total = statistics.roll_up([before, today]).get(variable)
            found[device_id, packet_time, rule] = total.figures[rule.statistic] if total else None
    return found


def _points(samples: list[store.Sample], variable: str) -> list[tuple[datetime, list[float], dict[str, float]]]:
    """Each sample's time, its rank among equal times, and the values that the variable's summary is made from."""
    names = statistics.inputs(variable)
    picked = [(each.time, {name: each.values[name] for name in names if name in each.values}) for each in samples]
    return [(time, list(values.values()), values) for time, values in picked]


def _stretches(spans: Mapping[WindowKey, store.Span]) -> dict[WindowKey, list[shares.Stretch]]:
    found: dict[WindowKey, list[shares.Stretch]] = {}
    for amount in shares.AMOUNTS.keys() & {key.variable for key in spans}:
        keys = [key for key in spans if key.variable == amount]
        found |= zip(keys, amounts.stretches_within(amount, [spans[key] for key in keys]), strict=True)
    return found
