"""When a rule is met, and when its group triggers and resets. Times are seconds since 1970."""

import operator
from collections.abc import Sequence
from enum import Enum
from typing import TypedDict

import msgspec

from apps.telemetry import catalogue, motor

OPERATORS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
VALUE, BIT, STATISTIC, SILENCE, DECLINE = "value", "bit", "statistic", "silence", "decline"
LEAST_DECLINE = 15  # in percent. A smaller rise in the energy for a m³ cannot be told from scatter.
PERCENT = "percent"  # a statistic: the variable's sum, as a percentage of the same window's active energy

BLIND_PACKETS = 3
BLIND_SECONDS = 65 * 60

Verdict = bool | None  # None is unknown


class Condition(msgspec.Struct, frozen=True, gc=False):
    id: int
    kind: str
    variable: str
    operator: str
    threshold: float
    reset_threshold: float | None = None
    duration_sec: int = 0
    max_gap_sec: int = 3900
    bit: int | None = None
    period: str = ""
    statistic: str = ""
    waits_for_start: bool = False

    @property
    def subject(self) -> str:
        """Names the value that the rule reads. Rules that read the same value have the same subject."""
        return f"{self.kind} {self.variable} {self.bit} {self.period} {self.statistic}"

    @property
    def reads_supply(self) -> bool:
        if self.kind == BIT:
            return self.variable == "STATUS" and self.bit in motor.PHASE_BITS.values()
        return self.variable in catalogue.ALL and catalogue.ALL[self.variable].segment == "voltage"


class RuleResult(TypedDict, total=False):
    """A rule's value and verdict at a trigger or reset, with those fields of its `Condition` that are set."""

    id: int
    kind: str
    variable: str
    operator: str
    threshold: float
    reset_threshold: float
    duration_sec: int
    max_gap_sec: int
    bit: int
    period: str
    statistic: str
    waits_for_start: bool
    value: float | None
    verdict: Verdict


class Group(msgspec.Struct):
    id: int
    priority: int
    name: str
    match_type: str
    multi_trigger: bool = False
    cooldown_sec: int = 0
    notify_on_reset: bool = False
    publish_bit: int | None = None
    is_protection: bool = False  # it has a stop step
    conditions: list[Condition] = []
    is_supply: bool = False  # it reads only voltages, the frequency and the phase bits
    has_silence_rule: bool = False
    is_decline: bool = False  # its only rule watches the pump's efficiency, which no packet decides

    def __post_init__(self) -> None:
        self.is_supply = all(rule.reads_supply for rule in self.conditions)
        self.has_silence_rule = any(rule.kind == SILENCE for rule in self.conditions)
        self.is_decline = [rule.kind for rule in self.conditions] == [DECLINE]


class Streak(msgspec.Struct, omit_defaults=True):
    """A run of packets for which a rule's comparison was true."""

    since: float
    last: float
    is_met: bool = msgspec.field(default=False, name="holds")  # It has lasted for the rule's duration.
    was_met: bool = msgspec.field(default=False, name="has_held")  # It had before a gap, and the duration runs again.


class State(msgspec.Struct, omit_defaults=True):
    """What a group remembers of one device. It is stored as JSON, so a renamed field needs its old `name`."""

    is_active: bool = False
    trigger_time: float | None = None
    alarm_id: int | None = None  # the rule event that made it active
    has_acted: bool = False  # false for an active group whose trigger was historical
    is_tripped: bool = False  # a protection's last verdict, which no cooldown holds back
    streaks: dict[int, Streak] = {}
    known_rules: list[int] = []  # In a group with a silence rule, the rules that had a verdict at the last packet.
    blind_since: float = 0.0
    blind_packets: int = 0
    is_blind: bool = False

    def is_met(self, condition: Condition) -> bool:
        return condition.id in self.streaks and self.streaks[condition.id].is_met

    def is_pending(self, condition: Condition) -> bool:
        """Whether its comparison is true, and its duration is still running."""
        return condition.id in self.streaks and not self.streaks[condition.id].is_met


class Transition(Enum):
    TRIGGER = "trigger"
    RESET = "reset"
    RELEASE = "release"  # A live packet confirms a historical trigger, so its steps are now due.


def evaluate_rule(group: Group, condition: Condition, state: State, value: float | None, time: float) -> Verdict:
    """Compare the value with the rule's threshold, and update the rule's streak in `state`."""
    if value is None:
        return None
    streak = state.streaks.get(condition.id)
    limit = condition.threshold
    if streak and (streak.is_met or streak.was_met) and condition.reset_threshold is not None:
        limit = condition.reset_threshold
    if not OPERATORS[condition.operator](value, limit):
        state.streaks.pop(condition.id, None)
        return False
    if not condition.duration_sec:
        if not (streak and streak.is_met):
            state.streaks[condition.id] = Streak(time, time, is_met=True)
        return True
    if not streak or abs(time - streak.last) > condition.max_gap_sec:
        was_met = streak is not None and (streak.is_met or streak.was_met)
        streak = state.streaks[condition.id] = Streak(time, time, was_met=was_met)
    streak.last = time
    streak.is_met |= time - streak.since >= condition.duration_sec
    if streak.is_met:
        return True
    # After a gap the rule must not reset an alarm whose cause is still there. Under `not`, false would trigger one.
    return None if streak.was_met or group.match_type == "not" else False


def last_verdicts(group: Group, state: State) -> list[Verdict]:
    """The verdicts when a silence starts or ends. A rule without a value is false, unless that would trigger."""
    verdicts: list[Verdict] = []
    for rule in group.conditions:
        is_known = rule.kind == SILENCE or rule.id in state.known_rules or group.match_type != "not"
        verdicts.append(state.is_met(rule) if is_known or state.is_met(rule) else None)
    return verdicts


def becomes_blind(state: State, time: float, *, lacks_values: bool) -> bool:
    """True once, when a group has had no verdict for three packets and 65 minutes."""
    if not lacks_values:
        state.blind_since, state.blind_packets, state.is_blind = 0.0, 0, False
        return False
    state.blind_since = state.blind_since or time
    state.blind_packets = min(state.blind_packets + 1, BLIND_PACKETS)
    if state.is_blind or state.blind_packets < BLIND_PACKETS or time - state.blind_since < BLIND_SECONDS:
        return False
    state.is_blind = True
    return True


def combine(match_type: str, verdicts: Sequence[Verdict]) -> Verdict:
    if match_type == "all":
        deciding, result = False, False  # One false rule makes the group false.
    else:
        deciding, result = True, match_type == "any"  # One true rule makes `any` true, and `not` false.
    if deciding in verdicts:
        return result
    return None if None in verdicts else not result


def advance(group: Group, state: State, verdict: Verdict, time: float, *, is_live: bool) -> Transition | None:
    """Update the group's state with a verdict. Returns its transition, if any."""
    if verdict is False and state.is_active:
        state.is_active = state.has_acted = False
        return Transition.RESET
    if not verdict:
        return None

    # Time can run backward here, when a flagged packet's time of receipt is followed by a good packet's own.
    is_cooling = state.trigger_time is not None and abs(time - state.trigger_time) < group.cooldown_sec
    if not is_cooling and (group.multi_trigger or not state.is_active):
        state.is_active, state.trigger_time = True, time
        state.has_acted |= is_live
        return Transition.TRIGGER
    if state.is_active and is_live and not state.has_acted:
        state.has_acted = True
        return Transition.RELEASE
    return None
