"""Raises the operator's alerts about Qapu itself, and passes every alert on to the superusers."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Max
from django.utils.module_loading import autodiscover_modules

from apps.accounts.models import User
from apps.core import locks, redis_link
from apps.core.envelope import Cause
from apps.core.models import DeadLetter, LoggedEvent, Topic
from apps.core.publishing import CATALOGUE, Event, publish_throttled
from apps.notifications import composing
from apps.notifications.models import Kind
from apps.observer import events, health

REPEAT_AFTER = timedelta(hours=6)  # an ongoing problem is raised no more often
LOOK_BACK = timedelta(minutes=30)
DEVICES_NAMED = 20


@transaction.atomic
def watch(now: datetime) -> None:
    locks.hold(locks.Lock.ALERTS)
    if (lag := health.lag(now)) > health.LONGEST_LAG:
        publish_throttled(events.Stalled(Cause(), lag_sec=round(lag.total_seconds())), REPEAT_AFTER)
    if (overdue := health.overdue_pumps(now)) and _is_seen_again("qapu:overdue"):
        publish_throttled(events.PumpsOverdue(Cause(), devices=overdue[:DEVICES_NAMED]), REPEAT_AFTER)
    if (free := health.free_share()) < health.LEAST_FREE_SHARE:
        publish_throttled(events.DiskFilling(Cause(), free_pct=round(100 * free, 1)), REPEAT_AFTER)
    if DeadLetter.objects.filter(create_time__gt=_last_raised(events.DeadLetters) or now - REPEAT_AFTER).exists():
        publish_throttled(events.DeadLetters(Cause(), queues=health.dead_letters()), REPEAT_AFTER)
    _notify_superusers(now)


def _is_seen_again(key: str) -> bool:
    """After Qapu was off, the first check may come before the ticks have caught up."""
    return redis_link.count([key], seconds=300)[0] > 1


def _last_raised(event: type[Event]) -> datetime | None:
    return LoggedEvent.objects.filter(topic=Topic.ALERTS, event=event.name).aggregate(last=Max("create_time"))["last"]


def _notify_superusers(now: datetime) -> None:
    """One notice an hour for each kind of alert, however many devices raise it."""
    autodiscover_modules("events")
    recent = LoggedEvent.objects.filter(topic=Topic.ALERTS, create_time__gt=now - LOOK_BACK)
    people = list(User.objects.filter(is_superuser=True, is_active=True))
    for name, count, newest_id in recent.values_list("event").annotate(Count("id"), Max("id")):
        newest = recent.get(pk=newest_id)
        facts = [CATALOGUE[name].meaning, (newest.envelope["error"] or {}).get("message"), newest.device_id]
        facts += [f"{key}: {value}" for key, value in newest.envelope["data"].items()]
        fields = {
            "alert": name.removesuffix(".v1"),
            "details": " ".join(filter(None, facts))[:600],
            "count": str(count),
        }
        key = f"{name}:{newest.create_time:%Y%m%d%H}"
        composing.notify_all(
            people, Kind.OPERATOR, dict.fromkeys(("tr", "en"), fields).__getitem__, key=key, cause=Cause()
        )
