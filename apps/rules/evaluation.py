"""Runs a device's rule groups over one packet."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from apps.core.envelope import Cause
from apps.rules import protections, silence, transitions, window_statistics
from apps.rules.engine import RuleCheck, RuleEngine
from apps.rules.protections import Finding
from apps.rules.starts import Starts
from apps.rules.timeliness import Timing
from apps.rules.transitions import Condition, Group
from apps.telemetry import catalogue, motor
from apps.telemetry.motor import Motor

WindowValues = dict[window_statistics.Lookup, float | None]
PHASE_MEANS = {f"{family}_A": [family + phase for phase in catalogue.PHASES] for family in ("IRMS", "VRMS")}


class Observation(msgspec.Struct):
    """A packet, as the rules see it."""

    cause: Cause
    device_id: str
    time: datetime
    received: datetime
    clock_flagged: bool
    values: dict[str, float]
    unknown_bits: int = 0  # of STATUS

    # `clocks.read` fills these in.
    timing: Timing = Timing.LIVE
    made: datetime | None = None  # when the packet was made, by Qapu's clock
    clock_stopped: bool = False
    clock_switched: bool = False  # with this packet it has stopped, or begun to run again

    motor: Motor = msgspec.field(default_factory=Motor)
    is_start: bool = False
    allowance_sec: float = 0  # what is left of the time that the pump takes to start

    @property
    def rule_time(self) -> datetime:
        return self.received if self.clock_stopped else self.time

    def note_start(self, starts: Starts, start_sec: int) -> None:
        self.is_start = starts.observe(self.motor, self.rule_time, self.received)
        self.allowance_sec = starts.allowance_left(self.motor, self.rule_time, self.received, start_sec)


def look_up_windows(engine: RuleEngine, observations: Sequence[Observation]) -> WindowValues:
    return window_statistics.look_up(
        (observation.device_id, observation.time, rule)
        for observation in observations
        for group in engine.groups.get(observation.device_id, ())
        for rule in group.conditions
        if rule.kind == transitions.STATISTIC
    )


def evaluate(engine: RuleEngine, packet: Observation, window_values: WindowValues, now: datetime) -> list[Finding]:
    """Evaluate the device's groups on a packet, and return what the protections among them found."""
    is_live = packet.timing is Timing.LIVE
    check = RuleCheck(packet.cause, packet.device_id, packet.rule_time, is_live, packet.values.get("PUBLISH"))
    silent_for = (now - packet.received).total_seconds()
    findings = []
    for group in engine.groups.get(packet.device_id, ()):
        if group.is_decline:
            continue
        state = engine.states[packet.device_id, group.id]
        if packet.clock_switched:  # a duration that began on one clock cannot go on by the other
            state.streaks = {key: each for key, each in state.streaks.items() if each.is_met or each.was_met}
        if group.has_silence_rule and not is_live and silence.is_silent(group, state):
            # However old the packet is, its arrival was a sign of life.
            silence.update(engine, RuleCheck(packet.cause, packet.device_id, now), group, silent_for)
        if packet.timing is not Timing.OUT_OF_ORDER:
            finding = _evaluate_group(engine, group, packet, check, window_values, silent_for)
            if finding:
                findings.append(finding)
    return findings


def _evaluate_group(
    engine: RuleEngine,
    group: Group,
    packet: Observation,
    check: RuleCheck,
    window_values: WindowValues,
    silent_for: float,
) -> Finding | None:
    state, time = engine.states[packet.device_id, group.id], check.time.timestamp()
    ends_silence = group.has_silence_rule and silence.is_silent(group, state)
    if packet.is_start and group.is_protection and not group.is_supply:
        state.streaks, state.is_tripped = {}, False

    values, missing = [], []
    for rule in group.conditions:
        value = value_of(rule, packet, window_values)
        if value is None:
            missing.append(rule)
        elif rule.kind == transitions.SILENCE and state.is_met(rule):
            value = silent_for
        elif rule.waits_for_start and packet.allowance_sec and not state.is_met(rule):
            value = None
        values.append(value)
    verdicts = [
        transitions.evaluate_rule(group, rule, state, value, time)
        for rule, value in zip(group.conditions, values, strict=True)
    ]
    if group.has_silence_rule:
        state.known_rules = [rule.id for rule, each in zip(group.conditions, verdicts, strict=True) if each is not None]
    if ends_silence:  # The end of a silence counts even if this packet lacks the other rules' values
        verdicts = transitions.last_verdicts(group, state)

    has_triggered = engine.advance(check, group, values, verdicts)
    if missing or state.blind_packets:
        is_unknown = transitions.combine(group.match_type, verdicts) is None
        engine.check_blindness(check, group, _failed_variables(missing, packet) if is_unknown else [])
    if not group.is_protection:
        return None
    finding = protections.find(
        group, state, values, verdicts, time, is_live=check.is_live, allowance_sec=packet.allowance_sec
    )
    finding.has_triggered = has_triggered
    return finding


def _failed_variables(missing: list[Condition], packet: Observation) -> list[str]:
    """A ratio such as the power factor rightly has no value while the pump is off."""
    names = {rule.variable for rule in missing if rule.kind != transitions.STATISTIC}
    if packet.motor.is_running is False:
        names -= catalogue.DERIVED.keys()
    return sorted(names)


def value_of(rule: Condition, packet: Observation, window_values: WindowValues) -> float | None:
    match rule.kind:
        case transitions.BIT if rule.variable == "STATUS":
            number = rule.bit or 0
            return packet.motor.bits.get(number, motor.bit_of(packet.values.get("STATUS"), packet.unknown_bits, number))
        case transitions.BIT:
            return motor.bit_of(packet.values.get(rule.variable), 0, rule.bit or 0)
        case transitions.STATISTIC:
            return window_values[packet.device_id, packet.time, rule]
        case transitions.SILENCE:
            return 0
    value = packet.values.get(rule.variable)
    if value is None and rule.variable in PHASE_MEANS:  # one dead sensor must not disarm the rule
        phases = [packet.values[name] for name in PHASE_MEANS[rule.variable] if name in packet.values]
        return sum(phases) / len(phases) if len(phases) >= 2 else None
    return value
