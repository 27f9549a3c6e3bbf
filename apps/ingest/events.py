from datetime import datetime

from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class Accepted(Event, name="ingest.accepted.v1", service="ingest"):
    """A packet was committed."""


class Failed(Event, name="ingest.failed.v1", service="ingest", topic=Topic.ERROR):
    """An admitted sender's packet was refused, or Redis was down when it arrived."""


class Duplicate(Event, name="ingest.duplicate_detected.v1", service="ingest", topic=Topic.EVENT):
    """A request held packets that were stored before."""

    packets: int


class Stuck(Event, name="ingest.stuck_detected.v1", service="ingest", topic=Topic.ALERTS):
    meaning = gettext_noop("One packet keeps coming after its five tries.")


class Flood(Event, name="ingest.flood_detected.v1", service="ingest", topic=Topic.ALERTS):
    meaning = gettext_noop("A device made over 600 requests in a minute.")
    limit: int


class UnknownCommand(Event, name="ingest.unknown_command.v1", service="ingest", topic=Topic.EVENT):
    """A packet's `Info.Command` is not a known message type."""

    command: str | None


class BrokerFailed(Event, name="ingest.broker.failed.v1", service="ingest", topic=Topic.ALERTS):
    meaning = gettext_noop("The MQTT broker is unreachable, or refuses Qapu.")


class Imported(Event, name="ingest.imported.v1", service="ingest", topic=Topic.AUDIT):
    """A file of past readings was imported."""

    by: str
    start: datetime
    last: datetime
    readings: int


class SimUnconfirmed(Event, name="ingest.sim.unconfirmed.v1", service="ingest", topic=Topic.ALERTS):
    meaning = gettext_noop("A device's packets name another SIM and are refused, until staff confirm the change.")
    device: str | None


class SimConfirmed(Event, name="ingest.sim.confirmed.v1", service="ingest", topic=Topic.AUDIT):
    """Staff confirmed a device's change of SIM."""

    iccid: str
    address: str | None
    by: int
