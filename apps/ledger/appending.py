"""Appends records to their devices' chains, and signs the new heads. The caller holds the devices' locks."""

from collections.abc import Collection, Sequence
from datetime import date, datetime
from typing import NamedTuple

from django.utils import timezone

from apps.core import partitions, sql
from apps.core.envelope import Cause, Error
from apps.core.publishing import publish_all, publish_throttled
from apps.ledger import events, hashing, heads, keys
from apps.ledger.heads import Head
from apps.ledger.models import Entry

COLUMNS = {
    "device_id": "varchar",
    "kind": "varchar",
    "subject": "int8",
    "device_time": "timestamptz",
    "digest": "bytea",
    "replaced": "bytea",
    "sequence": "int4",
    "hash": "bytea",
    "create_time": "timestamptz",
}
LAST_ENTRIES = """
    SELECT e.* FROM unnest(%s::varchar[]) k(id), LATERAL
    (SELECT device_id, sequence, hash FROM ledger_transactions WHERE device_id = k.id ORDER BY sequence DESC LIMIT 1) e
"""
NO_KEY = Error("LEDGER_KEY_MISSING", "This machine has no signing key; restore secrets/ledger in its home.", False)
NOT_OURS = Error("LEDGER_HEAD_INVALID", "The chain's head did not bear our signature. A break is recorded.", False)


class Record(NamedTuple):
    device_id: str
    kind: str
    subject: int
    time: datetime
    digest: bytes
    replaced: bytes | None = None


def day_number(day: date) -> int:
    return int(f"{day:%Y%m%d}")


def append(records: Sequence[Record]) -> None:
    if not records:
        return
    ring, now = heads.keyring(), timezone.now()
    chains, broken = _open({record.device_id for record in records}, ring)
    rows = []
    for record in (*(Record(name, hashing.BREAK, 0, now, hashing.ORIGIN) for name in broken), *records):
        head = chains[record.device_id]
        head.sequence, head.hash = head.sequence + 1, hashing.link(head.hash, hashing.leaf(*record[:5]))
        rows.append((*record, head.sequence, head.hash, now))
    partitions.ensure([Entry], [now])
    sql.copy(Entry, COLUMNS, rows)
    heads.save(chains.values(), ring)
    publish_all(events.Failed(Cause.of_device(name), NOT_OURS) for name in broken)
    if not ring.signer:  # packets and alarms go on
        publish_throttled(events.Failed(Cause(), NO_KEY))
    if events.Committed.is_wanted():
        publish_all(
            events.Committed(Cause.of_device(name), sequence=head.sequence, hash=head.hash.hex())
            for name, head in chains.items()
        )


def _open(device_ids: Collection[str], ring: keys.Keyring) -> tuple[dict[str, Head], list[str]]:
    """Each chain's head, and the chains that we cannot vouch for. Signing those as they are would hide a forgery."""
    stored = heads.load(device_ids)
    chains = {name: head for name, head in stored.items() if not ring.signer or head.is_ours(ring)}
    if not (unsure := [name for name in device_ids if name not in chains]):
        return chains, []
    last = {row[0]: Head(*row) for row in sql.fetch(LAST_ENTRIES, [unsure])}
    chains |= {name: last.get(name) or Head(name) for name in unsure}
    return chains, [name for name in unsure if name in stored or name in last]
