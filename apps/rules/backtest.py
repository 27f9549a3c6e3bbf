"""Runs a rule group over a device's stored history, with the live rule code. It saves nothing and causes no action."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypedDict

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext

from apps.core.envelope import Cause
from apps.devices.field_errors import field_error
from apps.devices.models import Device
from apps.rules import bindings, evaluation, presets, silence, transitions
from apps.rules.engine import RuleCheck, RuleEngine
from apps.rules.evaluation import Observation
from apps.rules.models import RuleGroup
from apps.rules.starts import Starts
from apps.rules.transitions import Condition, Group, RuleResult
from apps.telemetry import motor, store
from apps.telemetry.packets import with_streams

DEFAULT_RANGE = timedelta(days=30)
LONGEST_RANGE = timedelta(days=366)
CHUNK = timedelta(days=7)
MAX_EVENTS = 1000


class BacktestEvent(TypedDict):
    type: str
    time: datetime
    rules: list[RuleResult]


@dataclass(frozen=True)
class BacktestResult:
    start: datetime
    end: datetime
    packets: int
    events: list[BacktestEvent]
    truncated: bool


def run(
    stored: RuleGroup, device: Device, start: datetime | None, end: datetime | None, since: datetime | None = None
) -> BacktestResult:
    """Nothing from before `since` is read."""
    present = timezone.now() + timedelta(seconds=1)
    end = min(end or present, present).astimezone(UTC)
    start = start.astimezone(UTC) if start else end - DEFAULT_RANGE
    if not timedelta(0) < end - start <= LONGEST_RANGE:
        message = gettext("The range must lie in the past, and be at most {} days.").format(LONGEST_RANGE.days)
        raise field_error("start", message, code="bad_range")
    start = min(max(start, since or start), end)
    conditions = [Condition(*row) for row in stored.rules.values_list(*Condition.__struct_fields__)]
    is_protection = stored.actions.filter(command="stop", on="trigger").exists()
    fields = {name: getattr(stored, name) for name in bindings.GROUP_COLUMNS}
    group = Group(**fields, is_protection=is_protection, conditions=conditions)
    if group.is_decline:
        raise ValidationError(gettext("A warning of falling efficiency has no backtest."), code="not_applicable")
    engine = RuleEngine({device.pk: [group]})
    cause = Cause.of_device(device.pk)

    variables = {"STATUS", *motor.CURRENTS, *motor.VOLTAGES.values(), *(rule.variable for rule in conditions)}
    starts, rated_amps = Starts(), presets.rated_amps(device)
    count, last_seen = 0, None
    for packets in _read_packets(device.pk, variables, start, end, cause):
        window_values = evaluation.look_up_windows(engine, packets)
        for packet in packets:
            _check_silence(engine, group, cause, last_seen, packet.time)
            packet.unknown_bits = motor.rounded_bits(packet.values.get("STATUS", 0))
            packet.motor = motor.read(packet.values, packet.unknown_bits, rated_amps, device.failed_inputs)
            packet.note_start(starts, device.start_sec)
            evaluation.evaluate(engine, packet, window_values, now=packet.time)
            last_seen = packet.time
        count += len(packets)
        if len(engine.changes) > MAX_EVENTS:
            break
    else:
        _check_silence(engine, group, cause, last_seen, end)
    events = [
        BacktestEvent(type=change.transition.value, time=change.check.time.astimezone(device.zone), rules=change.rules)
        for change in engine.changes
    ]
    local = start.astimezone(device.zone), end.astimezone(device.zone)
    return BacktestResult(*local, count, events[:MAX_EVENTS], truncated=len(events) > MAX_EVENTS)


def _read_packets(
    device_id: str, variables: set[str], start: datetime, end: datetime, cause: Cause
) -> Iterator[list[Observation]]:
    while start < end:
        until = min(start + CHUNK, end)
        rows = [(stamp.device_time, stream_id) for stamp, stream_id in with_streams((device_id, start, until))]
        packets = {stream_id: Observation(cause, device_id, time, time, False, {}) for time, stream_id in rows}
        for sample in store.read([(device_id, start, until)], only=variables - {""}):
            if sample.stream_id in packets:
                packets[sample.stream_id].values |= sample.values
        yield list(packets.values())
        start = until


def _check_silence(engine: RuleEngine, group: Group, cause: Cause, last_seen: datetime | None, until: datetime) -> None:
    """Run the silence checks that would have run between two packets, each a second past a rule's threshold."""
    for threshold in sorted(rule.threshold for rule in group.conditions if rule.kind == transitions.SILENCE):
        if last_seen and (until - last_seen).total_seconds() > threshold + 1:
            check = RuleCheck(cause, str(cause.context.device_id), last_seen + timedelta(seconds=threshold + 1))
            silence.update(engine, check, group, threshold + 1, watched=threshold)
