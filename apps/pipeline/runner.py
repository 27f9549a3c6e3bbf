"""Runs one stage for one batch. Its effects and its checkpoint commit together, so it counts only once."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum, auto
from uuid import UUID

import msgspec
from django.db import transaction
from django.utils import timezone

from apps.core import locks, logs, redis_link, sql
from apps.core.envelope import Cause, Error, Fault
from apps.core.publishing import publish, publish_all
from apps.core.retries import RetryPolicy
from apps.pipeline import chain, isolation, lanes
from apps.pipeline.models import Batch
from apps.pipeline.packet_batch import PacketBatch

log = logging.getLogger(__name__)

MAX_RETRIES = 3  # for each stage of a packet
RETRIES = RetryPolicy(max_retries=MAX_RETRIES, wait_seconds=(1, 2, 4))


class Result(Enum):
    DONE = auto()
    NOT_DUE = auto()  # the stage has run already, or the batch is gone
    SPLIT = auto()
    RETRY = auto()
    FAILED = auto()


@dataclass
class Outcome:
    result: Result
    error: Error | None = None
    backoff: timedelta = timedelta(0)
    to_launch: list[Batch] = field(default_factory=list)


def run_stage(batch_id: UUID, index: int) -> Outcome:
    try:
        with transaction.atomic():
            batch = Batch.objects.select_for_update().filter(pk=batch_id).first()
            if not batch or (batch.state, batch.stage, batch.after) != (Batch.State.RUNNING, index, None):
                return Outcome(Result.NOT_DUE)
            lane, packets = batch.lane, PacketBatch.of(batch_id)
            # A batch outside the lanes, such as a replay, may have a device that is in a lane's batch too.
            locks.hold_devices(packets.device_ids, shared=lane is not None)
            outcome = _try_stage(batch, packets)
            _save(batch, outcome, lane)
    except Exception as exception:
        if sql.is_outage(exception):
            forget_tries([batch_id])  # so that the next try does not take this one for a crash
        raise

    if outcome.result is Result.DONE:
        packets.hand_over()
    for other in outcome.to_launch:
        chain.launch(other.id, other.stage)
    if lane is not None and batch.lane is None:
        lanes.pass_on(lane)
    elif batch.state != Batch.State.RUNNING:
        lanes.let_follow(packets.device_ids)
    return outcome


def _try_stage(batch: Batch, packets: PacketBatch) -> Outcome:
    stage, started = chain.STAGES[batch.stage], time.perf_counter()
    try:
        if _was_tried(batch):
            raise Fault("WORKER_LOST", "The worker died, or ran out of time, in this stage.", retryable=True)
        with transaction.atomic():
            stage.run(packets)
            elapsed = round((time.perf_counter() - started) * 1000)
            if stage.succeeded and stage.succeeded.is_wanted():
                publish_all(stage.succeeded(cause, process_ms=elapsed) for cause in packets.causes)
    except Exception as exception:
        if sql.is_outage(exception):
            raise
        with logs.about(packets.checkpoints[0].trace_id, packets.checkpoints[0].device_id):
            log.exception("%s failed for batch %s, of %d packets", stage.name, batch.id, len(packets.checkpoints))
        if len(packets.checkpoints) > 1:
            return Outcome(Result.SPLIT, to_launch=isolation.split(batch, packets.checkpoints))
        return _count_failure(batch, Error.of(exception, f"{stage.name.upper()}_ERROR"))

    batch.stage, batch.stage_errors = batch.stage + 1, 0
    batch.process_ms.append(elapsed)
    if batch.stage == len(chain.STAGES):
        batch.state = Batch.State.COMPLETED
    return Outcome(Result.DONE)


def _count_failure(batch: Batch, error: Error) -> Outcome:
    """A packet has failed on its own. It leaves its lane, so that only its own device waits for it."""
    batch.lane, batch.error = None, msgspec.to_builtins(error)
    batch.stage_errors += 1
    batch.error_total += 1
    publish(chain.STAGES[batch.stage].failed(cause_of(batch.id), error, attempt=batch.stage_errors))
    if RETRIES.allows_retry(batch.stage_errors, error):
        return Outcome(Result.RETRY, error, RETRIES.wait_after(batch.stage_errors))
    batch.state = Batch.State.FAILED
    return Outcome(Result.FAILED, error)


def _save(batch: Batch, outcome: Outcome, lane: int | None) -> None:
    batch.turn += 1
    batch.due_time = timezone.now() + outcome.backoff + lanes.PATIENCE
    if batch.state != Batch.State.RUNNING:
        batch.lane = None
        if lane is None:
            waiting = Batch.objects.filter(after=batch.id)
            outcome.to_launch = list(waiting)
            waiting.update(after=None, due_time=batch.due_time)
    batch.save(force_update=True)


def cause_of(batch_id: UUID | str) -> Cause:
    """A batch's first packet, for an event about the batch."""
    packets = PacketBatch.of(batch_id)
    if not packets.checkpoints:
        return Cause()
    try:
        return PacketBatch(packets.checkpoints[:1]).causes[0]
    except Exception as exception:  # the packet may be unreadable, and that may be just why it fails
        if sql.is_outage(exception):
            raise
        return packets.checkpoints[0].cause()


def _mark(batch_id: UUID) -> str:
    return f"qapu:try:{batch_id}"


def _was_tried(batch: Batch) -> bool:
    """Mark this turn as begun, and say whether it had been: the lock is ours, so whoever began it has died.

    The mark must outlive a rollback, and must not outlive an outage of PostgreSQL. So it is in Redis.
    """
    before = redis_link.attempt(lambda redis: redis.set(_mark(batch.id), batch.turn, ex=3600, get=True))
    return before is not None and int(before) == batch.turn


def begun(turns: Mapping[UUID, int]) -> list[UUID]:
    """The batches whose present turn has been begun. One of them that nobody has locked has lost its worker."""
    marks = redis_link.attempt(lambda redis: redis.mget([_mark(batch_id) for batch_id in turns])) if turns else None
    return [
        batch_id for batch_id, mark in zip(turns, marks or [], strict=False) if mark and int(mark) == turns[batch_id]
    ]


def forget_tries(batch_ids: list[UUID]) -> None:
    redis_link.attempt(lambda redis: redis.delete(*map(_mark, batch_ids)))
