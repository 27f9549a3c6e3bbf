"""The chain: which stages there are, in which order, and how it is sent to the workers."""

from collections.abc import Callable
from dataclasses import dataclass
from uuid import UUID

import celery

from apps.core import redis_link
from apps.core.publishing import Event
from apps.pipeline import events
from apps.pipeline.packet_batch import PacketBatch
from apps.pipeline.stages import calibration, raw_writer, rule, stream, synthesis, window


@dataclass(frozen=True)
class Stage:
    name: str
    run: Callable[[PacketBatch], None]
    succeeded: type[Event] | None  # None if the stage publishes its own
    failed: type[events.StageFailed]

    @property
    def task_name(self) -> str:
        return f"qapu.{self.name}"

    queue = task_name  # each stage's queue is named after its task


STAGES = (
    Stage("stream", stream.run, events.StreamCreated, events.StreamFailed),
    Stage("calibration", calibration.run, events.CalibrationReady, events.CalibrationFailed),
    Stage("raw_writer", raw_writer.run, events.RawPersisted, events.RawFailed),
    Stage("synthesis", synthesis.run, events.SynthesisReady, events.SynthesisFailed),
    Stage("window", window.run, None, events.WindowFailed),
    Stage("rule", rule.run, events.RuleCompleted, events.RuleFailed),
)


def launch(batch_id: UUID, from_stage: int = 0, lane: int | None = None) -> bool:
    """Send a Celery chain of a batch's remaining stages. With a `lane`, the first stage fills the batch from there.

    A worker receives each task in `stage_task` of tasks.py, which calls `runner.run_stage` and so `STAGES[n].run`.
    """
    tasks = [
        celery.signature(stage.task_name, args=(str(batch_id),), immutable=True, queue=stage.queue)
        for stage in STAGES[from_stage:]
    ]
    if lane is not None:
        tasks[0].kwargs["lane"] = lane
    return redis_link.enqueue(celery.chain(*tasks))
