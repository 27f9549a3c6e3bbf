"""Silence rules, which no packet can trigger."""

import math
from datetime import datetime, timedelta

from django.db import transaction

from apps.core import locks, sql, ticks
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.rules import bindings, events, transitions
from apps.rules.models import SilenceWatch
from apps.rules.panel import Moment, Panel
from apps.rules.transitions import Group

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


def check(now: datetime) -> None:
    watched = (now - _watch(now)).total_seconds()
    due = locks.by_slot(device_id for (device_id,) in sql.fetch(CANDIDATES, [now]))
    ticks.work_off("silence", due, lambda device_ids: _check_some(device_ids, now, watched), seconds=math.inf)


@transaction.atomic
def _check_some(device_ids: list[str], now: datetime, watched: float) -> None:
    # A packet that lands after this reading reaches the rule stage after this lock, and resets the alarm.
    locks.hold_devices(device_ids)
    query = "SELECT device_id, last_seen FROM device_contacts WHERE device_id = ANY(%s)"
    panel = Panel.load(device_ids)
    for device_id, last_seen in sql.fetch(query, [device_ids]):
        moment = Moment(Cause.of_device(device_id), device_id, now)
        for group in panel.groups.get(device_id, ()):
            update(panel, moment, group, max((now - last_seen).total_seconds(), 0), watched)
    panel.save()


def update(panel: Panel, moment: Moment, group: Group, seconds: float, watched: float = 0) -> None:
    """Judge a group's silence rules. Its other rules keep the verdict of the last packet that had their value."""
    state = panel.states[moment.device_id, group.id]
    rules = [rule for rule in group.conditions if rule.kind == transitions.SILENCE]
    before = [state.holds(rule) for rule in rules]
    for rule in rules:
        # While Qapu was not listening, a device had no chance to be heard.
        if state.holds(rule) or watched >= min(rule.threshold, LONGEST_GRACE_SECONDS):
            transitions.judge(rule, state, seconds, moment.time.timestamp())
    after = [state.holds(rule) for rule in rules]
    may_trigger = any(after) and (not state.is_active or state.is_owed or group.cooldown_sec > 0)
    if after != before or may_trigger:
        values = [seconds if rule in rules else None for rule in group.conditions]
        panel.advance(moment, group, values, [state.holds(rule) for rule in group.conditions])


@transaction.atomic
def _watch(now: datetime) -> datetime:
    """Note that Qapu is listening, and return since when it has been."""
    locks.hold(locks.Lock.SILENCE)
    watch = SilenceWatch.objects.first() or SilenceWatch(check_time=now, start_time=now)
    if now - watch.check_time > OUTAGE:
        publish(events.OUTAGE(Cause(), start=watch.check_time, end=now))
        watch.start_time = now
    if (deaf_since := _deaf_since(watch, now)) and now > deaf_since:
        if watch.start_time <= deaf_since:
            publish(events.FLEET_SILENT(Cause(), since=deaf_since))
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
