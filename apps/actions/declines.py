"""Triggers and resets the rule groups that warn of falling efficiency. Their verdicts come from `apps.wells`."""

from datetime import datetime

from django.db import transaction

from apps.actions import triggers
from apps.core import sql, ticks
from apps.core.envelope import Cause
from apps.devices import stations
from apps.rules import bindings
from apps.rules.engine import RuleCheck, RuleEngine
from apps.wells import efficiency

# The devices whose efficiency is falling without an alarm, and those that have an alarm
CANDIDATES = f"""
    SELECT DISTINCT bindings.device_id
    FROM rules r
    JOIN {bindings.BINDINGS} USING (group_id)
    JOIN devices d USING (device_id)
    JOIN stations s USING (device_id)
    LEFT JOIN efficiency_trends t ON t.station_id = s.id
    LEFT JOIN device_rule_state state USING (device_id, group_id)
    WHERE r.kind = 'decline' AND d.is_active AND (t.since IS NOT NULL OR state.is_active)
"""


def check(now: datetime) -> None:
    device_ids = [device_id for (device_id,) in sql.fetch(CANDIDATES, [])]
    ticks.process_in_groups("declines", device_ids, lambda group: _check(group, now))


@transaction.atomic
def _check(device_ids: list[str], now: datetime) -> None:
    stations.lock(device_ids)
    engine = RuleEngine.load(device_ids)
    declines = efficiency.falling(device_ids)
    for device_id in device_ids:
        percent = round(declines[device_id].percent, 1) if device_id in declines else 0
        for group in engine.groups.get(device_id, ()):
            if group.is_decline and not group.is_protection:
                (rule,) = group.conditions
                is_active = engine.states[device_id, group.id].is_active
                limit = (rule.reset_threshold or rule.threshold) if is_active else rule.threshold
                if (percent >= limit) != is_active:
                    check = RuleCheck(Cause.of_device(device_id), device_id, now)
                    engine.advance(check, group, [percent], [percent >= limit])
    triggers.queue_steps(engine.save())
