"""Keeps what is known of each device's clock, and uses it to decide which packets are live."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import msgspec
from psycopg.types.json import Jsonb

from apps.core import sql
from apps.core.publishing import publish_all
from apps.devices import stations
from apps.rules import events
from apps.rules.evaluation import Observation
from apps.rules.models import DeviceClock
from apps.rules.timeliness import Clock

COLUMNS = ["device_id", *Clock.__struct_fields__]


def read(packets: Sequence[Observation], now: datetime) -> None:
    """Give each packet its timing, and the time at which it was made. The caller holds the stations' locks."""
    clocks = _load({packet.device_id for packet in packets})
    # When a device uploads several packets at once, only the newest says how far behind its clock is.
    uploads = defaultdict(list)
    for packet in packets:
        uploads[packet.device_id, packet.received].append(packet)
    alerts = []
    for (device_id, received), upload in uploads.items():
        clock = clocks[device_id]
        was_stopped = clock.has_stopped
        newest = max((each for each in upload if not each.clock_flagged), key=lambda each: each.time, default=None)
        if newest and clock.observe(newest.time.timestamp(), received.timestamp()):
            alerts.append(events.ClockBehind(newest.cause, behind_sec=round(clock.offset)))
        upload[0].clock_switched = clock.has_stopped != was_stopped
        for packet in upload:
            times = packet.time.timestamp(), received.timestamp()
            packet.clock_stopped = clock.has_stopped
            packet.timing = clock.classify(*times, now.timestamp(), is_flagged=packet.clock_flagged)
            packet.made = datetime.fromtimestamp(clock.made_at(*times, is_flagged=packet.clock_flagged), UTC)
    _save(clocks)
    publish_all(alerts)


def change_zone(device_id: str, old: ZoneInfo, new: ZoneInfo, now: datetime) -> None:
    """Stamps without an offset are read in the new zone from now on, and must not seem hours late for that."""
    stations.lock([device_id])
    before, after = (now.astimezone(zone).replace(tzinfo=UTC) for zone in (old, new))
    clocks = _load([device_id])
    if device_id in clocks:
        clocks[device_id].change_zone((after - before).total_seconds(), now.timestamp())
        _save(clocks)


def _load(device_ids: Collection[str]) -> dict[str, Clock]:
    names = ", ".join(f'"{name}"' for name in COLUMNS)
    rows = sql.fetch(f"SELECT {names} FROM device_clocks WHERE device_id = ANY(%s)", [list(device_ids)])
    return defaultdict(Clock, {device_id: Clock(*fields) for device_id, *fields in rows})


def _save(clocks: Mapping[str, Clock]) -> None:
    rows = [
        (device_id, *msgspec.structs.astuple(clock)[:-1], Jsonb(clock.recent_lags, dumps=msgspec.json.encode))
        for device_id, clock in clocks.items()
    ]
    sql.upsert(DeviceClock, COLUMNS, rows, key=["device_id"])
