"""Recognises a packet that is sent again after its key has moved into a block."""

from collections.abc import Collection
from datetime import datetime, timedelta

from apps.blocks.content import Damaged
from apps.blocks.events import report
from apps.blocks.reading import Blocks
from apps.core import locks, partitions, sql
from apps.ingest.models import PacketKey

Key = tuple[datetime, int]
COLUMNS = ["claimed_time", "fingerprint", "create_time", "copies"]
INSERT = f"""
    INSERT INTO packet_keys ({", ".join(COLUMNS)})
    SELECT * FROM unnest(%s::timestamptz[], %s::int8[], %s::timestamptz[], %s::int4[]) ON CONFLICT DO NOTHING
"""


def copy_back(keys: Collection[Key]) -> dict[Key, Damaged]:
    """Copy those keys that are in blocks into their table, and return those that may be in a damaged one.

    No key leaves the table until the transaction ends. The blocks keep them too, since writing one again would hold up
    other packets. So a key may be in several blocks.
    """
    locks.hold(locks.Lock.PACKET_KEYS, shared=True)
    partitions.ensure([PacketKey], (time for time, _ in keys))
    spans = {("", time, time + timedelta.resolution) for time, _ in keys}
    found: list[sql.Row] = []
    unknown: dict[Key, Damaged] = {}
    for block in Blocks.find([PacketKey], spans).listed:
        try:
            for rows in Blocks([block]).rows(PacketKey, spans, COLUMNS):
                found += (row for row in rows if row[:2] in keys)
        except Damaged as damaged:
            report(damaged)
            unknown |= {key: damaged for key in keys if block.first_time <= key[0] <= block.last_time}
    if newest := {row[:2]: row for row in sorted(found)}:
        sql.execute(INSERT, sql.columns(newest.values()))
    return unknown
