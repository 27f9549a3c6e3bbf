"""Some devices' rule groups and their state, and the steps that those take."""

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
from apps.rules.transitions import Condition, Group, RuleResult, State, Step, Verdict
from apps.telemetry import latest

STATE_COLUMNS = {"device_id": "varchar", "group_id": "int8", "is_active": "bool", "memory": "jsonb"}
_decode_state = msgspec.json.Decoder(State).decode
_UNTOUCHED = State()


class Moment(msgspec.Struct):
    """When, and because of what, groups are evaluated."""

    cause: Cause
    device_id: str
    time: datetime
    is_live: bool = True
    publish_mask: float | None = None


class Outcome(msgspec.Struct):
    moment: Moment
    group: Group
    step: Step
    act: bool
    had_acted: bool
    was_active: bool
    rules: list[RuleResult]


class RuleEngine:
    def __init__(self, groups: Mapping[str, list[Group]], stored: Sequence[sql.Row] = ()) -> None:
        self.groups = groups
        self._stored = {(device_id, group_id): _decode_state(memory) for device_id, group_id, memory in stored}
        self.states = defaultdict(State, {(row[0], row[1]): _decode_state(row[2]) for row in stored})
        self.outcomes: list[Outcome] = []
        self.blind: list[events.Blind] = []

    @classmethod
    def load(cls, device_ids: Collection[str]) -> "RuleEngine":
        """For a transaction in which the stations' locks are held."""
        groups = bindings.groups_of(device_ids)
        query = "SELECT device_id, group_id, memory::text FROM device_rule_state WHERE device_id = ANY(%s)"
        return cls(groups, sql.fetch(query, [list(groups)]) if groups else [])

    def advance(
        self, moment: Moment, group: Group, values: Sequence[float | None], verdicts: Sequence[Verdict]
    ) -> bool:
        """Whether the group's steps are due for a trigger."""
        state = self.states[moment.device_id, group.id]
        verdict = transitions.combine(group.match_type, verdicts)
        had_acted, was_active = state.has_acted, state.is_active
        taken = transitions.advance(group, state, verdict, moment.time.timestamp(), moment.is_live)
        if not taken:
            return False
        step, act = taken
        rules = [
            _result(rule, value, verdict)
            for rule, value, verdict in zip(group.conditions, values, verdicts, strict=True)
        ]
        self.outcomes.append(Outcome(moment, group, step, act, had_acted, was_active, rules))
        return act and step is not Step.RESET

    def note_blindness(self, moment: Moment, group: Group, variables: list[str]) -> None:
        """`variables` are those for want of which the group has no verdict."""
        state = self.states[moment.device_id, group.id]
        if moment.is_live and transitions.becomes_blind(state, moment.time.timestamp(), lacks_values=bool(variables)):
            self.blind.append(events.Blind(moment.cause, group_id=group.id, group_name=group.name, variables=variables))

    def save(self) -> list[events.GroupChanged]:
        """Store the groups' states, and record and publish their triggers and resets. Returns those."""
        rows = [None if outcome.step is Step.RELEASE else _row(outcome) for outcome in self.outcomes]
        RuleEvent.objects.bulk_create(filter(None, rows))
        masked = {outcome.moment.device_id for outcome in self.outcomes if outcome.group.publish_bit is not None}
        newest = latest.load(masked) if masked else {}
        changes = []
        for outcome, row in zip(self.outcomes, rows, strict=True):
            state = self.states[outcome.moment.device_id, outcome.group.id]
            if row and not outcome.was_active:
                state.alarm_id = row.pk
            changes.append(_event(outcome, row.pk if row else state.alarm_id, state.alarm_id, newest))
        publish_all([*changes, *self.blind])

        changed = [
            (*key, state.is_active, Jsonb(state, dumps=msgspec.json.encode))
            for key, state in self.states.items()
            if state != self._stored.get(key, _UNTOUCHED)
        ]
        sql.upsert(DeviceRuleState, STATE_COLUMNS, changed, key=["device_id", "group_id"])
        return changes


def _result(rule: Condition, value: float | None, verdict: Verdict) -> RuleResult:
    fields = msgspec.structs.asdict(rule).items()
    given = {name: field for name, field in fields if field is not None and field is not False and field != ""}
    return msgspec.convert(given | {"value": value, "verdict": verdict}, RuleResult)


def _row(outcome: Outcome) -> RuleEvent:
    moment = outcome.moment
    return RuleEvent(
        device_id=moment.device_id,
        group_id=outcome.group.id,
        group_name=outcome.group.name,
        type=outcome.step.value,
        time=moment.time,
        historical=not moment.is_live,
        stream_id=moment.cause.context.stream_id,
        trace_id=moment.cause.trace_id,
        rules=outcome.rules,
    )


def _event(
    outcome: Outcome, rule_event_id: int | None, alarm_id: int | None, newest: dict[str, latest.Latest]
) -> events.GroupChanged:
    moment, group = outcome.moment, outcome.group
    is_masked = False
    if group.publish_bit is not None:
        mask = moment.publish_mask
        if mask is None and "PUBLISH" in newest[moment.device_id]:
            mask = newest[moment.device_id]["PUBLISH"][1]
        is_masked = mask is not None and not int(mask) >> group.publish_bit & 1
    event_type = events.Reset if outcome.step is Step.RESET else events.Triggered
    return event_type(
        moment.cause,
        rule_event_id=rule_event_id,
        alarm_id=alarm_id,
        group_id=group.id,
        group_name=group.name,
        time=moment.time,
        historical=not moment.is_live,
        released=outcome.step is Step.RELEASE,
        act=outcome.act,
        had_acted=outcome.had_acted,
        announce=outcome.step is not Step.RESET or group.notify_on_reset,
        masked=is_masked,
        is_protection=group.is_protection,
        rules=outcome.rules,
    )
