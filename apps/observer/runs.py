"""Records a batch that has ended: a run row for each packet, with the counts of its checkpoint."""

from decimal import Decimal
from itertools import zip_longest
from uuid import UUID

import msgspec
from django.db import transaction
from django.db.models import Sum
from django.utils import timezone

from apps.core import ids, locks, outbox, partitions, sql
from apps.core.envelope import Error
from apps.core.models import DeadLetter
from apps.core.publishing import publish, publish_all
from apps.observer import events, replay
from apps.observer.models import COMPLETED, PERMANENT_FAILED, CompletedCount, PipelineRun
from apps.pipeline import buffer, runner
from apps.pipeline.chain import STAGES
from apps.pipeline.models import Batch
from apps.pipeline.packet_batch import PacketBatch

ENDED = (Batch.State.COMPLETED, Batch.State.FAILED)
STAGE_COLUMNS = [f"{stage.name}_process_ms" for stage in STAGES]
RECORD = f"""
    INSERT INTO observer_pipeline_runs (
        trace_id, stream_id, device_id, buffer_key, started_at, ingest_process_ms, end_to_end_ms, start_event,
        completed_at, terminal_status, failed_stage, cleanup_done, retry_total, attempt_total, error_total,
        error_rate_pct, {", ".join(STAGE_COLUMNS)})
    SELECT trace_id, stream_id, device_id, '{buffer.PREFIX}' || device_id, create_time, ingest_ms,
        least(greatest(extract(epoch FROM %(now)s - create_time) * 1000, 0), 2147483647), 'ingest.accepted.v1',
        %(now)s, %(status)s, %(failed_stage)s, %(cleanup_done)s, %(attempts)s - 1, %(attempts)s, %(errors)s,
        %(error_rate)s, {", ".join(f"%({column})s::int4" for column in STAGE_COLUMNS)}
    FROM pipeline_checkpoints WHERE batch_id = %(batch)s ORDER BY raw_id
"""
FINISH = """
    WITH finished AS (DELETE FROM pipeline_checkpoints WHERE batch_id = %(batch)s RETURNING recompute),
         gone AS (DELETE FROM pipeline_batches WHERE id = %(batch)s)
    INSERT INTO observer_counts AS c (slot, packets) SELECT %(slot)s, count(*) FROM finished WHERE NOT recompute
    ON CONFLICT (slot) DO UPDATE SET packets = c.packets + excluded.packets, update_time = statement_timestamp()
"""


@transaction.atomic
def record(batch_id: UUID | str) -> None:
    """Does nothing for a batch that has not ended or is recorded already, so a doubled signal is harmless."""
    batch = Batch.objects.select_for_update().filter(pk=batch_id, state__in=ENDED).first()
    if not batch:
        return
    packets = PacketBatch.of(batch.id)
    is_failed = batch.state == Batch.State.FAILED
    if is_failed:
        _escalate(batch)
    elif events.Completed.is_wanted():
        publish_all(events.Completed(cause) for cause in packets.causes)

    is_clean = buffer.drop(packets.buffer_entries) is not None
    runner.clear_attempt_flags([batch.id])
    partitions.ensure([PipelineRun], (ids.trace_time(row.trace_id) for row in packets.checkpoints))
    _write_rows(batch, is_failed=is_failed, is_clean=is_clean)
    if is_failed:
        batch.state = Batch.State.PARKED
        batch.save()
    else:
        sql.execute(FINISH, {"batch": batch.id, "slot": locks.slot_of(packets.checkpoints[0].device_id)})


def _write_rows(batch: Batch, *, is_failed: bool, is_clean: bool) -> None:
    attempts = batch.error_total if is_failed else batch.error_total + 1
    parameters = dict(zip_longest(STAGE_COLUMNS, batch.process_ms)) | {
        "batch": batch.id,
        "now": timezone.now(),
        "status": PERMANENT_FAILED if is_failed else COMPLETED,
        "failed_stage": STAGES[batch.stage].name if is_failed else None,
        "cleanup_done": is_clean,
        "attempts": attempts,
        "errors": batch.error_total,
        "error_rate": Decimal(100 * batch.error_total) / attempts,
    }
    sql.execute(RECORD, parameters)


def _escalate(batch: Batch) -> None:
    stage, error = STAGES[batch.stage].name, msgspec.convert(batch.error, Error)
    event = events.Escalated(runner.cause_of(batch.id), error, stage=stage, attempts=batch.error_total)
    publish(event)
    DeadLetter.of(stage, outbox.name_of(replay.from_dead_letter), event.envelope, error).save()


def completed_count() -> int:
    return CompletedCount.objects.aggregate(total=Sum("packets", default=0))["total"]
