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
    lacks_weather: bool = False  # A weather condition could not be judged.


class Failed(RunEvent, name="automation.job.failed.v1", service="automation", topic=Topic.ERROR):
    """A run was missed, or its command was refused."""

    reason: str
    author_id: int


class Skipped(RunEvent, name="automation.job.skipped.v1", service="automation", topic=Topic.EVENT):
    """A start was left out: its schedule was paused or told to skip it, or a weather condition was met."""

    reason: str
