"""Loads some devices' rule groups with their state, and saves the triggers and resets that they cause."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

import msgspec
from psycopg.types.json import Jsonb

from apps.core import sql
from apps.core.envelope import Cause
from apps.core.publishing import publish_all
from apps.rules import bindings, events, transitions
from apps.rules.models import DeviceRuleState, RuleEvent
from apps.rules.transitions import Condition, Group, RuleResult, State, Transition, Verdict
from apps.telemetry import latest

STATE_COLUMNS = ["device_id", "group_id", "is_active", "memory"]
_decode_state = msgspec.json.Decoder(State).decode
_UNTOUCHED = State()


class RuleCheck(msgspec.Struct):
    """When, and because of what, groups are evaluated."""

    cause: Cause
    device_id: str
    time: datetime
    is_live: bool = True
    publish_mask: float | None = None


class StateChange(msgspec.Struct):
    """A group's transition, which `RuleEngine.save` turns into a rule event."""

    check: RuleCheck
    group: Group
    transition: Transition
    had_acted: bool
    was_active: bool
    rules: list[RuleResult]


class RuleEngine:
    def __init__(self, groups: Mapping[str, list[Group]], stored: Sequence[sql.Row] = ()) -> None:
        self.groups = groups
        self._stored = {(device_id, group_id): _decode_state(memory) for device_id, group_id, memory in stored}
        # Decoding again is the quickest deep copy. `save` compares the two, and writes only what has changed.
        self.states = defaultdict(State, {(row[0], row[1]): _decode_state(row[2]) for row in stored})
        self.changes: list[StateChange] = []
        self.blind: list[events.Blind] = []

    @classmethod
    def load(cls, device_ids: Collection[str]) -> "RuleEngine":
        """The caller's transaction holds the stations' locks."""
        groups = bindings.groups_of(device_ids)
        query = "SELECT device_id, group_id, memory::text FROM device_rule_state WHERE device_id = ANY(%s)"
        return cls(groups, sql.fetch(query, [list(groups)]) if groups else [])

    def advance(
        self, check: RuleCheck, group: Group, values: Sequence[float | None], verdicts: Sequence[Verdict]
    ) -> bool:
        """Update a group's state with its rules' verdicts. Returns whether the steps of a trigger are due."""
        state = self.states[check.device_id, group.id]
        verdict = transitions.combine(group.match_type, verdicts)
        had_acted, was_active = state.has_acted, state.is_active
        transition = transitions.advance(group, state, verdict, check.time.timestamp(), is_live=check.is_live)
        if not transition:
            return False
        rules = [
            _rule_result(rule, value, verdict)
            for rule, value, verdict in zip(group.conditions, values, verdicts, strict=True)
        ]
        self.changes.append(StateChange(check, group, transition, had_acted, was_active, rules))
        return check.is_live and transition is not Transition.RESET

    def check_blindness(self, check: RuleCheck, group: Group, variables: list[str]) -> None:
        """`variables` are the missing ones that leave the group without a verdict."""
        state = self.states[check.device_id, group.id]
        if check.is_live and transitions.becomes_blind(state, check.time.timestamp(), lacks_values=bool(variables)):
            self.blind.append(events.Blind(check.cause, group_id=group.id, group_name=group.name, variables=variables))

    def save(self) -> list[events.GroupChanged]:
        """Store the groups' states, and record and publish their triggers and resets. Returns those."""
        rows = [None if change.transition is Transition.RELEASE else _to_row(change) for change in self.changes]
        RuleEvent.objects.bulk_create(filter(None, rows))
        masked = {change.check.device_id for change in self.changes if change.group.publish_bit is not None}
        newest = latest.load(masked) if masked else {}
        published = []
        for change, row in zip(self.changes, rows, strict=True):
            state = self.states[change.check.device_id, change.group.id]
            if row and not change.was_active:
                state.alarm_id = row.pk
            published.append(_to_event(change, row.pk if row else state.alarm_id, state.alarm_id, newest))
        publish_all([*published, *self.blind])

        changed = [
            (*key, state.is_active, Jsonb(state, dumps=msgspec.json.encode))
            for key, state in self.states.items()
            if state != self._stored.get(key, _UNTOUCHED)
        ]
        sql.upsert(DeviceRuleState, STATE_COLUMNS, changed, key=["device_id", "group_id"])
        return published


def _rule_result(rule: Condition, value: float | None, verdict: Verdict) -> RuleResult:
    fields = msgspec.structs.asdict(rule).items()
    given = {name: field for name, field in fields if field is not None and field is not False and field != ""}
    return msgspec.convert(given | {"value": value, "verdict": verdict}, RuleResult)


def _to_row(change: StateChange) -> RuleEvent:
    check = change.check
    return RuleEvent(
        device_id=check.device_id,
        group_id=change.group.id,
        group_name=change.group.name,
        type=change.transition.value,
        time=check.time,
        historical=not check.is_live,
        stream_id=check.cause.context.stream_id,
        trace_id=check.cause.trace_id,
        rules=change.rules,
    )


def _to_event(
    change: StateChange, rule_event_id: int | None, alarm_id: int | None, newest: dict[str, latest.Latest]
) -> events.GroupChanged:
    check, group = change.check, change.group
    is_masked = False
    if group.publish_bit is not None:
        mask = check.publish_mask
        if mask is None and "PUBLISH" in newest[check.device_id]:
            mask = newest[check.device_id]["PUBLISH"][1]
        is_masked = mask is not None and not int(mask) >> group.publish_bit & 1
    event_type = events.Reset if change.transition is Transition.RESET else events.Triggered
    return event_type(
        check.cause,
        rule_event_id=rule_event_id,
        alarm_id=alarm_id,
        group_id=group.id,
        group_name=group.name,
        time=check.time,
        historical=not check.is_live,
        released=change.transition is Transition.RELEASE,
        act=check.is_live and (change.had_acted or change.transition is not Transition.RESET),
        had_acted=change.had_acted,
        announce=change.transition is not Transition.RESET or group.notify_on_reset,
        masked=is_masked,
        is_protection=group.is_protection,
        rules=change.rules,
    )
