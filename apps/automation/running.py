"""Runs the automations that are due, oldest first. The station's lock keeps two ticks from running one twice."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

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
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices import access
from apps.devices.models import Station

MAX_LATENESS = timedelta(minutes=10)
LOOK_BACK = timedelta(days=1)  # After a long outage, older missed runs are not recorded.


def run_due(now: datetime) -> bool:
    """Run what is due, stops first. Return whether time ran out before all was done."""
    due = Automation.objects.filter(next_time__lte=now).order_by("next_time", "id")
    stops = due.filter(command=STOP)
    stop_stations = stops.values_list("station", flat=True)
    station_ids = dict.fromkeys([*stop_stations[:1000], *due.values_list("station", flat=True)[:1000]])
    has_more = ticks.process_due("schedules", station_ids, partial(_run_next, due, now))
    # A stop that is still due was held up by an older schedule of its station that fails.
    return has_more or ticks.process_due("stops", stop_stations, partial(_run_next, stops, now))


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
    burns = lockouts.open_for_device(automation.device_id).filter(kind=Lockout.Kind.BURN)
    return automation.command_id == START and lateness < MAX_LATENESS - timedelta(minutes=1) and burns.exists()


def _is_missed(automation: Automation, due: datetime, following: datetime | None, now: datetime) -> bool:
    if automation.command_id == STOP:  # A late stop is still sent, unless its next run is due as well.
        return following is not None and following <= now
    return now - due > MAX_LATENESS or (automation.duration is not None and due + automation.duration <= now)


@transaction.atomic
def run_now(automation: Automation, by: User) -> AutomationRun:
    """Raises `Automation.DoesNotExist` if it was deleted meanwhile."""
    planning.lock(automation)
    if not access.may_command(by, automation.device_id):
        raise Refused(Reason.FORBIDDEN)
    return _run(automation, timezone.now(), by, is_missed=False)


def _run(automation: Automation, due: datetime, author: User, *, is_missed: bool) -> AutomationRun:
    run = AutomationRun(automation=automation, device=automation.device, due_time=due)
    cause = Cause.of_device(automation.device_id)
    if is_missed:
        run.status, run.reason = AutomationRun.Status.MISSED, Reason.MISSED.value
    else:
        try:
            run.command = queueing.request(
                automation.device,
                automation.command,
                author,
                Source.AUTOMATION,
                automation.parameters,
                duration_sec=automation.duration_sec,
                trace_id=cause.trace_id,
                wanted_time=due,
            )
            run.status = AutomationRun.Status.REQUESTED
        except Refused as refused:
            run.status, run.reason = AutomationRun.Status.REFUSED, refused.reason.value
        except ValidationError:  # The command's parameters have changed since the automation was saved.
            run.status, run.reason = AutomationRun.Status.REFUSED, Reason.UNSUPPORTED.value
    run.save()

    make_event: Callable[..., events.RunEvent] = partial(events.Completed, cause, command_id=run.command_id)
    if run.reason:
        make_event = partial(
            events.Failed, cause, Reason(run.reason).as_error(), reason=run.reason, author_id=author.pk
        )
    publish(make_event(run_id=run.pk, automation_id=automation.pk, due_time=due, command=automation.command_id))
    return run
