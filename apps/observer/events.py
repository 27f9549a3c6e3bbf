from datetime import datetime

from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class RetryRequested(Event, name="observer.retry.requested.v1", service="observer", topic=Topic.EVENT):
    """A stage is run again: after a failure, or by the sweep."""

    stage: str
    batch: str
    reason: str


class Escalated(Event, name="observer.escalated.v1", service="observer", topic=Topic.ALERTS):
    meaning = gettext_noop("A packet has failed for good.")
    stage: str
    attempts: int


class Completed(Event, name="observer.completed.v1", service="observer"):
    """A packet's run was recorded as completed."""


class BufferDuplicate(Event, name="observer.buffer.duplicate.v1", service="observer", topic=Topic.EVENT):
    """A stage was asked to run twice."""

    stage: str
    batch: str


class BufferReplaced(Event, name="observer.buffer.replaced.v1", service="observer", topic=Topic.EVENT):
    """A stale buffer entry was dropped."""


class ReplayRequested(Event, name="observer.replay.requested.v1", service="observer", topic=Topic.AUDIT):
    """A failed run was started again."""

    by: str
    failed_trace_id: str


class RecomputeRequested(Event, name="observer.recompute.requested.v1", service="observer", topic=Topic.AUDIT):
    """A device's packets are run again with today's settings."""

    by: str
    start: datetime
    end: datetime
    packets: int


class Stalled(Event, name="system.pipeline.stalled.v1", service="observer", topic=Topic.ALERTS):
    meaning = gettext_noop("A packet has waited for over two minutes.")
    lag_sec: int


class PumpsOverdue(Event, name="system.pumps.overdue.v1", service="observer", topic=Topic.ALERTS):
    meaning = gettext_noop("A stop, or other work on a pump, is over two minutes late.")
    devices: list[str]


class DeadLetters(Event, name="system.dead_letters.found.v1", service="observer", topic=Topic.ALERTS):
    meaning = gettext_noop("There are new dead letters.")
    queues: dict[str, int]


class DiskFilling(Event, name="system.disk.filling.v1", service="observer", topic=Topic.ALERTS):
    meaning = gettext_noop("Less than a tenth of the disk is free.")
    free_pct: float
