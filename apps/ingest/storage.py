"""Commits packets. One statement drops duplicates, stores the rest with their checkpoints, and records the contact."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from django.db import transaction

from apps.blocks import reading
from apps.core import locks, partitions, sql
from apps.ingest import compacted_keys
from apps.ingest.arrival import Arrival
from apps.ingest.models import PacketKey
from apps.telemetry.decoding import EARLIEST_TIME
from apps.telemetry.models import RawPacket
from apps.telemetry.packing import pack

NO_TIME = datetime(1970, 1, 1, tzinfo=UTC)
FLAGGED_KEY_LIFETIME = timedelta(minutes=10)  # A device without a clock may send the same values again later.

# Rows are locked in one order, keys before contacts, so that two uploads cannot deadlock.
STORE = """
    WITH arrived AS (
        SELECT * FROM unnest(
            %(claimed_time)b::timestamptz[], %(fingerprint)b::int8[], %(trace_id)s::uuid[],
            %(device_id)s::varchar[], %(device_time)b::timestamptz[], %(flagged)s::bool[],
            %(claim)s::varchar[], %(slot)s::int2[], %(body)b::bytea[], %(address)s::inet[], %(backlog)s::bool[]
        ) WITH ORDINALITY
        a(claimed_time, fingerprint, trace_id, device_id, device_time, flagged, claim, slot, body, address, backlog, n)
    ), keys AS (
        INSERT INTO packet_keys AS k (claimed_time, fingerprint, create_time, copies)
        SELECT claimed_time, fingerprint, %(now)s, 1 FROM arrived ORDER BY 1, 2
        ON CONFLICT (claimed_time, fingerprint) DO UPDATE SET (copies, create_time) = (
            SELECT CASE WHEN is_expired THEN 1 ELSE k.copies + 1 END,
                   CASE WHEN is_expired THEN excluded.create_time ELSE k.create_time END
            FROM (SELECT k.create_time <= %(expired_before)s AND k.fingerprint = ANY(%(expiring)s::int8[]))
                AS old_key(is_expired)
        )
        RETURNING claimed_time, fingerprint, copies
    ), counted AS (
        SELECT arrived.*, keys.copies FROM arrived JOIN keys USING (claimed_time, fingerprint)
    ), raw AS (
        INSERT INTO raw_data (trace_id, device_id, device_time, clock_flagged, claimed_time, address, body, create_time)
        SELECT trace_id, device_id, device_time, flagged, claim, address, body, %(now)s
        FROM counted WHERE copies = 1 ORDER BY n
        RETURNING id, trace_id
    ), checkpoints AS (
        INSERT INTO pipeline_checkpoints (
            raw_id, trace_id, device_id, device_time, clock_flagged, slot, stream_time, create_time, ingest_ms,
            imported, backlog
        )
        SELECT raw.id, trace_id, device_id, device_time, flagged, slot, %(now)s, %(now)s, %(ingest_ms)s::int4,
            %(imported)s, backlog
        FROM raw JOIN arrived USING (trace_id)
    ), senders AS (
        SELECT * FROM unnest(%(sender_id)s::varchar[], %(sender_address)s::inet[])
        WITH ORDINALITY s(device_id, address, n)
    ), contacts AS (
        INSERT INTO device_contacts AS c (device_id, last_seen, address)
        SELECT DISTINCT ON (device_id) device_id, %(now)s, address FROM senders WHERE NOT %(imported)s
        ORDER BY device_id, n DESC
        ON CONFLICT (device_id) DO UPDATE
        SET last_seen = excluded.last_seen, address = excluded.address, update_time = statement_timestamp()
        WHERE excluded.last_seen >= c.last_seen
    ), addresses AS (
        INSERT INTO address_uses AS u (address, device_id, last_seen)
        SELECT DISTINCT address, device_id, %(now)s FROM senders WHERE address IS NOT NULL ORDER BY device_id, address
        ON CONFLICT (address, device_id) DO UPDATE SET last_seen = greatest(u.last_seen, excluded.last_seen)
    )
    SELECT n, copies, raw.id FROM counted LEFT JOIN raw USING (trace_id)
"""
MAX_PREPARED_PACKETS = 64  # Up to this many, one prepared plan is as good as any.


def key_time(claimed: datetime | None, received: datetime) -> datetime:
    """Choose the partition of a packet's key. Times that are impossible in every time zone share one."""
    time = claimed.replace(tzinfo=UTC) if claimed else NO_TIME
    return time if EARLIEST_TIME - timedelta(1) <= time <= received + timedelta(2) else NO_TIME


def store(arrivals: Sequence[Arrival], ingest_ms: int, *, imported: bool = False) -> None:
    """Give each arrival its count of copies and, if it is new, its raw id."""
    by_key: dict[tuple[datetime, int], Arrival] = {}
    for arrival in arrivals:
        by_key.setdefault(arrival.key, arrival)
    times = [*(time for time, _ in by_key if time != NO_TIME), *(arrival.device_time for arrival in arrivals)]
    if not reading.may_be_compacted(min(times)):
        _store(arrivals, by_key, ingest_ms, imported)
        return
    with transaction.atomic():
        unknown = compacted_keys.copy_back(by_key)
        if unknown and imported:
            raise next(iter(unknown.values()))
        for arrival in arrivals:  # One with a wrong clock is live, and may call for a stop.
            arrival.is_unchecked = arrival.key in unknown and not arrival.key_expires
        if checked := {key: arrival for key, arrival in by_key.items() if not arrival.is_unchecked}:
            _store(arrivals, checked, ingest_ms, imported)


def _store(
    arrivals: Sequence[Arrival], by_key: dict[tuple[datetime, int], Arrival], ingest_ms: int, imported: bool
) -> None:
    distinct = list(by_key.values())
    now = distinct[0].received
    partitions.ensure([PacketKey], (claimed_time for claimed_time, _ in by_key))
    partitions.ensure([RawPacket], (arrival.device_time for arrival in distinct))
    parameters = {
        "claimed_time": [claimed_time for claimed_time, _ in by_key],
        "fingerprint": [fingerprint for _, fingerprint in by_key],
        "trace_id": [arrival.trace_id for arrival in distinct],
        "device_id": [arrival.device_id for arrival in distinct],
        "device_time": [arrival.device_time for arrival in distinct],
        "flagged": [arrival.clock_flagged for arrival in distinct],
        "claim": [arrival.claim for arrival in distinct],
        "slot": [locks.slot_of(arrival.device_id) for arrival in distinct],
        "body": [pack(arrival.body) for arrival in distinct],
        "address": [arrival.address for arrival in distinct],
        "backlog": [imported or arrival.is_backlog for arrival in distinct],
        # A duplicate, too, shows where its device is now.
        "sender_id": [arrival.device_id for arrival in arrivals],
        "sender_address": [arrival.address for arrival in arrivals],
        "now": now,
        "ingest_ms": ingest_ms,
        "imported": imported,
        "expired_before": now - FLAGGED_KEY_LIFETIME,
        "expiring": [fingerprint for (_, fingerprint), arrival in by_key.items() if arrival.key_expires],
    }
    for number, copies, raw_id in sql.fetch(STORE, parameters, prepare=len(distinct) <= MAX_PREPARED_PACKETS):
        distinct[number - 1].copies = copies
        distinct[number - 1].raw_id = raw_id
