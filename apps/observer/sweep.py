"""Restarts whatever has stalled. PostgreSQL is the record, so this recovers from any lost message or signal."""

from datetime import datetime

from django.db import transaction
from django.db.models import Q

from apps.core import redis_link, sql, ticks
from apps.core.envelope import Cause, Context
from apps.core.publishing import publish, publish_all
from apps.observer import events, runs
from apps.pipeline import buffer, chain, lanes, runner
from apps.pipeline.models import Batch

BATCHES_PER_SWEEP = 200
BUFFERS_PER_SWEEP = 50


def sweep(now: datetime) -> None:
    _resume_stalled(now)
    lanes.release_idle()
    ended = Batch.objects.filter(state__in=runs.ENDED).values_list("id", flat=True)
    ticks.process_due("runs", ended[:BATCHES_PER_SWEEP], runs.record)
    _drop_stale_entries()


def _resume_stalled(now: datetime) -> None:
    running = Batch.objects.filter(state=Batch.State.RUNNING, after=None).order_by("due_time")
    turns = dict(running.values_list("id", "turn")[:BATCHES_PER_SWEEP])
    overdue = Q(due_time__lte=now)
    for batch_id in runner.started_batches(turns):  # at once, as isolating a packet that kills takes many crashes
        overdue |= Q(id=batch_id, turn=turns[batch_id])
    with transaction.atomic():
        # A batch whose row is locked is being worked on, however long that takes.
        due = running.filter(overdue)
        stalled = list(due.select_for_update(skip_locked=True)[:BATCHES_PER_SWEEP])
        Batch.objects.filter(id__in=[batch.id for batch in stalled]).update(due_time=now + lanes.STALL_TIMEOUT)
    for batch in stalled:
        if chain.launch(batch.id, batch.stage):
            stage = chain.STAGES[batch.stage].name
            publish(
                events.RetryRequested(runner.cause_of(batch.id), stage=stage, batch=str(batch.id), reason="stalled")
            )


def _drop_stale_entries() -> None:
    """An entry is written after its packet's checkpoint, so one without a checkpoint will never be read."""
    if entries := redis_link.attempt(lambda _: list(buffer.sample(BUFFERS_PER_SWEEP))):
        query = (
            "SELECT trace_id::text FROM pipeline_checkpoints WHERE device_id = ANY(%s) AND trace_id = ANY(%s::uuid[])"
        )
        in_flight = {trace_id for (trace_id,) in sql.fetch(query, sql.columns(entries))}
        # One whose packet finished a moment ago is gone by now, and was never stale.
        stale = [entry for entry in entries if entry[1] not in in_flight and buffer.drop([entry])]
        publish_all(events.BufferReplaced(Cause(Context(device_id), trace_id)) for device_id, trace_id in stale)
