"""A protection is a rule group with a stop step. This is what pump control needs to know of its verdict."""

from collections.abc import Mapping, Sequence

import msgspec

from apps.rules import transitions
from apps.rules.transitions import Group, State, Verdict


class Finding(msgspec.Struct, omit_defaults=True, gc=False):
    """One protection's verdict on one packet, or on a silence."""

    group_id: int
    name: str
    is_supply: bool
    is_true: bool = False
    is_new: bool = False  # it was not true before, in this run
    is_clear: bool = False  # it is false, and no duration is running
    is_unresolved: bool = False  # it was true or is about to be, and has not been found false since
    has_triggered: bool = False  # If it has, its steps will report it.
    recheck_sec: float | None = None  # until a duration or a start's allowance runs out
    values: dict[str, float] = {}  # If it is true, the values that its rules read, by `Condition.subject`.


def find(
    group: Group,
    state: State,
    values: Sequence[float | None],
    verdicts: Sequence[Verdict],
    time: float,
    *,
    is_live: bool,
    allowance_sec: float = 0,
) -> Finding:
    verdict = transitions.combine(group.match_type, verdicts)
    finding = Finding(group.id, group.name, group.is_supply, is_true=bool(verdict))
    if verdict:
        finding.is_new = is_live and not state.is_tripped
        known = zip(group.conditions, values, strict=True)
        finding.values = {rule.subject: value for rule, value in known if value is not None}
    if verdict is False or (verdict and is_live):
        state.is_tripped = bool(verdict)

    remaining = {
        rule.id: state.streaks[rule.id].since + rule.duration_sec - time
        for rule, value in zip(group.conditions, values, strict=True)
        if value is not None and state.is_pending(rule)
    }
    verdicts_after_durations = [
        rule.id in remaining or each for rule, each in zip(group.conditions, verdicts, strict=True)
    ]
    is_about_to_trip = bool(remaining) and transitions.combine(group.match_type, verdicts_after_durations) is not False
    waits = list(remaining.values()) if is_about_to_trip else []
    if allowance_sec and any(rule.waits_for_start for rule in group.conditions):
        waits.append(allowance_sec)
    if waits and not verdict:
        finding.recheck_sec = max(min(waits), 1)
    finding.is_clear = verdict is False and not waits
    may_be_true = state.is_tripped and (group.match_type == "not" or any(map(state.is_met, group.conditions)))
    finding.is_unresolved = bool(verdict) or may_be_true or is_about_to_trip
    return finding


def is_still_true(group: Group, values: Mapping[str, float], assumed_bits: Mapping[int, int]) -> bool:
    """Whether the values of a fault still make a protection true. The group may have been edited since."""
    verdicts: list[Verdict] = []
    for rule in group.conditions:
        value = values.get(rule.subject)
        if rule.bit is not None and rule.bit in assumed_bits:
            value = assumed_bits[rule.bit]
        limit = rule.threshold if rule.reset_threshold is None else rule.reset_threshold
        verdicts.append(None if value is None else transitions.OPERATORS[rule.operator](value, limit))
    return bool(transitions.combine(group.match_type, verdicts))
