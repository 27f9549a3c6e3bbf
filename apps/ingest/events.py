from apps.core.models import Topic
from apps.core.publishing import Event

Accepted = Event("ingest.accepted.v1", "ingest", None, "A packet was committed.")
Failed = Event(
    "ingest.failed.v1", "ingest", Topic.ERROR, "An admitted sender's packet was refused, or Redis was away for it."
)
Duplicate = Event(
    "ingest.duplicate_detected.v1", "ingest", Topic.EVENT, "A request held packets that were stored before."
)
Stuck = Event("ingest.stuck_detected.v1", "ingest", Topic.ALERTS, "One packet keeps coming after its five tries.")
Flood = Event("ingest.flood_detected.v1", "ingest", Topic.ALERTS, "A device made over 600 requests in a minute.")
UnknownCommand = Event(
    "ingest.unknown_command.v1", "ingest", Topic.EVENT, "A packet's `Info.Command` is not a known message type."
)
Session = Event("ingest.session.changed.v1", "ingest", None, "A device's MQTT session began, or its last will came.")
BrokerFailed = Event("ingest.broker.failed.v1", "ingest", Topic.ALERTS, "The MQTT broker is away, or refuses Qapu.")
Imported = Event("ingest.imported.v1", "ingest", Topic.AUDIT, "A file of past readings was brought in.")
SimUnconfirmed = Event(
    "ingest.sim.unconfirmed.v1",
    "ingest",
    Topic.ALERTS,
    "A device's packets name another SIM and are refused, until staff confirm the change.",
)
SimConfirmed = Event("ingest.sim.confirmed.v1", "ingest", Topic.AUDIT, "Staff confirmed a device's change of SIM.")
