"""Every lock that different kinds of work share is taken here.

A transaction takes its locks in the order of `Lock`, so that no two transactions can each wait for the other. The tests
check that order. A worker also locks the one row that it is working on, such as a batch, with `select_for_update`.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum, auto
from typing import TypeVar

from django.db import OperationalError, connection, transaction
from django.db.models import Model, QuerySet
from django.db.transaction import TransactionManagementError

from apps.core import sql

M = TypeVar("M", bound=Model)
Row = TypeVar("Row")
SLOTS = 64


class Lock(IntEnum):
    # With `for_session`, which never waits: only one process at a time does this work.
    MIGRATIONS = 7100
    SENDER = auto()
    OUTBOX = auto()
    HEARTBEAT = auto()
    ROLLOUTS = auto()
    RETENTION = auto()
    HEAVY_READ = auto()
    IRRIGATION_TICK = auto()

    # Until the transaction ends, in this order. Each is held by whoever:
    ALERTS = auto()  # raises the alerts about Qapu itself
    SILENCE = auto()  # notes since when Qapu has been listening
    LANES = auto()  # fills a batch
    USER = auto()  # ends a person's rights, or builds something lasting on them
    DEVICE = auto()  # changes a device's settings, owner or roles, or relies on them
    DEVICE_SLOT = auto()  # changes a device's values, windows or ledger
    IRRIGATIONS = auto()  # changes irrigations, outages or what is worked out from them
    BILLING = auto()  # changes a project's prices, currency or payments, or issues a statement
    PERMITS = auto()  # changes a site's permits, or checks their use
    PACKET_KEYS = auto()  # moves keys into blocks, or looks for one there
    PARTITIONS = auto()  # makes a partition
    INVENTORY = auto()  # moves a modem or a SIM
    SCHEDULES = auto()  # checks a station's schedules against each other
    RECIPIENT = auto()  # adds to a person's messages, or closes one
    STATION = auto()  # changes a pump's state, commands, lock-outs, schedules or rule state


def hold(lock: Lock, numbers: Iterable[int] = (0,), *, shared: bool = False) -> None:
    """Take an advisory lock for each of `numbers`. Give all that the transaction needs in one call."""
    _require_transaction(lock)
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    sql.execute(f"SELECT {function}(%s::int, unnest(%s::int[]))", [int(lock), sorted(set(numbers))])


def hold_rows(lock: Lock, rows: QuerySet[M, Row], *, skip_locked: bool = False) -> list[Row]:
    """Lock rows in the order of their keys, and return them as they are then. Others can still refer to them."""
    _require_transaction(lock)
    return list(rows.order_by("pk").select_for_update(no_key=True, of=["self"], skip_locked=skip_locked))


def try_row(lock: Lock, row: QuerySet[M], *, wait: bool) -> bool:
    """Lock one row, for a tick that has others to go on to. With `wait`, its holder gets a second to finish."""
    if hold_rows(lock, row, skip_locked=True):
        return True
    if not wait:
        return False
    try:
        with transaction.atomic():
            sql.execute("SET LOCAL lock_timeout = '1s'")
            hold_rows(lock, row)
            sql.execute("SET LOCAL lock_timeout TO DEFAULT")
    except OperationalError as error:
        if not sql.is_lock_timeout(error):
            raise
        return False
    return True


def _require_transaction(lock: Lock) -> None:
    if not connection.in_atomic_block:
        raise TransactionManagementError(f"The lock {lock.name} would be free again at once, outside a transaction.")


def slot_of(device_id: str) -> int:
    """Devices share a few slots. A slot is the unit of locking, and a lane is a set of slots."""
    return zlib.crc32(device_id.encode()) % SLOTS


def by_slot(device_ids: Iterable[str]) -> list[list[str]]:
    """The devices in groups, each of which needs only one lock."""
    groups = defaultdict(list)
    for device_id in device_ids:
        groups[slot_of(device_id)].append(device_id)
    return list(groups.values())


def hold_devices(device_ids: Iterable[str], *, shared: bool = False) -> None:
    """The lanes' batches share these locks, because no device is in two of them."""
    hold(Lock.DEVICE_SLOT, map(slot_of, device_ids), shared=shared)


def locked_slots() -> set[int]:
    """The slots that a batch would have to wait for, because someone else has or awaits one alone."""
    query = """
        SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND classid = %s::oid AND mode = 'ExclusiveLock'
        AND pid <> pg_backend_pid() AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    """
    return {slot for (slot,) in sql.fetch(query, [int(Lock.DEVICE_SLOT)], prepare=True)}


def try_devices(device_ids: Iterable[str]) -> bool:
    """For work that can come back later. If it waited for a backlog's stage, live packets would queue behind it."""
    return try_to_hold(Lock.DEVICE_SLOT, map(slot_of, device_ids))


def try_to_hold(lock: Lock, numbers: Iterable[int] = (0,)) -> bool:
    _require_transaction(lock)
    query = "SELECT pg_try_advisory_xact_lock(%s::int, unnest(%s::int[]))"
    rows = sql.fetch(query, [int(lock), sorted(set(numbers))])
    return all(is_ours for (is_ours,) in rows)


@contextmanager
def for_session(lock: Lock, name: str = "") -> Iterator[bool]:
    """Try for a lock that outlasts transactions, and that goes with the connection if its holder dies."""
    numbers = [int(lock), zlib.crc32(name.encode()) >> 1]
    ((is_ours,),) = sql.fetch("SELECT pg_try_advisory_lock(%s::int, %s::int)", numbers)
    try:
        yield is_ours
    finally:
        if is_ours:
            sql.execute("SELECT pg_advisory_unlock(%s::int, %s::int)", numbers)
