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
from psycopg.types.json import Jsonb

from apps.blocks.content import Damaged
from apps.core import locks, logs, redis_link, sql
from apps.core.envelope import Cause, Error, Fault
from apps.core.publishing import publish, publish_all
from apps.core.retries import RetryPolicy
from apps.pipeline import chain, isolation, lanes
from apps.pipeline.models import Batch
from apps.pipeline.packet_batch import PacketBatch
from apps.pipeline.stages import rule

log = logging.getLogger(__name__)

MAX_RETRIES = 3  # for each stage of a packet
RETRIES = RetryPolicy(max_retries=MAX_RETRIES, wait_seconds=(1, 2, 4))
# A stop waits for each of these six times, and the ORM takes longer to write them than PostgreSQL to run them.
LOCK = "SELECT * FROM pipeline_batches WHERE id = %s FOR UPDATE"
SAVE = """
    UPDATE pipeline_batches
    SET (lane, state, stage, after, turn, stage_errors, error_total, error, process_ms, due_time, update_time) = (
        %(lane)s, %(state)s, %(stage)s, %(after)s, %(turn)s, %(stage_errors)s, %(error_total)s, %(error)s,
        %(process_ms)s, %(due_time)s, %(now)s
    ) WHERE id = %(id)s
"""


class StageResult(Enum):
    DONE = auto()
    NOT_DUE = auto()  # the stage has run already, or the batch is gone
    SPLIT = auto()
    RETRY = auto()
    FAILED = auto()


@dataclass
class StageOutcome:
    result: StageResult
    error: Error | None = None
    retry_in: timedelta = timedelta(0)
    to_launch: list[Batch] = field(default_factory=list)


def run_stage(batch_id: UUID, index: int) -> StageOutcome:
    try:
        with transaction.atomic():
            batch = next(iter(Batch.objects.raw(LOCK, [batch_id])), None)
            if not batch or batch.state != Batch.State.RUNNING or batch.stage != index or batch.after:
                return StageOutcome(StageResult.NOT_DUE)
            lane = batch.lane  # it may leave its lane below
            packets = PacketBatch.of(batch_id)
            # A single packet outside the lanes may be a replay, whose device is in another batch too.
            locks.hold_devices(packets.device_ids, shared=lane is not None or len(packets.checkpoints) > 1)
            outcome = _try_stage(batch, packets)
            _save(batch, outcome, lane)
    except Exception as exception:
        if sql.is_outage(exception):
            clear_attempt_flags([batch_id])  # so that the next try does not take this one for a crash
        raise

    if outcome.result is StageResult.DONE:
        packets.write_buffer()
    for other in outcome.to_launch:
        chain.launch(other.id, other.stage)
    if lane is not None and batch.lane is None:
        lanes.start_next(lane, packets.device_ids)
    elif batch.state != Batch.State.RUNNING:
        lanes.wake_after_batch(packets.device_ids)
    return outcome


def _try_stage(batch: Batch, packets: PacketBatch) -> StageOutcome:
    stage = chain.STAGES[batch.stage]
    started = time.perf_counter()
    try:
        if _last_attempt_crashed(batch):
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
            return StageOutcome(StageResult.SPLIT, to_launch=isolation.split(batch, packets.checkpoints))
        if isinstance(exception, Damaged) and stage.name in ("synthesis", "window"):
            rule.run_without_history(packets.checkpoints)
        return _count_failure(batch, Error.of(exception, f"{stage.name.upper()}_ERROR"))

    batch.stage, batch.stage_errors = batch.stage + 1, 0
    batch.process_ms.append(elapsed)
    if batch.stage == len(chain.STAGES):
        batch.state = Batch.State.COMPLETED
    return StageOutcome(StageResult.DONE)


def _count_failure(batch: Batch, error: Error) -> StageOutcome:
    """A packet has failed on its own. It leaves its lane, so that only its own device waits for it."""
    batch.lane, batch.error = None, msgspec.to_builtins(error)
    batch.stage_errors += 1
    batch.error_total += 1
    publish(chain.STAGES[batch.stage].failed(cause_of(batch.id), error, attempt=batch.stage_errors))
    if RETRIES.allows_retry(batch.stage_errors, error):
        return StageOutcome(StageResult.RETRY, error, RETRIES.wait_after(batch.stage_errors))
    batch.state = Batch.State.FAILED
    return StageOutcome(StageResult.FAILED, error)


def _save(batch: Batch, outcome: StageOutcome, lane: int | None) -> None:
    batch.turn += 1
    batch.due_time = timezone.now() + outcome.retry_in + lanes.STALL_TIMEOUT
    if batch.state != Batch.State.RUNNING:
        batch.lane = None
        if lane is None:
            waiting = Batch.objects.filter(after=batch.id)
            outcome.to_launch = list(waiting)
            waiting.update(after=None, due_time=batch.due_time)
    sql.execute(SAVE, vars(batch) | {"error": Jsonb(batch.error) if batch.error else None, "now": timezone.now()})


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


def _attempt_flag(batch_id: UUID) -> str:
    return f"qapu:try:{batch_id}"


def _last_attempt_crashed(batch: Batch) -> bool:
    """Flag this attempt as started. If it was already, its worker has died, because we now hold the batch's lock.

    The flag is in Redis, as it must outlive a rollback and be removable while PostgreSQL is down.
    """
    before = redis_link.attempt(lambda redis: redis.set(_attempt_flag(batch.id), batch.turn, ex=3600, get=True))
    return before is not None and int(before) == batch.turn


def started_batches(turns: Mapping[UUID, int]) -> list[UUID]:
    """The batches whose current attempt has started. If nobody has one of them locked, its worker has died."""
    flags = redis_link.attempt(lambda redis: redis.mget(map(_attempt_flag, turns))) if turns else None
    flag_of = dict(zip(turns, flags or [], strict=False))
    return [batch_id for batch_id, flag in flag_of.items() if flag and int(flag) == turns[batch_id]]


def clear_attempt_flags(batch_ids: list[UUID]) -> None:
    redis_link.attempt(lambda redis: redis.delete(*map(_attempt_flag, batch_ids)))
