"""Each device's newest values, and its sensor faults."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec

from apps.core import sql
from apps.telemetry import packets, statistics, variable_reads
from apps.telemetry.models import DayWindow, LatestValues, SensorFault
from apps.telemetry.store import Sample

# A time and a value. After a packet with a flagged clock there is a third number: the time of the newest packet with a
# good clock. The next good packet is compared with that time, so that the time of receipt cannot hide it.
Entry = tuple[float, ...]
Latest = dict[str, Entry]

_decode = msgspec.msgpack.Decoder(Latest).decode
_decode_lazily = msgspec.msgpack.Decoder(dict[str, msgspec.Raw]).decode
_decode_entry = msgspec.msgpack.Decoder(Entry).decode


class CorrectedDay(NamedTuple):
    device_id: str
    start_time: datetime
    end_time: datetime
    statistics: statistics.Statistics


def load(device_ids: Collection[str], only: Collection[str] | None = None) -> dict[str, Latest]:
    return defaultdict(dict, {key: _decode_only(content, only) for key, content in _read(device_ids).items()})


def _read(device_ids: Collection[str]) -> dict[str, bytes]:
    return dict(sql.fetch("SELECT device_id, content FROM latest_values WHERE device_id = ANY(%s)", [list(device_ids)]))


def _decode_only(content: bytes, variables: Collection[str] | None) -> Latest:
    if variables is None:
        return _decode(content)
    entries = _decode_lazily(content)
    return {name: _decode_entry(entries[name]) for name in variables if name in entries}


def _save(devices: Iterable[tuple[str, Latest]]) -> None:
    rows = [(device_id, msgspec.msgpack.encode(latest)) for device_id, latest in devices]
    sql.upsert(LatestValues, ["device_id", "content"], rows, key=["device_id"])


def add(samples: Sequence[Sample], flagged: Collection[int]) -> None:
    """Add samples in their order of arrival. `flagged` has the streams whose time is only that of receipt."""
    by_device = defaultdict(list)
    for sample in _without_superseded(samples, flagged):
        by_device[sample.device_id].append(sample)
    stored = _read(by_device)
    _save((device_id, _with_samples(stored.get(device_id), own, flagged)) for device_id, own in by_device.items())


def _with_samples(content: bytes | None, samples: Sequence[Sample], flagged: Collection[int]) -> Latest:
    latest = _decode(content) if content else {}
    for sample in samples:
        time = sample.time.timestamp()
        is_flagged = sample.stream_id in flagged
        for variable, value in sample.values.items():
            old = latest.get(variable)
            if old is None:
                if statistics.can_add_variable(latest, variable):
                    latest[variable] = (time, value, 0.0) if is_flagged else (time, value)
            elif is_flagged:
                if time >= old[0] or len(old) == 2:
                    latest[variable] = (time, value, old[2] if len(old) == 3 else old[0])
            elif len(old) == 3:
                if time >= old[2]:
                    latest[variable] = (time, value)
            elif time > old[0] or (time, value) > old:
                latest[variable] = (time, value)
    return latest


def _without_superseded(samples: Sequence[Sample], flagged: Collection[int]) -> list[Sample]:
    """Leave out a sample if its device's next one is newer and has the same variables, and both clocks are good."""
    kept = []
    following: dict[str, Sample] = {}
    for sample in reversed(samples):
        after = following.pop(sample.device_id, None)
        if sample.stream_id not in flagged:
            following[sample.device_id] = sample
            if after and after.time > sample.time and after.values.keys() == sample.values.keys():
                continue
        kept.append(sample)
    return kept[::-1]


def correct(days: Sequence[CorrectedDay]) -> None:
    """Update the latest values from days in which stored values were rewritten."""
    devices = load({day.device_id for day in days})
    flagged = {
        (day.device_id, stamp.device_time.timestamp())
        for day, stamps in zip(days, packets.stamps([day[:3] for day in days]), strict=True)
        for stamp in stamps
        if stamp.clock_flagged
    }
    for day in sorted(days, key=lambda day: day.start_time):
        latest = devices[day.device_id]
        start, end = day.start_time.timestamp(), day.end_time.timestamp()
        gone = {name for name, entry in latest.items() if start <= entry[0] < end and name not in day.statistics}
        for variable, summary in day.statistics.items():
            old = latest.get(variable)
            if (day.device_id, summary.last_time) in flagged:
                latest[variable] = _refresh_flagged(day.device_id, variable, old, summary)
            elif not old or old[0] < end:
                latest[variable] = (summary.last_time, summary.last)
        for variable in gone:
            del latest[variable]
        if gone:
            latest |= _last_before(day.device_id, day.start_time, gone)
    _save(devices.items())


def _refresh_flagged(device_id: str, variable: str, old: Entry | None, summary: statistics.Summary) -> Entry:
    """The day ends with a flagged packet, so the order of arrival chose the entry. Only its value can change."""
    if old:
        time = datetime.fromtimestamp(old[0], UTC)
        if points := variable_reads.series(device_id, variable, time, time + timedelta.resolution, limit=100):
            return (old[0], points[-1][1], *old[2:])
    return (summary.last_time, summary.last, 0.0)


def _last_before(device_id: str, time: datetime, variables: set[str]) -> Latest:
    found: Latest = {}
    earlier = DayWindow.objects.filter(device_id=device_id, start_time__lt=time).order_by("-start")
    for content in earlier.values_list("statistics", flat=True).iterator(chunk_size=32):
        day = statistics.with_readings(statistics.decode(content or b""))
        found |= {name: (day[name].last_time, day[name].last) for name in (variables - found.keys()) & day.keys()}
        if len(found) == len(variables):
            break
    return found


def record_faults(faults: Iterable[tuple[str, str, datetime, float]]) -> None:
    """Keep each sensor's newest (device, variable, time, code)."""
    if newest := {fault[:2]: fault for fault in sorted(faults)}:
        sql.execute(
            "INSERT INTO sensor_faults (device_id, variable, device_time, code)"
            " SELECT * FROM unnest(%s::varchar[], %s::varchar[], %s::timestamptz[], %s::float8[])"
            " ON CONFLICT (device_id, variable) DO UPDATE"
            " SET device_time = excluded.device_time, code = excluded.code, update_time = statement_timestamp()"
            " WHERE (excluded.device_time, excluded.code) > (sensor_faults.device_time, sensor_faults.code)",
            sql.columns(newest.values()),
        )


def withdraw_faults(recomputed: Sequence[Sample]) -> None:
    """A value that was out of range is no fault once a recompute accepts it."""
    if recomputed:
        faults = SensorFault.objects.filter(device_id__in={sample.device_id for sample in recomputed})
        readings = {(sample.device_id, sample.time): sample.values for sample in recomputed}
        for fault in faults:
            if fault.variable in readings.get((fault.device_id, fault.device_time), ()):
                fault.delete()


def current_faults(device_id: str, latest: Latest) -> list[SensorFault]:
    faults = SensorFault.objects.filter(device_id=device_id).order_by("variable")
    return [fault for fault in faults if fault.device_time.timestamp() >= latest.get(fault.variable, (0,))[0]]
