"""Some firmware prints local time and ends it with a Z. This finds those devices, and reads their stamps as meant."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from apps.ingest.models import LocalStamps
from apps.rules.timeliness import LATE_SECONDS, SAME_LAG_SECONDS, SIGHTING_INTERVAL_SECONDS
from apps.telemetry.decoding import CLOCK_TOLERANCE, device_time

LATE = timedelta(seconds=LATE_SECONDS)


class Stamp(NamedTuple):
    time: datetime  # It is read as UTC.
    firmware: str | None


class LocalStampState(msgspec.Struct, frozen=True):
    """A row of `LocalStamps`. The doubt fields record the last stamp that was on time when read as UTC."""

    firmware: str | None
    doubt_time: datetime | None = None
    doubt_lag: float = 0.0

    def covers(self, stamp: Stamp) -> bool:
        return stamp.firmware in (None, self.firmware)


def next_state(
    state: LocalStampState | None, stamps: Sequence[Stamp], zone: ZoneInfo, now: datetime, *, is_pump: bool
) -> LocalStampState | None:
    """Returns the device's state after the stamps that it has just sent, or None if they really are UTC."""
    for stamp in stamps:
        if _is_ahead_by_offset(stamp.time, zone, now):
            return LocalStampState(stamp.firmware)
    if state is None:
        return None
    newest = max((stamp.time for stamp in stamps if state.covers(stamp)), default=None)
    if newest is None or abs(now - newest) > CLOCK_TOLERANCE:
        return state

    # It is on time as UTC: either the clock has been fixed, or the packet is late by just the zone's offset.
    if is_pump:  # A pump's protections cannot wait for a second packet.
        return None
    lag = (now - newest).total_seconds()
    if state.doubt_time is None or abs(lag - state.doubt_lag) > SAME_LAG_SECONDS:
        return LocalStampState(state.firmware, now, lag)
    return None if (now - state.doubt_time).total_seconds() >= SIGHTING_INTERVAL_SECONDS else state


def _is_ahead_by_offset(time: datetime, zone: ZoneInfo, now: datetime) -> bool:
    if time <= now + CLOCK_TOLERANCE:
        return False
    local = device_time(time.replace(tzinfo=None), zone, now)
    return local is not None and now - local <= LATE


def save(device_id: str, state: LocalStampState | None) -> None:
    if state is None:
        LocalStamps.objects.filter(device=device_id).delete()
        return
    fields = msgspec.structs.asdict(state)
    row = LocalStamps(device_id=device_id, **fields)
    LocalStamps.objects.bulk_create([row], update_conflicts=True, update_fields=list(fields), unique_fields=["device"])
