"""Advisory locks, held until the transaction ends. Take device locks first, and all of them in one call."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from enum import IntEnum

from apps.core import sql

SLOTS = 64


class Lock(IntEnum):
    DEVICE_SLOT = 7100
    INVENTORY = 7101
    PARTITIONS = 7102
    SILENCE = 7103


def slot_of(device_id: str) -> int:
    """Devices share a few slots. A slot is the unit of locking, and a lane is a set of slots."""
    return zlib.crc32(device_id.encode()) % SLOTS


def by_slot(device_ids: Iterable[str]) -> list[list[str]]:
    """The devices in groups, each of which needs only one lock."""
    groups = defaultdict(list)
    for device_id in device_ids:
        groups[slot_of(device_id)].append(device_id)
    return list(groups.values())


def hold(lock: Lock, numbers: Iterable[int] = (0,)) -> None:
    sql.execute("SELECT pg_advisory_xact_lock(%s::int, unnest(%s::int[]))", [int(lock), sorted(set(numbers))])


def hold_devices(device_ids: Iterable[str]) -> None:
    """Whoever changes a device's values, windows or rule state holds this."""
    hold(Lock.DEVICE_SLOT, map(slot_of, device_ids))
