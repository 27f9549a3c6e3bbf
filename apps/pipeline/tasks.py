"""The chain's six Celery tasks, and the ticks that check for silence and keep days and irrigations up to date."""

import logging
import time
from typing import Any
from uuid import UUID

from celery import Task, shared_task
from celery.exceptions import Ignore
from django.db.models import Q
from django.utils import timezone

from apps.core import sql, ticks
from apps.core.envelope import Fault
from apps.irrigation import updating
from apps.pipeline import backlog, lanes, rule_checks, runner, water_history
from apps.pipeline.chain import STAGES
from apps.pipeline.runner import StageResult
from apps.telemetry import recutting, windows

log = logging.getLogger(__name__)

LOOKS_A_TICK = 10


class DuplicateMessage(Ignore):
    """Ends a chain whose stage another chain has run already."""


def stage_task(index: int) -> "Task[..., None]":
    """The Celery task of the stage with this index in `STAGES`."""

    @shared_task(bind=True, name=STAGES[index].task_name, max_retries=runner.MAX_RETRIES, throws=(Fault,))
    def run(task: "Task[Any, None]", batch_id: str, lane: int | None = None) -> None:
        try:
            if lane is not None and not lanes.fill(UUID(batch_id), lane):
                raise Ignore
            outcome = runner.run_stage(UUID(batch_id), index)
        except Exception as exception:
            if not sql.is_outage(exception):
                raise
            log.warning("PostgreSQL is away; the sweep will resume batch %s: %s", batch_id, exception)
            raise Ignore from None

        if outcome.result is StageResult.NOT_DUE:
            raise DuplicateMessage
        if outcome.result is StageResult.SPLIT:  # its parts have chains of their own
            raise Ignore
        if error := outcome.error:
            fault = Fault(error.code, error.message, error.retryable)
            if outcome.result is StageResult.RETRY:
                raise task.retry(args=(batch_id,), kwargs={}, exc=fault, countdown=outcome.retry_in.seconds)
            raise fault

    return run


STAGE_TASKS = [stage_task(index) for index in range(len(STAGES))]


@shared_task
@ticks.tick
def check_silence() -> None:
    rule_checks.check_silence(timezone.now())


@shared_task
@ticks.tick
def close_windows() -> None:
    windows.close_due(timezone.now(), busy=backlog.unfinished_devices())


@shared_task
@ticks.tick
def recut_windows() -> None:
    recutting.advance(add_values=water_history.book)


@shared_task(queue="qapu.irrigation")  # After an upgrade it is busy for long, and must not delay a schedule.
@ticks.tick
def update_irrigations() -> bool:
    for _ in range(LOOKS_A_TICK):  # The work that a rush of packets leaves begins as soon as that is over.
        if not (is_behind := backlog.is_behind()):
            break
        time.sleep(0.15)
    waiting, is_old = backlog.unfinished_devices(), Q(imported=True) | Q(recompute=True)
    return updating.advance(busy=waiting.exclude(is_old), importing=waiting.filter(is_old), is_behind=is_behind)
