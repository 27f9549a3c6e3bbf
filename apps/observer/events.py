from apps.core.models import Topic
from apps.core.publishing import Event

RetryRequested = Event(
    "observer.retry.requested.v1", "observer", Topic.EVENT, "A stage is run again: after a failure, or by the sweep."
)
Escalated = Event("observer.escalated.v1", "observer", Topic.ALERTS, "A packet has failed for good.")
Completed = Event("observer.completed.v1", "observer", None, "A packet's run was recorded as completed.")
BufferDuplicate = Event("observer.buffer.duplicate.v1", "observer", Topic.EVENT, "A stage was asked to run twice.")
BufferReplaced = Event("observer.buffer.replaced.v1", "observer", Topic.EVENT, "A stale buffer entry was dropped.")
ReplayRequested = Event("observer.replay.requested.v1", "observer", Topic.AUDIT, "A failed run was started again.")
RecomputeRequested = Event(
    "observer.recompute.requested.v1",
    "observer",
    Topic.AUDIT,
    "A device's packets are run again with today's settings.",
)
Stalled = Event("system.pipeline.stalled.v1", "observer", Topic.ALERTS, "A packet has waited for over two minutes.")
DeadLetters = Event("system.dead_letters.found.v1", "observer", Topic.ALERTS, "There are new dead letters.")
DiskFilling = Event("system.disk.filling.v1", "observer", Topic.ALERTS, "Less than a tenth of the disk is free.")
