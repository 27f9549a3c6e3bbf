"""An event of each kind, with a device that does not exist, for previews and test deliveries."""

from datetime import UTC, datetime, timedelta

import msgspec
from django.utils import timezone

from apps.automation import events as automation
from apps.core.envelope import Cause, Context, Error
from apps.core.publishing import Event
from apps.egress.models import PACKET, Policy
from apps.heartbeat.events import ConnectivityChanged
from apps.rules.events import Reset, Triggered
from apps.telemetry import shares, statistics
from apps.telemetry.events import PacketCounted, PeriodFinalised, ValuesCorrected
from apps.telemetry.periods import Period

DEVICE = {"id": "0000000000000000", "name": "Test", "time_zone": "UTC"}
VALUES = {
    **dict.fromkeys(("VRMS_R", "VRMS_S", "VRMS_T", "VRMS_A"), 230.0),
    **dict.fromkeys(("IRMS_R", "IRMS_S", "IRMS_T", "IRMS_A", "P_TOT", "Q_TOT", "S_TOT", "AE_DELTA", "RE_G_DELTA"), 0.0),
    "FQ": 50.0,
    "STATUS": 14.0,
}


def sample_event(policy: Policy) -> dict[str, object]:
    """A sample of the policy's event, as JSON."""
    envelope = _event_for(policy, timezone.now()).envelope
    envelope.data["test"] = True
    return msgspec.to_builtins(envelope) | {"device": DEVICE}


def _event_for(policy: Policy, now: datetime) -> Event:
    of_device, of_packet = Cause.of_device(DEVICE["id"]), Cause(Context(DEVICE["id"], 0, 0, now, now))
    match policy.source_event:
        case PacketCounted.name if policy.period == PACKET:
            return PacketCounted(of_packet, values=VALUES, clock_flagged=False, imported=False)
        case PeriodFinalised.name:
            return _last_period(of_device, policy.period, now)
        case ValuesCorrected.name:
            return ValuesCorrected(of_packet, values=VALUES, replaced=VALUES)
        case automation.Completed.name:
            return automation.Completed(
                of_device, run_id=0, automation_id=0, due_time=now, command="ping", command_id=0
            )
        case automation.Failed.name:
            error = Error("MISSED", "A test.", retryable=False)
            return automation.Failed(
                of_device, error, run_id=0, automation_id=0, due_time=now, command="ping", reason="MISSED", author_id=0
            )
        case ConnectivityChanged.name:
            return ConnectivityChanged(of_device, old="online", new="offline", source="ping", notify=False)
    is_trigger = policy.source_event == Triggered.name
    event_type = Triggered if is_trigger else Reset
    volts = 260 if is_trigger else 230
    return event_type(
        of_packet,
        rule_event_id=0,
        alarm_id=0,
        group_id=0,
        group_name="Test",
        time=now,
        historical=False,
        released=False,
        act=True,
        had_acted=not is_trigger,
        announce=True,
        masked=False,
        rules=[{"variable": "VRMS_R", "operator": ">", "threshold": 253, "value": volts, "verdict": is_trigger}],
    )


def _last_period(cause: Cause, period: str, now: datetime) -> PeriodFinalised:
    day_before = Period.around(period, now.date()).start - timedelta(days=1)
    start, end = Period.around(period, day_before).bounds(UTC)
    summaries = statistics.summarise([(start.timestamp(), VALUES)], end.timestamp())
    for amount in shares.AMOUNTS.keys() & VALUES.keys():
        statistics.set_share(summaries, amount, VALUES[amount])
    values = statistics.describe(summaries)
    return PeriodFinalised(
        cause, period=period, values=values, start=start.date(), start_time=start, end_time=end, revision=1
    )
