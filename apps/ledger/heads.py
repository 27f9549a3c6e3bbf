"""Reads, signs and saves the heads of chains. Whoever saves one holds its device's lock."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime

import msgspec
from django.conf import settings
from django.db import transaction

from apps.core import locks, sql
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.ledger import events, hashing, keys, models


class Head(msgspec.Struct):
    device_id: str
    sequence: int = 0
    hash: bytes = hashing.ORIGIN
    start_sequence: int = 0
    start_hash: bytes = hashing.ORIGIN
    kept_since: datetime = hashing.EPOCH
    days_since: datetime = hashing.EPOCH
    key: str = ""
    signature: bytes = b""

    @property
    def statement(self) -> bytes:
        ends = f"{self.start_sequence} {self.start_hash.hex()} {self.sequence} {self.hash.hex()}"
        cuts = f"{self.kept_since.timestamp():.6f} {self.days_since.timestamp():.6f}"
        return f"qapu-head-1 {self.device_id} {ends} {cuts}".encode()

    def is_ours(self, ring: keys.Keyring) -> bool:
        if ring.signer and self.key == ring.signer_id:  # signatures are deterministic, and signing is the quicker
            return ring.signer.sign(self.statement) == self.signature
        return keys.is_signed(ring.trusted, self.key, self.signature, self.statement)


def keyring() -> keys.Keyring:
    return keys.in_folder(settings.QAPU_SECRETS / "ledger")


def load(device_ids: Collection[str]) -> dict[str, Head]:
    query = f"SELECT {', '.join(Head.__struct_fields__)} FROM ledger_heads WHERE device_id = ANY(%s)"
    return {row[0]: Head(*row) for row in sql.fetch(query, [list(device_ids)])}


def save(heads: Iterable[Head], ring: keys.Keyring) -> None:
    rows = []
    for head in heads:
        head.key = ring.signer_id
        head.signature = ring.signer.sign(head.statement) if ring.signer else b""
        rows.append(msgspec.structs.astuple(head))
    sql.upsert(models.Head, Head.__struct_fields__, rows, key=["device_id"])


def sign_all_again(change: Callable[[Head], None] = lambda _: None) -> int:
    """Change and sign each head. Returns how many were left alone because no trusted key had signed them."""
    untrusted = 0
    for device_ids in locks.by_slot(models.Head.objects.values_list("pk", flat=True)):
        with transaction.atomic():
            locks.hold_devices(device_ids)
            ring = keyring()
            ours = [head for head in load(device_ids).values() if ring.signer and head.is_ours(ring)]
            for head in ours:
                change(head)
            save(ours, ring)
            untrusted += len(device_ids) - len(ours)
    return untrusted


def rotate(by: str) -> int:
    keyring().add()
    publish(events.KeyRotated(Cause(), key=keyring().signer_id, by=by))
    untrusted = sign_all_again()
    keyring().drop_old_signers()
    return untrusted
