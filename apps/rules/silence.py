"""Silence rules, which no packet can trigger."""

from collections.abc import Collection
from datetime import datetime, timedelta

import msgspec
from django.db import transaction

from apps.core import locks, redis_link, sql
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.rules import bindings, events, protections, transitions
from apps.rules.engine import RuleCheck, RuleEngine
from apps.rules.models import SilenceWatch
from apps.rules.protections import Finding
from apps.rules.transitions import Group, State

OUTAGE = timedelta(minutes=2)  # Checks are due every 30 s, so this long without one means that Qapu was down.
LONGEST_GRACE_SECONDS = 65 * 60  # After an outage, this is time for two reports of the slowest device.
SMALLEST_FLEET = 20  # Fewer devices than this may all be silent because of one power cut.
GAP_HALF_LIFE = timedelta(days=1)
SKIPPED = "qapu:silence:skipped"
LAST_REPORT = """
    SELECT max(last_seen), count(*) FROM device_contacts
    WHERE last_seen >= (SELECT max(last_seen) FROM device_contacts) - interval '65 minutes'
"""

# The devices that are past a silence threshold, and those for which a silence rule may still be met
CANDIDATES = f"""
    SELECT DISTINCT bindings.device_id
    FROM rules r
    JOIN {bindings.BINDINGS} USING (group_id)
    JOIN device_contacts c USING (device_id)
    JOIN devices d USING (device_id)
    LEFT JOIN device_rule_state s USING (device_id, group_id)
    WHERE r.kind = 'silence' AND d.is_active
      AND (extract(epoch FROM %s - c.last_seen) >= r.threshold OR s.memory -> 'streaks' ? r.id::text)
"""


def candidates(now: datetime) -> list[str]:
    return [device_id for (device_id,) in sql.fetch(CANDIDATES, [now])]


def note_skipped(device_ids: Collection[str], now: datetime) -> None:
    """Record which candidates this check found locked. No row shows that their check is late, so Redis does."""
    before = skipped_since()
    since = {device_id: before.get(device_id, now) for device_id in device_ids}
    if since != before:
        redis_link.attempt(lambda client: client.set(SKIPPED, msgspec.json.encode(since)))


def skipped_since() -> dict[str, datetime]:
    """The devices that the last check found locked, and since when every check has."""
    noted = redis_link.attempt(lambda client: client.get(SKIPPED))
    return msgspec.json.decode(noted, type=dict[str, datetime]) if noted else {}


def evaluate_device(engine: RuleEngine, check: RuleCheck, last_seen: datetime, watched: float) -> list[Finding]:
    """Evaluate a device's silence rules, and return its protections' findings. Qapu has been up `watched` seconds."""
    seconds = max((check.time - last_seen).total_seconds(), 0)
    findings = []
    for group in engine.groups.get(check.device_id, ()):
        if not group.has_silence_rule:
            continue
        has_triggered = update(engine, check, group, seconds, watched)
        state = engine.states[check.device_id, group.id]
        if group.is_protection and is_silent(group, state):
            values, verdicts = [None] * len(group.conditions), transitions.last_verdicts(group, state)
            findings.append(protections.find(group, state, values, verdicts, check.time.timestamp(), is_live=True))
            findings[-1].has_triggered = has_triggered
    return findings


def is_silent(group: Group, state: State) -> bool:
    return any(rule.kind == transitions.SILENCE and state.is_met(rule) for rule in group.conditions)


def update(engine: RuleEngine, check: RuleCheck, group: Group, seconds: float, watched: float = 0) -> bool:
    """Evaluate a group's silence rules, and return whether it triggered. Its other rules keep their last verdict."""
    state = engine.states[check.device_id, group.id]
    rules = [rule for rule in group.conditions if rule.kind == transitions.SILENCE]
    before = [state.is_met(rule) for rule in rules]
    for rule in rules:
        # While Qapu was not listening, a device had no chance to report.
        if state.is_met(rule) or watched >= min(rule.threshold, LONGEST_GRACE_SECONDS):
            transitions.evaluate_rule(group, rule, state, seconds, check.time.timestamp())
    after = [state.is_met(rule) for rule in rules]
    may_trigger = any(after) and (not state.has_acted or group.cooldown_sec > 0)
    if after == before and not may_trigger:
        return False
    values = [seconds if rule in rules else None for rule in group.conditions]
    return engine.advance(check, group, values, transitions.last_verdicts(group, state))


@transaction.atomic
def listening_since(now: datetime) -> datetime:
    """Record that Qapu is listening, and return since when it has been."""
    locks.hold(locks.Lock.SILENCE)
    watch = SilenceWatch.objects.first() or SilenceWatch(check_time=now, start_time=now)
    if now - watch.check_time > OUTAGE:
        publish(events.Outage(Cause(), start=watch.check_time, end=now))
        watch.start_time = now
    if (outage_start := _outage_start(watch)) and now > outage_start:
        if watch.start_time <= outage_start:
            publish(events.FleetSilent(Cause(), since=outage_start))
        watch.start_time = now
    watch.check_time = max(watch.check_time, now)
    watch.save()
    return watch.start_time


def _outage_start(watch: SilenceWatch) -> datetime | None:
    """The time after which a fleet that has sent nothing counts as an outage of the web server or the APN.

    A fleet that reports on the hour has long gaps of its own, so the usual gap is learnt.
    """
    ((newest, device_count),) = sql.fetch(LAST_REPORT)
    if watch.last_packet_time and newest and newest > watch.last_packet_time:
        fading = 0.5 ** ((newest - watch.last_packet_time) / GAP_HALF_LIFE)
        watch.usual_gap = max(watch.usual_gap * fading, watch.check_time - watch.last_packet_time)
    watch.last_packet_time = newest
    return newest + max(OUTAGE, 2 * watch.usual_gap) if device_count >= SMALLEST_FLEET else None
