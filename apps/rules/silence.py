"""Silence rules, which no packet can trigger."""

from datetime import datetime, timedelta

from django.db import transaction

from apps.core import locks, sql
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.rules import bindings, events, protections, transitions
from apps.rules.engine import Moment, RuleEngine
from apps.rules.models import SilenceWatch
from apps.rules.protections import Finding
from apps.rules.transitions import Group, State

OUTAGE = timedelta(minutes=2)  # without a check, which is due every 30 s
LONGEST_GRACE_SECONDS = 65 * 60  # after an outage: two reports of the slowest device, and a little
FLEET = 20  # fewer devices may well share one power cut
LULL_HALF_LIFE = timedelta(days=1)
LAST_HEARD = """
    SELECT max(last_seen), count(*) FROM device_contacts
    WHERE last_seen >= (SELECT max(last_seen) FROM device_contacts) - interval '65 minutes'
"""

# The devices that are past a silence threshold, and those that a silence rule may still hold for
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


def judge(engine: RuleEngine, moment: Moment, last_seen: datetime, watched: float) -> list[Finding]:
    """Move a device's groups on, and return what its protections find. `watched` is how long Qapu has listened."""
    seconds = max((moment.time - last_seen).total_seconds(), 0)
    findings = []
    for group in engine.groups.get(moment.device_id, ()):
        if not group.has_silence_rule:
            continue
        has_triggered = update(engine, moment, group, seconds, watched)
        state = engine.states[moment.device_id, group.id]
        if group.is_protection and holds(group, state):
            values, verdicts = [None] * len(group.conditions), transitions.last_verdicts(group, state)
            findings.append(protections.find(group, state, values, verdicts, moment.time.timestamp(), is_live=True))
            findings[-1].has_triggered = has_triggered
    return findings


def holds(group: Group, state: State) -> bool:
    return any(rule.kind == transitions.SILENCE and state.holds(rule) for rule in group.conditions)


def update(engine: RuleEngine, moment: Moment, group: Group, seconds: float, watched: float = 0) -> bool:
    """Judge a group's silence rules, and say whether it triggered. Its other rules keep their last verdict."""
    state = engine.states[moment.device_id, group.id]
    rules = [rule for rule in group.conditions if rule.kind == transitions.SILENCE]
    before = [state.holds(rule) for rule in rules]
    for rule in rules:
        # While Qapu was not listening, a device had no chance to be heard.
        if state.holds(rule) or watched >= min(rule.threshold, LONGEST_GRACE_SECONDS):
            transitions.judge(group, rule, state, seconds, moment.time.timestamp())
    after = [state.holds(rule) for rule in rules]
    may_trigger = any(after) and (not state.has_acted or group.cooldown_sec > 0)
    if after == before and not may_trigger:
        return False
    values = [seconds if rule in rules else None for rule in group.conditions]
    return engine.advance(moment, group, values, transitions.last_verdicts(group, state))


@transaction.atomic
def listening_since(now: datetime) -> datetime:
    """Note that Qapu is listening, and return since when it has been."""
    locks.hold(locks.Lock.SILENCE)
    watch = SilenceWatch.objects.first() or SilenceWatch(check_time=now, start_time=now)
    if now - watch.check_time > OUTAGE:
        publish(events.Outage(Cause(), start=watch.check_time, end=now))
        watch.start_time = now
    if (deaf_since := _deaf_since(watch, now)) and now > deaf_since:
        if watch.start_time <= deaf_since:
            publish(events.FleetSilent(Cause(), since=deaf_since))
        watch.start_time = now
    watch.check_time = max(watch.check_time, now)
    watch.save()
    return watch.start_time


def _deaf_since(watch: SilenceWatch, now: datetime) -> datetime | None:
    """If no packet comes until then, the web server or the APN is down, which the ticks cannot show.

    A fleet that reports on the hour has long lulls of its own, so what is usual is learnt.
    """
    ((newest, heard),) = sql.fetch(LAST_HEARD)
    if watch.heard_time and newest and newest > watch.heard_time:
        fading = 0.5 ** ((newest - watch.heard_time) / LULL_HALF_LIFE)
        watch.usual_lull = max(watch.usual_lull * fading, watch.check_time - watch.heard_time)
    watch.heard_time = newest
    return newest + max(OUTAGE, 2 * watch.usual_lull) if heard >= FLEET else None
