"""Starts an alarm's steps, and acknowledges or closes it."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.accounts.models import SYSTEM_ID, User
from apps.actions import events, steps
from apps.actions.events import StepRequested
from apps.actions.models import RESET, TRIGGER, Alarm, Step, StepRun
from apps.commands import lockouts, queueing
from apps.commands.models import STOP, Command, CommandType, Lockout, Source
from apps.commands.safety import Refused
from apps.core import outbox, sql
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices import access
from apps.devices.models import Device
from apps.notifications import composing
from apps.notifications.models import USUAL_CHANNELS, Channel
from apps.rules.events import GroupChanged
from apps.rules.models import DeviceRuleState, RuleGroup


def steps_of(alarm: Alarm) -> list[Step]:
    """The group's steps, with default ones added so that someone is always notified.

    The owner gets the usual channels if the group has no steps, or if all the authors of its messages have lost their
    rights. If the group stops their pump, they get at least an inbox message.
    """
    stored = list(Step.objects.filter(group=alarm.group_id).select_related("author", "user", "command"))
    authors = {step.author for step in stored if step.channel in Channel.values}
    if not stored or (authors and not any(access.may_see(author, alarm.device_id) for author in authors)):
        return stored + [Step(channel=channel, author_id=SYSTEM_ID) for channel in USUAL_CHANNELS]
    is_stopping = any(step.command_id == STOP and step.on == TRIGGER for step in stored)
    if is_stopping and not any(step.channel == Channel.INBOX and step.on == TRIGGER for step in stored):
        return [*stored, Step(channel=Channel.INBOX, author_id=SYSTEM_ID)]
    return stored


def record_protection(alarm: Alarm, trace_id: str) -> None:
    """Record whether pump control stopped or locked out the pump for the packet or silence that triggered the alarm."""
    stop = Command.objects.filter(device=alarm.device_id, command=STOP, trace_id=trace_id).order_by("id").first()
    is_locked_out = lockouts.open_for_device(alarm.device_id).filter(kind=Lockout.Kind.ALARM).exists()
    alarm.stop_command = stop or alarm.stop_command
    alarm.protected_pump |= bool(stop) or is_locked_out
    alarm.save()


def start(alarm: Alarm, on: str, chosen: list[Step], change: GroupChanged) -> None:
    """Run the steps in order. They only write to the database; the outbox sends messages and webhooks afterwards."""
    people = {step.user_id for step in chosen if step.user_id}
    composing.lock_recipients([*people, *(user.pk for user in access.people_of(alarm.device_id, access.EVERYONE))])
    for step in chosen:
        is_delayed = on == TRIGGER and step.unacknowledged_sec
        occasion = alarm.pk if is_delayed else change.rule_event_id  # an alarm escalates only once
        key = f"{on}:{occasion}:{step.pk or step.channel}"
        fields = {"alarm": alarm, "step_id": step.pk, "on": on, "channel": step.channel, "is_default": not step.pk}
        run, is_new = StepRun.objects.get_or_create(key=key, defaults=fields)
        if not is_new:
            continue
        request = StepRequested(change.cause, run_id=run.pk, decided=change.produced_at, **change.envelope.data)
        publish(request)
        if is_delayed:
            _postpone(request, timedelta(seconds=step.unacknowledged_sec))
            continue
        try:
            steps.execute(request)
        except Exception as exception:
            if sql.is_outage(exception):
                raise
            _postpone(request, timedelta(0))  # The step gets its own retries, and the other steps go on.


def _postpone(request: StepRequested, delay: timedelta) -> None:
    outbox.add(outbox.Job("action", steps.execute, request, due_time=timezone.now() + delay))


@transaction.atomic
def acknowledge(alarm: Alarm, by: User) -> None:
    """Only the first acknowledgement is recorded."""
    now = timezone.now()
    unacknowledged = Alarm.objects.filter(pk=alarm.pk, acknowledge_time=None)
    if unacknowledged.update(acknowledge_time=now, acknowledged_by=by, update_time=now):
        publish(events.Acknowledged(Cause.of_device(alarm.device_id), alarm_id=alarm.pk, by=by.pk))


def is_outdated(alarm: Alarm, triggered: datetime) -> bool:
    """Whether a handover came between its trigger and its steps."""
    device = Device.objects.get(pk=alarm.device_id)
    is_forgotten = not DeviceRuleState.objects.filter(device=device, group=alarm.group_id).exists()
    return is_forgotten and (not device.is_active or bool(device.owned_since and device.owned_since >= triggered))


def close_all(device: Device) -> None:
    for alarm in Alarm.objects.filter(device=device, reset_time=None):
        close(alarm)


def close(alarm: Alarm) -> None:
    """End an alarm whose group's state is gone. If its reset was to stop the pump, that is done now."""
    now = timezone.now()
    Alarm.objects.filter(pk=alarm.pk).update(reset_time=now, update_time=now)
    if Step.objects.filter(group=alarm.group_id, on=RESET, command=STOP).exists():
        with suppress(Refused):  # A stop is refused only if there is no pump, or the firmware has no stop.
            stop, system = CommandType.objects.get(pk=STOP), User.objects.get(pk=SYSTEM_ID)
            queueing.request(alarm.device, stop, system, Source.RULE)


def open_alarms(user: User) -> QuerySet[Alarm]:
    """The user's open alarms, except those whose group no longer watches the device, which would never reset."""
    is_bound = Exists(RuleGroup.objects.filter(pk=OuterRef("group"), stations__device=OuterRef("device")))
    is_watched = Q(is_bound) | Q(group__all_devices=True) | Q(group__project=F("device__project"))
    return access.visible(user, Alarm.objects.filter(is_watched, reset_time=None, group__is_active=True), "create_time")


def with_pump_state(alarms: QuerySet[Alarm]) -> QuerySet[Alarm]:
    """Add the pump's present state, because the pump may have been started again since the alarm stopped it."""
    pump = "device__station__pump"
    return alarms.select_related("stop_command").annotate(
        stop_since=F(f"{pump}__stop_since"), is_running=F(f"{pump}__is_running")
    )
