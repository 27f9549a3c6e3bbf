"""Runs the rule groups over packets, in their order of arrival."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import msgspec

from apps.core import sql
from apps.core.envelope import Cause
from apps.core.publishing import publish_all
from apps.rules import events, running, silence, transitions
from apps.rules.alarms import Alarms, Moment
from apps.rules.models import DeviceClock
from apps.rules.timeliness import Clock, Timing
from apps.rules.transitions import Condition

CLOCK_COLUMNS = {"device_id": "varchar"} | dict.fromkeys(Clock.__struct_fields__, "float8") | {"sightings": "int4"}


class Observation(msgspec.Struct):
    """A packet, as the rules see it."""

    cause: Cause
    device_id: str
    time: datetime
    received: datetime
    clock_flagged: bool
    values: dict[str, float]


def evaluate(observations: Sequence[Observation], now: datetime) -> None:
    """The caller holds the devices' locks."""
    alarms = Alarms({observation.device_id for observation in observations})
    timings = _read_clocks(observations, now)
    window_values = running.look_up(
        (observation.device_id, observation.time, rule)
        for observation in observations
        for group in alarms.groups.get(observation.device_id, ())
        for rule in group.conditions
        if rule.kind == transitions.STATISTIC
    )
    for observation, timing in zip(observations, timings, strict=True):
        device_id, time = observation.device_id, observation.time
        moment = Moment(observation.cause, device_id, time, timing is Timing.LIVE, observation.values.get("PUBLISH"))
        for group in alarms.groups.get(device_id, ()):
            state = alarms.states[device_id, group.id]
            if state.streaks:  # however old the packet is, the device has just been heard
                silence.update(alarms, Moment(observation.cause, device_id, now), group, seconds=0)
            if timing is not Timing.OUT_OF_ORDER:
                values = [_value(rule, observation, window_values) for rule in group.conditions]
                verdicts = [
                    transitions.judge(rule, state, value, time.timestamp())
                    for rule, value in zip(group.conditions, values, strict=True)
                ]
                alarms.advance(moment, group, values, verdicts)
    alarms.save()


def _value(rule: Condition, observation: Observation, window_values: dict[running.Need, float | None]) -> float | None:
    match rule.kind:
        case transitions.BIT:
            register = observation.values.get(rule.variable)
            return None if register is None else int(register) >> (rule.bit or 0) & 1
        case transitions.STATISTIC:
            return window_values[observation.device_id, observation.time, rule]
        case transitions.SILENCE:
            return 0
    return observation.values.get(rule.variable)


def _read_clocks(observations: Sequence[Observation], now: datetime) -> list[Timing]:
    names = ", ".join(f'"{name}"' for name in CLOCK_COLUMNS)
    device_ids = list({observation.device_id for observation in observations})
    rows = sql.fetch(f"SELECT {names} FROM device_clocks WHERE device_id = ANY(%s)", [device_ids])
    clocks = defaultdict(Clock, {device_id: Clock(*fields) for device_id, *fields in rows})
    timings, alerts = [], []
    for observation in observations:
        clock, time = clocks[observation.device_id], observation.time.timestamp()
        if not observation.clock_flagged and clock.observe(time, observation.received.timestamp()):
            alerts.append(events.CLOCK_BEHIND(observation.cause, behind_sec=round(clock.offset)))
        timings.append(clock.take(time, observation.clock_flagged, now.timestamp()))
    rows = [(device_id, *msgspec.structs.astuple(clock)) for device_id, clock in clocks.items()]
    sql.upsert(DeviceClock, CLOCK_COLUMNS, rows, key=["device_id"])
    publish_all(alerts)
    return timings
