"""Runs what is due, oldest first. Two ticks at once take turns, and a run is unique by automation and due time."""

from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.accounts.models import User
from apps.automation import events, planning
from apps.automation.models import Automation, AutomationRun
from apps.commands import lockouts, queueing
from apps.commands.models import START, STOP, Lockout, Reason, Source
from apps.commands.safety import Refused
from apps.core import locks, ticks
from apps.core.envelope import Cause, Error
from apps.core.publishing import publish
from apps.devices import access
from apps.devices.models import Station

Outcome = AutomationRun.Status
LATEST = timedelta(minutes=10)
LOOK_BACK = timedelta(days=1)  # after a long outage, the runs that were missed before this are not listed one by one


def run_due(now: datetime) -> bool:
    """Whether more is due than one tick had time for."""
    due = Automation.objects.filter(next_time__lte=now).order_by("next_time", "id")
    stops = due.filter(command=STOP)
    station_ids = [*stops.values_list("station", flat=True)[:1000], *due.values_list("station", flat=True)[:1000]]
    has_more = ticks.process_due("schedules", dict.fromkeys(station_ids), partial(_run_next, due, now))
    # A stop that is still due now waits behind a schedule of its own device that fails.
    return has_more or ticks.process_due(
        "stops", stops.values_list("station", flat=True), partial(_run_next, stops, now)
    )


@transaction.atomic
def _run_next(due: QuerySet[Automation], now: datetime, station_id: int) -> bool:
    locks.hold_rows(locks.Lock.STATION, Station.objects.filter(pk=station_id))
    automation = due.filter(station=station_id).first()
    if not automation or not (due_time := automation.next_time) or _waits_for_burn(automation, now - due_time):
        return False
    following = automation.schedule.after(max(due_time, now - LOOK_BACK))
    Automation.objects.filter(pk=automation.pk).update(next_time=following)
    if not automation.runs.filter(due_time=due_time).exists():
        _run(automation, due_time, automation.author, is_missed=_is_missed(automation, due_time, following, now))
    return True


def _waits_for_burn(automation: Automation, lateness: timedelta) -> bool:
    """New firmware takes a minute or two, which must not cost a night's irrigation."""
    burns = lockouts.of_device(automation.device_id).filter(kind=Lockout.Kind.BURN)
    return automation.command_id == START and lateness < LATEST - timedelta(minutes=1) and burns.exists()


def _is_missed(automation: Automation, due: datetime, following: datetime | None, now: datetime) -> bool:
    if automation.command_id == STOP:  # a late stop is still sent, unless its next is due as well
        return following is not None and following <= now
    return now - due > LATEST or (automation.duration is not None and due + automation.duration <= now)


@transaction.atomic
def run_now(automation: Automation, by: User) -> AutomationRun:
    """Raises `Automation.DoesNotExist` if it was deleted meanwhile."""
    planning.lock(automation)
    if not access.may_command(by, automation.device_id):
        raise Refused(Reason.FORBIDDEN)
    return _run(automation, timezone.now(), by, is_missed=False)


def _run(automation: Automation, due: datetime, author: User, *, is_missed: bool) -> AutomationRun:
    result = AutomationRun(automation=automation, device=automation.device, due_time=due)
    cause, reason = Cause.of_device(automation.device_id), Reason.MISSED if is_missed else None
    if not is_missed:
        try:
            result.command = queueing.request(
                automation.device,
                automation.command,
                author,
                Source.AUTOMATION,
                automation.parameters,
                duration_sec=automation.duration_sec,
                trace_id=cause.trace_id,
                wanted_time=due,
            )
        except Refused as refused:
            reason = refused.reason
        except ValidationError:  # the dictionary has changed since it was saved
            reason = Reason.UNSUPPORTED
    result.status = Outcome.MISSED if is_missed else Outcome.REFUSED if reason else Outcome.REQUESTED
    result.reason = reason.value if reason else ""
    result.save()

    facts: dict[str, Any] = {
        "run_id": result.pk,
        "automation_id": automation.pk,
        "due_time": due,
        "command": automation.command_id,
    }
    if reason:
        error = Error(reason.value, str(reason.label), retryable=False)
        publish(events.Failed(cause, error, reason=reason.value, author_id=author.pk, **facts))
    else:
        publish(events.Completed(cause, command_id=result.command_id, **facts))
    return result
