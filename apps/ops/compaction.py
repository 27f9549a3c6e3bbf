"""Moves the rows of old months into blocks, and returns their space. Each block is one transaction."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F, Model

from apps.blocks import columns, writing
from apps.blocks.content import Content, Damaged, Listed, Replaced
from apps.blocks.models import Block
from apps.blocks.reading import Blocks
from apps.core import locks, partitions, sql
from apps.ingest.models import PacketKey
from apps.ingest.storage import NO_TIME
from apps.ledger.models import Entry
from apps.ops import block_forms
from apps.pipeline.models import CounterReading
from apps.telemetry import store
from apps.telemetry.models import ImportedInterval, RawPacket, Stream

MODELS: list[type[Model]] = [
    *store.MEASURED.models,
    *store.DERIVED.models,
    CounterReading,
    ImportedInterval,
    Stream,
    RawPacket,
    PacketKey,
    Entry,
]
MOST_ROWS = 10_000  # This bounds the memory that a block needs, and how long its device is locked.
PATIENCE_SECONDS = 30
VACUUM_PAUSES = (0, 1, 4)  # in seconds, for readers to end. There are few, as a vacuum in vain reads every page.
LATE = timedelta(days=7)  # Every device has an entry for the last day of the month before, which does not count as old.
# Devices that report at the same moments share pages. Taking them in turn finds those pages still in memory.
CHUNKS = """
    SELECT device, array_agg(ctid)::text, count(*) FROM (
        SELECT ctid, {device} AS device, row_number() OVER (PARTITION BY {device} ORDER BY {time}) - 1 AS number
        FROM {rows}
    ) t GROUP BY device, number / {most} ORDER BY min(ctid)
"""
OLD_SNAPSHOTS = """
    SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'
    AND backend_xmin IS NOT NULL AND xact_start < now() - interval '5 seconds'
"""
# An index that someone is still building is invalid too. Only a superuser may name the indexes in pg_toast.
UNFINISHED_INDEXES = """
    SELECT x.oid::regclass::text FROM pg_inherits JOIN pg_class t ON t.oid = inhrelid
    JOIN pg_index i ON i.indrelid IN (t.oid, t.reltoastrelid) JOIN pg_class x ON x.oid = i.indexrelid
    WHERE inhparent = %s::regclass AND NOT i.indisvalid AND x.relname ~ '_cc(new|old)[0-9]*$'
    AND has_schema_privilege(x.relnamespace, 'USAGE')
    AND NOT EXISTS (SELECT FROM pg_stat_progress_create_index WHERE datname = current_database())
"""


@dataclass(frozen=True)
class Source:
    """A partition with rows to move. Those of a month that is not yet due are the ledger's entries for old packets."""

    model: type[Model]
    partition: partitions.Partition
    cutoff: datetime

    @property
    def is_due(self) -> bool:
        return self.partition.end <= self.cutoff

    @property
    def device(self) -> str:
        return "''::text" if self.model is PacketKey else "device_id"

    @property
    def rows(self) -> str:
        """The SQL that follows FROM. All of a device's entries go, so that an import leaves no partition half empty."""
        name = self.partition.name
        old = f"SELECT device_id FROM {name} WHERE device_time < '{min(self.cutoff, self.partition.start - LATE)}'"
        return name if self.is_due else f"{name} WHERE device_id IN ({old})"

    def exists(self) -> bool:
        return self.partition in partitions.existing(self.model)

    def count(self) -> int:
        return int(sql.fetch(f"SELECT count(*) FROM {self.rows}")[0][0])

    def __str__(self) -> str:
        return f"{self.model._meta.db_table}/{self.partition.start:%Y-%m}"


class Chunk(NamedTuple):
    """The rows for one block."""

    device_id: str
    places: str  # an array of their ctids
    rows: int


def sources(now: datetime) -> list[Source]:
    """Return the oldest first. The keys of packets without a usable time stay, since they expire by themselves."""
    if not settings.QAPU_COMPACT_AFTER_DAYS:
        return []
    cutoff = partitions.MONTHS.start_of(now - timedelta(settings.QAPU_COMPACT_AFTER_DAYS))
    found = [Source(model, each, cutoff) for model in MODELS for each in partitions.existing(model)]
    found = [each for each in found if each.is_due or (each.model is Entry and each.count())]
    return sorted((each for each in found if each.partition.start != NO_TIME), key=lambda each: each.partition.start)


def chunks(source: Source) -> Iterator[Chunk]:
    query = CHUNKS.format(device=source.device, time=columns.time_of(source.model), rows=source.rows, most=MOST_ROWS)
    with connection.chunked_cursor() as cursor:
        cursor.execute(query)
        while rows := cursor.fetchmany(16):
            yield from map(Chunk._make, rows)


def move(source: Source, chunk: Chunk) -> int:
    """Return how many rows have moved. Those that were too busy are left for the next run.

    The block is made without a lock. Its rows are deleted only if they are still the versions that were read.
    """
    kinds = columns.of_table(source.model._meta.db_table)
    chosen = f"{source.partition.name} WHERE ctid = ANY(%s::tid[]) AND {source.device} = %s"
    parameters = [chunk.places, chunk.device_id]
    version = "ctid::text || xmin::text"
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        found = sql.fetch(f"SELECT {version}, {columns.select_list(kinds)} FROM {chosen}", parameters)
        if not found:
            break
        rows = [row[1:] for row in found]
        with suppress(Replaced):
            if small := _block_to_join(source, chunk.device_id, len(rows)):
                rows += block_forms.for_table(source.model, kinds, Content(source.model, small).rows(list(kinds)))
            block = writing.build(
                source.model, chunk.device_id, kinds, block_forms.for_block(source.model, kinds, rows)
            )
            while time.monotonic() < deadline:
                with transaction.atomic():
                    if _try_lock(source, chunk):
                        gone = sql.fetch(f"DELETE FROM {chosen} RETURNING {version}", parameters)
                        if sorted(gone) != sorted(row[:1] for row in found):
                            raise Replaced
                        if small:
                            writing.delete(small.id)
                        block.save()
                        return len(found)
                time.sleep(0.01)
    return 0


def _try_lock(source: Source, chunk: Chunk) -> bool:
    """If it waited for a backlog's stage, live packets would queue behind it."""
    if source.model is PacketKey:
        return locks.try_to_hold(locks.Lock.PACKET_KEYS)
    return locks.try_devices([chunk.device_id])


def _block_to_join(source: Source, device_id: str, rows: int) -> Listed | None:
    """Late rows join a block of their month, since a small one would be mostly overhead."""
    if rows >= MOST_ROWS:  # A large fleet's keys have thousands of blocks a month, which each would list again.
        return None
    listed = Blocks.find([source.model], [(device_id, source.partition.start, source.partition.end)]).listed
    return min((block for block in listed if block.rows + rows <= MOST_ROWS), key=lambda each: each.rows, default=None)


def release(source: Source, moved: int) -> bool:
    """Give the space of the moved rows back to the system, and say whether the partition has gone.

    A vacuum empties the file only when no transaction can see its rows, so no reader misses the dropped partition.
    """
    name = source.partition.name
    ((left,),) = sql.fetch(f"SELECT count(*) FROM {name}")
    if not source.is_due:
        sql.execute(f"VACUUM {name}")
        if moved > left:  # Without a reindex, the month's new entries reuse the space.
            _change_indexes(f"REINDEX TABLE CONCURRENTLY {name}")
        return False
    for pause in () if left else VACUUM_PAUSES:
        time.sleep(pause)
        sql.execute(f"VACUUM {name}")
        if not partitions.size(source.partition):
            return partitions.drop(source.model, source.partition, if_empty=True)
    return False


def drop_unfinished_indexes() -> None:
    """A reindex that was cut off leaves invalid copies of the ledger's indexes, which take space and slow writes."""
    for (name,) in sql.fetch(UNFINISHED_INDEXES, [Entry._meta.db_table]):
        _change_indexes(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")


def _change_indexes(statement: str) -> None:
    """Do nothing during a backup or a long query, since the statement would wait for that to end."""
    if not sql.fetch(OLD_SNAPSHOTS):
        sql.execute("SET lock_timeout = 0")  # A timeout, like a kill, would leave an unfinished index behind.
        sql.execute(statement)
        sql.execute("RESET lock_timeout")


def damaged(parts: int = 1, part: int = 0) -> Iterator[Damaged]:
    """Open every block, or one part in so many."""
    models = {model._meta.db_table: model for model in MODELS}
    chosen = Block.objects.alias(part=F("id") % parts).filter(part=part)
    for block in map(Listed._make, chosen.order_by("id").values_list(*Listed._fields).iterator()):
        try:
            with suppress(Replaced):
                _check(models.get(block.table_name), block)
        except Damaged as fault:
            yield fault


def _check(model: type[Model] | None, block: Listed) -> None:
    """No reader opens a block that is listed under the wrong table or device, so only this can notice that."""
    if not model or {each or "" for each in Content(model, block).values("device_id")} != {block.device_id}:
        raise Damaged(str(block))
