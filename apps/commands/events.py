from apps.core.models import Topic
from apps.core.publishing import Event

ApiRequested = Event("api.command.requested.v1", "api", Topic.AUDIT, "A person asked for a command.")
AutomationRequested = Event(
    "automation.command.requested.v1", "automation", Topic.AUDIT, "A schedule asked for a command."
)
SystemRequested = Event(
    "system.command.requested.v1", "communication", Topic.AUDIT, "A rule, or Qapu itself, asked for a command."
)
Sent = Event("device.command.sent.v1", "communication", Topic.EVENT, "A command is being written to its device.")
Acked = Event("device.command.acked.v1", "communication", Topic.EVENT, "A device acknowledged a command.")
Failed = Event(
    "device.command.failed.v1",
    "communication",
    Topic.ERROR,
    "A command ended as nacked, unconfirmed, failed or expired.",
)
Overdue = Event(
    "device.command.overdue.v1", "communication", Topic.ERROR, "A stop is not delivered, or the pump did not follow."
)
LockedOut = Event("device.lockout.set.v1", "communication", Topic.AUDIT, "A pump was locked out.")
Cleared = Event("device.lockout.cleared.v1", "communication", Topic.AUDIT, "A lock-out was cleared.")
EndChanged = Event("pump.run.end_changed.v1", "communication", Topic.AUDIT, "A person gave a run another end.")
RunEnded = Event(
    "pump.run.ended.v1", "communication", Topic.EVENT, "A pump went off although nobody asked Qapu for it."
)
Protected = Event(
    "pump.protected.v1", "communication", Topic.EVENT, "A protection is stopping a pump, without a new trigger."
)
Restored = Event(
    "system.backup.restored.v1",
    "communication",
    Topic.ALERTS,
    "A backup was restored. Every pump is locked out until staff release the fleet.",
)
