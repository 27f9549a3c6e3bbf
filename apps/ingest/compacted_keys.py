"""Recognises a packet that is sent again after its key has moved into a block."""

from collections.abc import Collection
from datetime import datetime, timedelta

from apps.blocks import reading
from apps.core import locks, partitions, sql
from apps.ingest.models import PacketKey

COLUMNS = ["claimed_time", "fingerprint", "create_time", "copies"]
INSERT = f"""
    INSERT INTO packet_keys ({", ".join(COLUMNS)})
    SELECT * FROM unnest(%s::timestamptz[], %s::int8[], %s::timestamptz[], %s::int4[]) ON CONFLICT DO NOTHING
"""


def copy_back(keys: Collection[tuple[datetime, int]]) -> None:
    """Copy those keys that are in blocks into their table. No key leaves that until the transaction ends.

    The blocks keep them too, since writing one again would hold up other packets. So a key may be in several blocks.
    """
    locks.hold(locks.Lock.PACKET_KEYS, shared=True)
    partitions.ensure([PacketKey], (time for time, _ in keys))
    spans = {("", time, time + timedelta.resolution) for time, _ in keys}
    found = reading.Blocks.find([PacketKey], spans).rows(PacketKey, spans, COLUMNS)
    if newest := {row[:2]: row for rows in found for row in sorted(rows) if row[:2] in keys}:
        sql.execute(INSERT, sql.columns(sorted(newest.values())))
