from apps.core.models import Topic
from apps.core.publishing import Event

StreamCreated = Event("stream.created.v1", "stream", None, "A packet's stream was opened.")
CalibrationReady = Event("calibration.ready.v1", "calibration", None, "A packet's values were calibrated.")
RawPersisted = Event("raw.persisted.v1", "raw_writer", None, "A packet's calibrated values were stored.")
SynthesisReady = Event("synth.ready.v1", "synthesis", None, "A packet's derived values were stored.")
RuleCompleted = Event("rule.completed.v1", "rule", None, "A packet has passed the rules, with or without a trigger.")

StreamFailed = Event("stream.failed.v1", "stream", Topic.ERROR, "The stream stage failed for a packet.")
CalibrationFailed = Event("calibration.failed.v1", "calibration", Topic.ERROR, "Calibration failed for a packet.")
RawFailed = Event("raw.failed.v1", "raw_writer", Topic.ERROR, "The raw writer failed for a packet.")
SynthesisFailed = Event("synth.failed.v1", "synthesis", Topic.ERROR, "Synthesis failed for a packet.")
WindowFailed = Event("window.failed.v1", "window", Topic.ERROR, "The window stage failed for a packet.")
RuleFailed = Event("rule.failed.v1", "rule", Topic.ERROR, "The rule stage failed for a packet.")

CounterReset = Event("synth.counter.reset.v1", "synthesis", Topic.ALERTS, "A meter started again from zero.")
CounterReplaced = Event("synth.counter.replaced.v1", "synthesis", Topic.ALERTS, "A meter goes on from another level.")
EnergyNegative = Event("synth.energy.negative.v1", "synthesis", Topic.ALERTS, "Negative energy was left off the bill.")
EnergyExcessive = Event(
    "synth.energy.excessive.v1", "synthesis", Topic.ALERTS, "Energy beyond the device's highest power was not booked."
)
