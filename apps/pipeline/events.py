from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event


class StreamCreated(Event, name="stream.created.v1", service="stream"):
    """A packet's stream was opened."""


class CalibrationReady(Event, name="calibration.ready.v1", service="calibration"):
    """A packet's values were calibrated."""


class RawPersisted(Event, name="raw.persisted.v1", service="raw_writer"):
    """A packet's calibrated values were stored."""


class SynthesisReady(Event, name="synth.ready.v1", service="synthesis"):
    """A packet's derived values were stored."""


class RuleCompleted(Event, name="rule.completed.v1", service="rule"):
    """A packet has passed the rules, with or without a trigger."""


class StageFailed(Event):
    attempt: int


class StreamFailed(StageFailed, name="stream.failed.v1", service="stream", topic=Topic.ERROR):
    """The stream stage failed for a packet."""


class CalibrationFailed(StageFailed, name="calibration.failed.v1", service="calibration", topic=Topic.ERROR):
    """Calibration failed for a packet."""


class RawFailed(StageFailed, name="raw.failed.v1", service="raw_writer", topic=Topic.ERROR):
    """The raw writer failed for a packet."""


class SynthesisFailed(StageFailed, name="synth.failed.v1", service="synthesis", topic=Topic.ERROR):
    """Synthesis failed for a packet."""


class WindowFailed(StageFailed, name="window.failed.v1", service="window", topic=Topic.ERROR):
    """The window stage failed for a packet."""


class RuleFailed(StageFailed, name="rule.failed.v1", service="rule", topic=Topic.ERROR):
    """The rule stage failed for a packet."""


class CounterIncident(Event):
    energy: str
    level: float | None


class CounterReset(CounterIncident, name="synth.counter.reset.v1", service="synthesis", topic=Topic.ALERTS):
    meaning = gettext_noop("A meter started again from zero.")


class CounterReplaced(CounterIncident, name="synth.counter.replaced.v1", service="synthesis", topic=Topic.ALERTS):
    meaning = gettext_noop("A meter goes on from another level.")


class EnergyNotBooked(Event):
    device: str | None
    variable: str
    advice: str


class EnergyNegative(EnergyNotBooked, name="synth.energy.negative.v1", service="synthesis", topic=Topic.ALERTS):
    meaning = gettext_noop("Negative energy was left off the bill.")


class EnergyExcessive(EnergyNotBooked, name="synth.energy.excessive.v1", service="synthesis", topic=Topic.ALERTS):
    meaning = gettext_noop("Energy beyond the device's highest power was not booked.")


class WaterNotBooked(Event, name="synth.water.rejected.v1", service="synthesis", topic=Topic.ALERTS):
    meaning = gettext_noop(
        "An amount of water that is negative, or more than the pump can lift, was not booked. Check that it is sent "
        "in m³ and that the pump's nameplate is right, and then recompute."
    )
    device: str | None
    variable: str
