"""When a rule holds, and when its group triggers and resets. Times are seconds since 1970."""

import operator
from collections.abc import Sequence
from enum import Enum

import msgspec

OPERATORS = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
VALUE, BIT, STATISTIC, SILENCE = "value", "bit", "statistic", "silence"
PERCENT = "percent"  # a statistic: the variable's sum, as a percentage of the same window's active energy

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


class Group(msgspec.Struct):
    id: int
    priority: int
    name: str
    match_type: str
    multi_trigger: bool = False
    cooldown_sec: int = 0
    notify_on_reset: bool = False
    publish_bit: int | None = None
    conditions: list[Condition] = []


class Streak(msgspec.Struct, omit_defaults=True):
    """A run of packets for which a rule's comparison was true."""

    since: float
    last: float
    holds: bool = False  # it has lasted for the rule's duration
    has_held: bool = False  # it did before a gap, and the duration runs again


class State(msgspec.Struct):
    """What a group remembers of one device."""

    is_active: bool = False
    trigger_time: float | None = None
    alarm_id: int | None = None  # the rule event that made it active
    is_owed: bool = False  # the trigger was historical, and its actions have yet to run
    has_acted: bool = False
    streaks: dict[int, Streak] = {}

    def holds(self, condition: Condition) -> bool:
        return condition.id in self.streaks and self.streaks[condition.id].holds


class Step(Enum):
    TRIGGER = "trigger"
    RESET = "reset"
    RELEASE = "release"  # of the actions that a historical trigger held back


def judge(condition: Condition, state: State, value: float | None, time: float) -> Verdict:
    if value is None:
        return None
    streak = state.streaks.get(condition.id)
    limit = condition.threshold
    if streak and (streak.holds or streak.has_held) and condition.reset_threshold is not None:
        limit = condition.reset_threshold
    if not OPERATORS[condition.operator](value, limit):
        state.streaks.pop(condition.id, None)
        return False
    if not condition.duration_sec:
        if not (streak and streak.holds):
            state.streaks[condition.id] = Streak(time, time, holds=True)
        return True
    if not streak or abs(time - streak.last) > condition.max_gap_sec:
        has_held = streak is not None and (streak.holds or streak.has_held)
        streak = state.streaks[condition.id] = Streak(time, time, has_held=has_held)
    streak.last = time
    streak.holds |= time - streak.since >= condition.duration_sec
    # After a gap the rule must not trigger anything yet, nor reset an alarm whose cause is still there.
    return True if streak.holds else None if streak.has_held else False


def combine(match_type: str, verdicts: Sequence[Verdict]) -> Verdict:
    settling = match_type != "all"  # one false rule settles `all`; one true rule settles `any` and `not`
    if settling in verdicts:
        return match_type == "any"
    return None if None in verdicts else match_type != "any"


def advance(group: Group, state: State, verdict: Verdict, time: float, is_live: bool) -> tuple[Step, bool] | None:
    """Move the group on by one verdict. Returns the step that it takes, if any, and whether its actions are due."""
    if verdict is None:
        return None
    if not verdict:
        if not state.is_active:
            return None
        is_due = is_live and state.has_acted
        state.is_active = state.is_owed = state.has_acted = False
        return Step.RESET, is_due

    # Time can run backward here, when a flagged packet's time of receipt is followed by a good packet's own.
    is_cooling = state.trigger_time is not None and abs(time - state.trigger_time) < group.cooldown_sec
    if not is_cooling and (group.multi_trigger or not state.is_active):
        state.is_active, state.trigger_time, state.is_owed = True, time, not is_live
        state.has_acted |= is_live
        return Step.TRIGGER, is_live
    if state.is_owed and is_live:
        state.is_owed, state.has_acted = False, True
        return Step.RELEASE, True
    return None
