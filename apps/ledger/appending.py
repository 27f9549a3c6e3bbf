"""Appends records to their devices' chains, and signs the new heads. The caller holds the devices' locks."""

from collections.abc import Collection, Sequence
from datetime import date, datetime
from typing import NamedTuple

from django.utils import timezone

from apps.core import partitions, sql
from apps.core.envelope import Cause, Error
from apps.core.publishing import publish_all, publish_throttled
from apps.ledger import entries, events, hashing, heads, keys
from apps.ledger.heads import Head
from apps.ledger.models import Entry

COLUMNS = ["device_id", "kind", "subject", "device_time", "digest", "replaced", "sequence", "hash", "create_time"]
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
    chains, broken = _load_heads({record.device_id for record in records}, ring)
    breaks = [Record(device_id, hashing.BREAK, 0, now, hashing.ORIGIN) for device_id in broken]
    rows = []
    for record in [*breaks, *records]:
        head = chains[record.device_id]
        leaf = hashing.leaf(record.device_id, record.kind, record.subject, record.time, record.digest)
        head.sequence += 1
        head.hash = hashing.link(head.hash, leaf)
        rows.append((*record, head.sequence, head.hash, now))
    partitions.ensure([Entry], [now])
    sql.copy(Entry, COLUMNS, rows)
    heads.save(chains.values(), ring)
    publish_all(events.Failed(Cause.of_device(device_id), NOT_OURS) for device_id in broken)
    if not ring.signer:  # The entries stay unsigned, so that packets and alarms go on.
        publish_throttled(events.Failed(Cause(), NO_KEY))
    if events.Committed.is_wanted():
        publish_all(
            events.Committed(Cause.of_device(device_id), sequence=head.sequence, hash=head.hash.hex())
            for device_id, head in chains.items()
        )


def _load_heads(device_ids: Collection[str], ring: keys.Keyring) -> tuple[dict[str, Head], list[str]]:
    """Each chain's head, and the devices whose head is not signed by us. Signing that as it is would hide a forgery."""
    stored = heads.load(device_ids)
    chains = {device_id: head for device_id, head in stored.items() if not ring.signer or head.is_ours(ring)}
    if not (unsure := [device_id for device_id in device_ids if device_id not in chains]):
        return chains, []
    ends = {device_id: entries.last_before(device_id) for device_id in entries.devices_among(unsure)}
    last = {device_id: Head(device_id, *end) for device_id, end in ends.items() if end}
    chains |= {device_id: last.get(device_id) or Head(device_id) for device_id in unsure}
    return chains, [device_id for device_id in unsure if device_id in stored or device_id in last]
