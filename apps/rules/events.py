from apps.core.models import Topic
from apps.core.publishing import Event

Triggered = Event(
    "rule.triggered.v1",
    "rule",
    Topic.EVENT,
    "A group triggered or, with `data.released`, a historical trigger proved still true on a live packet.",
)
Reset = Event("rule.reset.v1", "rule", Topic.EVENT, "A triggered group became false.")
Blind = Event(
    "rule.blind.v1",
    "rule",
    Topic.EVENT,
    "A group has lacked values for three packets and 65 minutes.",
)
ClockBehind = Event(
    "device.clock.behind.v1", "rule", Topic.ALERTS, "A device's clock or time zone is wrong; its packets count as live."
)
Outage = Event(
    "system.outage.detected.v1", "rule", Topic.ALERTS, "Qapu was not running; silence is counted from its return."
)
FleetSilent = Event(
    "system.fleet.silent.v1", "rule", Topic.ALERTS, "No device is heard any more. Check the web server and the APN."
)
