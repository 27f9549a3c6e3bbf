"""Archives, purges and restores slices. Each step commits whole, or leaves nothing that a second run trips over."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import IO

from django.apps import apps
from django.core.files import File
from django.core.files.storage import storages
from django.db import transaction

from apps.core import ids, partitions, sql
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
from apps.telemetry import days, recutting

ARCHIVES_KEPT = timedelta(days=366)
RESTORED_KEPT = timedelta(days=30)


def current(part: Slice) -> Archive | None:
    """The archive that was made of the rows that are in the database."""
    return Archive.objects.filter(table=part.table, start_time=part.start, purge_time=None).order_by("id").last()


def needs_archive(part: Slice) -> bool:
    if (stored := current(part)) and part.model is PipelineRun:  # a past day's runs do not change
        return False
    rows, fingerprint = part.fingerprint()
    return not (stored and stored.fingerprint == fingerprint) and bool(rows or part.partition)


def archive(part: Slice, now: datetime) -> Archive:
    storage, outdated = storages["archive"], current(part)
    with tempfile.TemporaryFile() as file:
        with sql.snapshot():
            rows, fingerprint = part.fingerprint()
            parquet.write(part, file)
        size, digest = file.tell(), _sha256(file)
        name = f"{part}-{digest[:12]}.parquet"
        if not Archive.objects.filter(file=name).exists():
            storage.delete(name)  # what a killed run left
            storage.save(name, File(file))
    made = Archive(table=part.table, start_time=part.start, end_time=part.end, file=name, create_time=now)
    made.rows, made.size, made.sha256, made.fingerprint = rows, size, digest, fingerprint
    with read_back(made), transaction.atomic():
        if part.model is PipelineRun:
            summaries.summarise(part.start)
        Archive.objects.filter(file=name).delete()
        made.restore_time = outdated.restore_time if outdated else None
        made.save()
    if outdated and outdated.file != name:
        _discard(outdated)
    return made


def _sha256(file: IO[bytes]) -> str:
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    return digest


@contextmanager
def read_back(stored: Archive) -> Iterator[IO[bytes]]:
    """A copy of the file, fetched from where it is kept and found whole."""
    with tempfile.TemporaryFile() as copy:
        try:
            with storages["archive"].open(stored.file) as file:
                shutil.copyfileobj(file, copy)
        except FileNotFoundError:
            raise Fault("ARCHIVE_DAMAGED", f"{stored.file} is missing.") from None
        if _sha256(copy) != stored.sha256 or parquet.count(copy) != stored.rows:
            raise Fault("ARCHIVE_DAMAGED", f"{stored.file} is not as it was written.")
        yield copy


def obstacle(part: Slice, now: datetime) -> str | None:
    """Why a slice that is old enough is not purged."""
    if not (stored := current(part)):
        return "it is not archived"
    if stored.restore_time and now - stored.restore_time < RESTORED_KEPT:
        return "it was restored within 30 days"
    if part.model is not PipelineRun and recutting.progress():
        return "windows are still being cut anew after the upgrade"
    waiting = Checkpoint.objects.filter(device_time__gte=part.start, device_time__lt=part.end)
    return "some of its packets are unfinished" if part.model in slices.VALUE_MODELS and waiting.exists() else None


def purge(part: Slice, now: datetime) -> int:
    stored = current(part)
    assert stored
    try:
        with read_back(stored):
            pass
        _before_removing(part)
        _remove(part, stored, now)
    except Fault as fault:
        if fault.error.code != "PARTITION_BUSY":
            _discard(stored)  # so that the next `archive` writes it anew
        raise
    return stored.rows


def _before_removing(part: Slice) -> None:
    if part.model is Entry:
        trimming.forget_entries(part.end)
    elif part.model is not PipelineRun:
        days.freeze(part.end)
        (trimming.forget_values if part.model in slices.VALUE_MODELS else trimming.forget_days)(part.end)


@transaction.atomic
def _remove(part: Slice, stored: Archive, now: datetime) -> None:
    if part.partition:
        sql.execute(f"LOCK TABLE {part.partition.name} IN SHARE MODE")
        fingerprint = part.fingerprint()[1]
    else:
        query = f"WITH gone AS (DELETE FROM {part.source} RETURNING t.*) SELECT {slices.FINGERPRINT} FROM gone t"
        fingerprint = sql.fetch(query)[0][1]
    if fingerprint != stored.fingerprint:
        raise Fault("ARCHIVE_OUTDATED", f"{part} has changed since it was archived.")
    stored.purge_time = now
    stored.save()
    publish(events.Purged(Cause(), file=stored.file, rows=stored.rows))
    if part.partition and not partitions.drop(part.partition):
        raise Fault("PARTITION_BUSY", f"{part} is in use.")


def tidy(now: datetime) -> None:
    """Drop the partitions of runs that purging has emptied, and the archives that have had their year."""
    for partition in partitions.existing(PipelineRun):
        if partition.end <= now - slices.RUNS_KEPT and not sql.fetch(f"SELECT 1 FROM {partition.name} LIMIT 1"):
            partitions.drop(partition)
    for old in expired(now):
        _discard(old)


def expired(now: datetime) -> list[Archive]:
    return list(Archive.objects.filter(create_time__lte=now - ARCHIVES_KEPT, purge_time__isnull=False))


def _discard(stored: Archive) -> None:
    storages["archive"].delete(stored.file)
    stored.delete()


def restore(stored: Archive, now: datetime) -> None:
    model = next(model for model in apps.get_models() if model._meta.db_table == stored.table)
    with read_back(stored) as file:
        if model is PipelineRun:  # a run's partition is that of its start, which may be long before its end
            for rows in parquet.load(stored.table, file):
                partitions.ensure([model], (ids.trace_time(row["trace_id"]) for row in rows))
        elif partitions.partition_key(model):
            partitions.ensure([model], [stored.start_time])
        with transaction.atomic(), sql.cursor() as cursor:
            if (
                not Archive.objects.filter(pk=stored.pk)
                .exclude(purge_time=None)
                .update(purge_time=None, restore_time=now)
            ):
                return
            for rows in parquet.load(stored.table, file):
                with cursor.copy(f"COPY {stored.table} ({', '.join(rows[0])}) FROM STDIN") as stream:
                    for row in rows:
                        stream.write_row(list(row.values()))
            publish(events.Restored(Cause(), file=stored.file, rows=stored.rows))
