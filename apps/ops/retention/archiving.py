"""Archives, purges and restores slices. Each step commits whole, or can safely be run again."""

import hashlib
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import IO

from django.apps import apps
from django.core.files import File
from django.core.files.storage import storages
from django.db import transaction

from apps.core import ids, locks, partitions, sql
from apps.core.envelope import Cause, Fault
from apps.core.publishing import publish
from apps.ledger import trimming
from apps.ledger.models import Entry
from apps.observer import summaries
from apps.observer.models import PipelineRun
from apps.ops import events
from apps.ops.models import Archive
from apps.ops.retention import parquet, slices
from apps.ops.retention.slices import Slice
from apps.pipeline.models import Checkpoint
from apps.telemetry import days, recutting, store
from apps.telemetry.models import Synthesis

ARCHIVES_KEPT = timedelta(days=366)
RESTORED_KEPT = timedelta(days=30)


def _current_archive(part: Slice) -> Archive | None:
    """Return the archive of the rows that are in the database."""
    return Archive.objects.filter(table=part.table, start_time=part.start, purge_time=None).order_by("id").last()


def needs_archive(part: Slice) -> bool:
    if (stored := _current_archive(part)) and part.model is PipelineRun:  # A past day's runs do not change.
        return False
    rows, fingerprint = part.fingerprint()
    return not (stored and stored.fingerprint == fingerprint) and bool(rows or part.partition)


def archive(part: Slice, now: datetime) -> Archive:
    outdated = _current_archive(part)
    with tempfile.TemporaryFile() as file:
        with sql.snapshot():
            rows, fingerprint = part.fingerprint()
            parquet.write(part, file)
        size = file.tell()
        digest = _sha256(file)
        name = f"{part}-{digest[:12]}.parquet"
        if not Archive.objects.filter(file=name).exists():
            storages["archive"].delete(name)  # A killed run may have left it.
            storages["archive"].save(name, File(file))
    period = {"table": part.table, "start_time": part.start, "end_time": part.end}
    stored = Archive(**period, file=name, rows=rows, size=size, sha256=digest, fingerprint=fingerprint, create_time=now)
    with _verified_copy(stored), transaction.atomic():
        if part.model is PipelineRun:
            summaries.summarise(part.start)
        Archive.objects.filter(file=name).delete()
        stored.restore_time = outdated.restore_time if outdated else None
        stored.save()
    if outdated and outdated.file != name:
        _discard(outdated)
    return stored


def _sha256(file: IO[bytes]) -> str:
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    return digest


@contextmanager
def _verified_copy(stored: Archive) -> Iterator[IO[bytes]]:
    """Fetch the file from its storage, and check that it is as it was written."""
    with tempfile.TemporaryFile() as copy:
        try:
            with storages["archive"].open(stored.file) as file:
                shutil.copyfileobj(file, copy)
        except FileNotFoundError:
            raise Fault("ARCHIVE_DAMAGED", f"{stored.file} is missing.") from None
        if _sha256(copy) != stored.sha256 or parquet.count(copy) != stored.rows:
            raise Fault("ARCHIVE_DAMAGED", f"{stored.file} is not as it was written.")
        yield copy


def reason_to_keep(part: Slice, now: datetime) -> str | None:
    if not (stored := _current_archive(part)):
        return "it is not archived"
    if stored.restore_time and now - stored.restore_time < RESTORED_KEPT:
        return "it was restored within 30 days"
    if part.model is not PipelineRun and recutting.progress():
        return "windows are still being rebuilt after the upgrade"
    waiting = Checkpoint.objects.filter(device_time__gte=part.start, device_time__lt=part.end)
    return "some of its packets are unfinished" if part.model in slices.VALUE_MODELS and waiting.exists() else None


def purge(part: Slice, now: datetime) -> int:
    """A compaction changes the fingerprint and no row, so it is no reason to fail and wait for next month's purge."""
    try:
        return _purge(part, now)
    except Fault as fault:
        if fault.error.code != "ARCHIVE_OUTDATED" or not sql.fetch(f"SELECT 1 FROM {part.blocks} LIMIT 1"):
            raise
    archive(part, now)
    return _purge(part, now)


def _purge(part: Slice, now: datetime) -> int:
    stored = _current_archive(part)
    assert stored
    try:
        with _verified_copy(stored):
            _prepare_removal(part)
            _remove(part, stored, now)
    except Fault as fault:
        if fault.error.code in ("ARCHIVE_DAMAGED", "ARCHIVE_OUTDATED"):
            _discard(stored)  # The next `archive` writes it again.
        raise
    return stored.rows


def _prepare_removal(part: Slice) -> None:
    if part.model is Entry:
        trimming.forget_entries(part.end)
    elif part.model is not PipelineRun:
        days.freeze(part.end)
        if part.model in slices.VALUE_MODELS:
            trimming.forget_values(part.end)
        else:
            trimming.forget_days(part.end)


@transaction.atomic
def _remove(part: Slice, stored: Archive, now: datetime) -> None:
    if part.partition:
        sql.execute(f"LOCK TABLE {part.partition.name} IN SHARE MODE")
    if part.fingerprint(deleting=True)[1] != stored.fingerprint:
        raise Fault("ARCHIVE_OUTDATED", f"{part} has changed since it was archived.")
    stored.purge_time = now
    stored.save()
    publish(events.Purged(Cause(), file=stored.file, rows=stored.rows))
    if part.partition and not partitions.drop(part.model, part.partition):
        raise Fault("PARTITION_BUSY", f"{part} is in use.")


def remove_leftovers(now: datetime) -> None:
    """Drop the partitions of runs that purging has emptied, and the archives that are over a year old."""
    for partition in partitions.existing(PipelineRun):
        if partition.end <= now - slices.RUNS_KEPT and not sql.fetch(f"SELECT 1 FROM {partition.name} LIMIT 1"):
            partitions.drop(PipelineRun, partition)
    for old in expired_archives(now):
        _discard(old)


def expired_archives(now: datetime) -> list[Archive]:
    return list(Archive.objects.filter(create_time__lte=now - ARCHIVES_KEPT, purge_time__isnull=False))


def _discard(stored: Archive) -> None:
    storages["archive"].delete(stored.file)
    stored.delete()


def restore(stored: Archive, now: datetime) -> None:
    model = next(model for model in apps.get_models() if model._meta.db_table == stored.table)
    with _verified_copy(stored) as file:
        if model is PipelineRun:  # A run's partition is that of its start, which may be long before its end.
            for rows in parquet.load(stored.table, file):
                partitions.ensure([model], (ids.trace_time(row["trace_id"]) for row in rows))
        elif partitions.partition_key(model):
            partitions.ensure([model], [stored.start_time])
        if model is Synthesis:
            _restore_into_columns(stored, file)
        with transaction.atomic(), sql.cursor() as cursor:
            still_purged = Archive.objects.filter(pk=stored.pk, purge_time__isnull=False)
            if not still_purged.update(purge_time=None, restore_time=now):
                return
            for rows in parquet.load(stored.table, file):
                with cursor.copy(f"COPY {stored.table} ({', '.join(rows[0])}) FROM STDIN") as stream:
                    for row in rows:
                        if model is not Synthesis or row["variable"] not in store.DERIVED.table_of:
                            stream.write_row(list(row.values()))
            publish(events.Restored(Cause(), file=stored.file, rows=stored.rows))


def _restore_into_columns(stored: Archive, file: IO[bytes]) -> None:
    """A formula's variable may have got a column since its results were archived, and series read only that.

    Each slot has its own transaction, so that packets wait only briefly.
    """
    for rows in parquet.load(stored.table, file):
        groups = defaultdict(list)
        for row in rows:
            if row["variable"] in store.DERIVED.table_of:
                key = row["variable"], locks.slot_of(row["device_id"])
                groups[key].append(tuple(row[name] for name in (*store.KEY, "value")))
        for (variable, slot), values in groups.items():
            with transaction.atomic():
                locks.hold(locks.Lock.DEVICE_SLOT, [slot])
                store.DERIVED.put_in_column(variable, values, stored.start_time, stored.end_time)
