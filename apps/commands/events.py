from datetime import datetime

from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class CommandEvent(Event):
    command_id: int
    command: str
    source: str
    status: str
    reason: str
    parameters: dict[str, object]
    author_id: int


class ApiRequested(CommandEvent, name="api.command.requested.v1", service="api", topic=Topic.AUDIT):
    """A person asked for a command."""


class AutomationRequested(
    CommandEvent, name="automation.command.requested.v1", service="automation", topic=Topic.AUDIT
):
    """A schedule asked for a command."""


class SystemRequested(CommandEvent, name="system.command.requested.v1", service="communication", topic=Topic.AUDIT):
    """A rule, or Qapu itself, asked for a command."""


class Sent(CommandEvent, name="device.command.sent.v1", service="communication", topic=Topic.EVENT):
    """A command is being written to its device."""


class Acked(CommandEvent, name="device.command.acked.v1", service="communication", topic=Topic.EVENT):
    """A device acknowledged a command."""


class Failed(CommandEvent, name="device.command.failed.v1", service="communication", topic=Topic.ERROR):
    """A command ended as nacked, unconfirmed, failed or expired."""


class Overdue(CommandEvent, name="device.command.overdue.v1", service="communication", topic=Topic.ERROR):
    """A stop is not delivered, or the pump did not follow."""


class LockedOut(Event, name="device.lockout.set.v1", service="communication", topic=Topic.AUDIT):
    """A pump was locked out."""

    kind: str
    note: str
    by: int


class Cleared(Event, name="device.lockout.cleared.v1", service="communication", topic=Topic.AUDIT):
    """A lock-out was cleared."""

    kind: str
    by: int


class EndChanged(Event, name="pump.run.end_changed.v1", service="communication", topic=Topic.AUDIT):
    """A person gave a run another end."""

    stops_at: datetime | None
    by: int


class RunEnded(Event, name="pump.run.ended.v1", service="communication", topic=Topic.EVENT):
    """A pump went off without a stop from Qapu."""

    ending: str
    started_by: int | None
    will_resume: bool
    for_user: int | None = None


class Switched(Event, name="pump.switched.v1", service="communication"):
    """A live packet shows that a pump has started or stopped."""

    is_running: bool
    time: datetime
    started_by: int | None
    for_user: int | None


class TurnChanged(Event, name="pump.turn.changed.v1", service="communication"):
    """Someone's turn began, ended, was cut or resumed, or got another end."""

    user: int


class TurnStopped(Event, name="pump.turn.stopped.v1", service="communication", topic=Topic.AUDIT):
    """Another person, or Qapu with a `reason`, stopped the pump during someone's turn."""

    user: int
    by: int
    reason: str


class Protected(Event, name="pump.protected.v1", service="communication", topic=Topic.EVENT):
    """A protection is stopping a pump, without a new trigger."""

    group_name: str


class Restored(Event, name="system.backup.restored.v1", service="communication", topic=Topic.ALERTS):
    meaning = gettext_noop("A backup was restored. Every pump is locked out until staff release the fleet.")
    backup_time: datetime
    pumps: int
