"""Keeps a failure of the ledger from holding up packets: records that cannot be appended wait in a table.

A device's waiting records are always appended before its newer ones. Each is sealed with Django's secret key, so that
someone who can only write to the database cannot have a record of their own signed.
"""

from collections.abc import Collection, Sequence

import msgspec
from django.db import transaction
from django.utils.crypto import constant_time_compare, salted_hmac

from apps.core import locks, sql, ticks
from apps.core.envelope import Cause, Error, Fault
from apps.core.publishing import publish_throttled
from apps.ledger import events
from apps.ledger.appending import Record, append
from apps.ledger.models import PendingRecord

RECORDS_PER_TRANSACTION = 5000
BEHIND = Error("LEDGER_BEHIND", "Entries could not be appended, and wait. The log names the cause.", retryable=True)
FORGED = Error(
    "LEDGER_RECORD_INVALID",
    "A waiting record does not bear our seal. If QAPU_SECRET_KEY was changed, put it back; if not, delete that row of"
    " ledger_pending.",
    retryable=False,
)


def append_or_defer(records: Sequence[Record]) -> None:
    """The caller holds the devices' locks."""
    waiting = _devices_with_records({record.device_id for record in records}) if records else set()
    deferred = [record for record in records if record.device_id in waiting]
    at_once = [record for record in records if record.device_id not in waiting]
    if at_once and not sql.try_in_savepoint(lambda: append(at_once)):
        deferred += at_once
        publish_throttled(events.Failed(Cause(), BEHIND))
    for_later = [(record.device_id, msgspec.msgpack.encode(record)) for record in deferred]
    PendingRecord.objects.bulk_create(
        PendingRecord(device_id=device_id, content=content, seal=_seal(content)) for device_id, content in for_later
    )


def _devices_with_records(device_ids: Collection[str]) -> set[str]:
    query = (
        "SELECT id FROM unnest(%s::varchar[]) k(id) WHERE EXISTS (SELECT FROM ledger_pending WHERE device_id = k.id)"
    )
    return {device_id for (device_id,) in sql.fetch(query, [list(device_ids)])}


def of_device(device_id: str) -> list[Record]:
    rows = PendingRecord.objects.filter(device=device_id).order_by("id")
    return list(filter(None, map(_unseal, rows)))


def catch_up() -> None:
    device_ids = PendingRecord.objects.values_list("device_id", flat=True).distinct()
    ticks.process_due("ledger", locks.by_slot(device_ids), _append_some)


@transaction.atomic
def _append_some(device_ids: list[str]) -> bool:
    """Returns whether there may be more. A device's records wait behind one whose seal is wrong."""
    if not locks.try_devices(device_ids):
        return False
    genuine, blocked = {}, set()
    for row in PendingRecord.objects.filter(device__in=device_ids).order_by("id")[:RECORDS_PER_TRANSACTION]:
        if row.device_id not in blocked and (record := _unseal(row)):
            genuine[row.pk] = record
        else:
            blocked.add(row.device_id)
    if blocked:
        publish_throttled(events.Failed(Cause.of_device(min(blocked)), FORGED))
    PendingRecord.objects.filter(pk__in=genuine).delete()
    if genuine and not sql.try_in_savepoint(lambda: append(list(genuine.values()))):
        raise Fault(BEHIND.code, BEHIND.message)  # without waiting long, because packets need the devices' lock
    return len(genuine) == RECORDS_PER_TRANSACTION


def _unseal(row: PendingRecord) -> Record | None:
    if not constant_time_compare(row.seal, _seal(bytes(row.content))):
        return None
    return msgspec.msgpack.decode(row.content, type=Record)


def _seal(content: bytes) -> str:
    return salted_hmac("qapu.ledger.pending", content, algorithm="sha256").hexdigest()
