"""Follows the chain through Celery's signals. They can be lost or doubled, so the sweep closes what they miss."""

from celery import Task, signals, states

from apps.core.publishing import publish
from apps.observer import events, runs
from apps.pipeline import runner
from apps.pipeline.chain import STAGES
from apps.pipeline.tasks import DuplicateMessage

STAGE_NAMES = {stage.task_name: stage.name for stage in STAGES}


@signals.task_postrun.connect
def after_stage(sender: "Task[..., object]", args: list[str], state: str, retval: object, **_: object) -> None:
    if not (stage := STAGE_NAMES.get(sender.name)):
        return
    batch_id = args[0]
    if state == states.FAILURE or (state == states.SUCCESS and stage == STAGES[-1].name):
        runs.record(batch_id)
    elif state == states.RETRY:
        publish(events.RetryRequested(runner.cause_of(batch_id), stage=stage, batch=batch_id, reason="failed"))
    elif isinstance(retval, DuplicateMessage):
        publish(events.BufferDuplicate(runner.cause_of(batch_id), stage=stage, batch=batch_id))
