"""Runs the automations that are due, oldest first. The station's lock keeps two ticks from running one twice."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from apps.accounts.models import User
from apps.automation import events, planning, weather
from apps.automation.models import Automation, AutomationRun, Skip, SkipCondition
from apps.automation.weather import Finding
from apps.commands import lockouts, queueing
from apps.commands.models import START, STOP, Lockout, Reason, Source
from apps.commands.safety import Refused
from apps.core import locks, ticks
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices.models import Station

MAX_LATENESS = timedelta(minutes=10)
LOOK_BACK = timedelta(days=1)  # After a long outage, older missed runs are not recorded.
HAS_CONDITIONS = Exists(SkipCondition.objects.filter(automation=OuterRef("pk"), automation__command=START))


def run_due(now: datetime) -> bool:
    """Run what is due, stops first, but for what waits for the weather. Return whether time ran out."""
    due = _due(now).filter(~HAS_CONDITIONS)
    stops = due.filter(command=STOP)
    stop_stations = stops.values_list("station", flat=True)
    station_ids = dict.fromkeys([*stop_stations[:1000], *due.values_list("station", flat=True)[:1000]])
    busy: set[int] = set()
    has_more = ticks.process_due("schedules", station_ids, partial(_run_next, due, now, busy))
    # A stop that is still due was held up by an older schedule of its station that fails.
    return has_more or ticks.process_due("stops", stop_stations, partial(_run_next, stops, now, busy))


def waiting_for_weather(now: datetime) -> QuerySet[Automation]:
    return _due(now).filter(HAS_CONDITIONS)


def run_by_weather(now: datetime) -> bool:
    """Run the due starts that have weather conditions. Return whether time ran out."""
    automation_ids = waiting_for_weather(now).values_list("pk", flat=True)[:1000]
    return ticks.process_due("weather", automation_ids, partial(_read_and_run, now, set()))


def overdue(now: datetime, lateness: timedelta) -> QuerySet[Automation]:
    """What has been due for longer than `lateness`, but for the starts that may still wait for a burn."""
    burning = Lockout.objects.filter(kind=Lockout.Kind.BURN, clear_time=None).values("station")
    return _due(now - lateness).exclude(command=START, station__in=burning, next_time__gt=now - MAX_LATENESS)


def _due(now: datetime) -> QuerySet[Automation]:
    return Automation.objects.filter(next_time__lte=now).order_by("next_time", "id")


def _read_and_run(now: datetime, busy: set[int], automation_id: int) -> bool:
    """The weather is read before the station is locked, so that no stop waits for it."""
    automation = waiting_for_weather(now).filter(pk=automation_id).first()
    if not automation or not (due_time := automation.next_time):
        return False
    if _due(now).filter(station=automation.station_id, command=STOP, next_time__lte=due_time).exists():
        return False  # An older stop goes first, or it would end this run.
    is_needed = now - due_time <= MAX_LATENESS and not _planned_skip(automation, due_time)
    findings = weather.read(automation, now) if is_needed else []
    unchanged = _due(now).filter(pk=automation_id, next_time=due_time, update_time=automation.update_time)
    return _run_next(unchanged, now, busy, automation.station_id, findings)


def _try_lock(station_id: int, busy: set[int]) -> bool:
    """A station that stays locked joins `busy`, and is left to the next tick. Only the first such is waited for."""
    station = Station.objects.filter(pk=station_id)
    if station_id not in busy and locks.try_row(locks.Lock.STATION, station, wait=not busy):
        return True
    busy.add(station_id)
    return False


@transaction.atomic
def _run_next(
    due: QuerySet[Automation], now: datetime, busy: set[int], station_id: int, findings: Sequence[Finding] = ()
) -> bool:
    if not _try_lock(station_id, busy):
        return False
    automation = due.filter(station=station_id).first()
    if not automation or not (due_time := automation.next_time) or _waits_for_burn(automation, now - due_time):
        return False
    following = automation.schedule.after(max(due_time, now - LOOK_BACK))
    Automation.objects.filter(pk=automation.pk).update(next_time=following, skip_next=False)
    if automation.runs.filter(due_time=due_time).exists():
        return True
    run = AutomationRun(automation=automation, device=automation.device, due_time=due_time, weather=list(findings))
    if skip := _planned_skip(automation, due_time):
        _skip(automation, run, skip)
    elif weather.met(findings):
        _skip(automation, run, Skip.WEATHER)
    else:
        _run(automation, run, automation.author, is_missed=_is_missed(automation, due_time, following, now))
    return True


def _planned_skip(automation: Automation, due: datetime) -> Skip | None:
    if automation.command_id != START:
        return None
    if automation.pause_end and due < automation.pause_end:
        return Skip.PAUSED
    return Skip.SKIP_NEXT if automation.skip_next else None


def _skip(automation: Automation, run: AutomationRun, skip: Skip) -> None:
    run.status, run.reason = AutomationRun.Status.SKIPPED, skip.value
    run.save()
    publish(
        events.Skipped(
            Cause.of_device(automation.device_id),
            run_id=run.pk,
            automation_id=automation.pk,
            due_time=run.due_time,
            command=automation.command_id,
            reason=run.reason,
        )
    )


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
    """No pause or skip applies. Raises `Automation.DoesNotExist` if it was deleted meanwhile."""
    planning.lock(automation)
    planning.check_rights(automation, by)
    run = AutomationRun(automation=automation, device=automation.device, due_time=timezone.now())
    _run(automation, run, by, is_missed=False)
    return run


def _run(automation: Automation, run: AutomationRun, author: User, *, is_missed: bool) -> None:
    due = run.due_time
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
                for_user=automation.for_user,
                field=automation.field,
                trace_id=cause.trace_id,
                wanted_time=due,
            )
            run.status = AutomationRun.Status.REQUESTED
        except Refused as refused:
            run.status, run.reason = AutomationRun.Status.REFUSED, refused.reason.value
        except ValidationError:  # The command's parameters have changed since the automation was saved.
            run.status, run.reason = AutomationRun.Status.REFUSED, Reason.UNSUPPORTED.value
    run.save()

    make_event: Callable[..., events.RunEvent] = partial(
        events.Completed, cause, command_id=run.command_id, lacks_weather=bool(weather.without_value(run.weather))
    )
    if run.reason:
        make_event = partial(
            events.Failed, cause, Reason(run.reason).as_error(), reason=run.reason, author_id=author.pk
        )
    publish(make_event(run_id=run.pk, automation_id=automation.pk, due_time=due, command=automation.command_id))
