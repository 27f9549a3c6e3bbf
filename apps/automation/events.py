from datetime import datetime

from apps.core.models import Topic
from apps.core.publishing import Event


class RunEvent(Event):
    run_id: int
    automation_id: int
    due_time: datetime
    command: str


class Completed(RunEvent, name="automation.job.completed.v1", service="automation", topic=Topic.EVENT):
    """A run has queued its command."""

    command_id: int | None


class Failed(RunEvent, name="automation.job.failed.v1", service="automation", topic=Topic.ERROR):
    """A run was missed, or its command was refused."""

    reason: str
    author_id: int
