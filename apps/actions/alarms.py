"""Opens, closes and acknowledges alarms, and sets their steps going."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.accounts.models import SYSTEM_ID, User
from apps.actions import events, steps
from apps.actions.models import COMMAND, RESET, TRIGGER, Alarm, Step, StepRun
from apps.commands.models import STOP
from apps.core import outbox, sql
from apps.core.envelope import Cause, Envelope
from apps.core.publishing import publish
from apps.devices import access
from apps.notifications import composing
from apps.notifications.models import USUAL_CHANNELS, Channel
from apps.rules.models import RuleGroup


def steps_of(alarm: Alarm) -> list[Step]:
    """An alarm that nobody hears protects nothing. So the owner is told if the group has no steps, or if all who wrote
    its messages have lost their rights."""
    stored = list(Step.objects.filter(group=alarm.group_id).select_related("author", "user", "command"))
    authors = {step.author for step in stored if step.channel in Channel.values}
    if not stored or (authors and not any(access.may_see(author, alarm.device_id) for author in authors)):
        return stored + [Step(channel=channel, author_id=SYSTEM_ID) for channel in USUAL_CHANNELS]
    return stored


@transaction.atomic
def on_trigger(envelope: Envelope) -> None:
    if alarm := _alarm_of(envelope):
        chosen = [step for step in steps_of(alarm) if step.on == TRIGGER]
        # Known before any step runs, so that every message can say so.
        if any(step.command_id == STOP and access.may_command(step.author, alarm.device_id) for step in chosen):
            alarm.stopped_pump = True
            alarm.save()
        _start(alarm, TRIGGER, chosen, envelope)


@transaction.atomic
def on_reset(envelope: Envelope) -> None:
    if not (alarm := _alarm_of(envelope)):
        return
    alarm.reset_time = datetime.fromisoformat(envelope.data["time"])
    alarm.save()
    if envelope.data["act"]:
        told = set(alarm.steps.filter(status=StepRun.Status.DONE).values_list("step_id", flat=True))

        def is_due(step: Step) -> bool:
            """Besides the reset's own steps, whoever heard of the trigger hears of its end, if the group says so."""
            heard = step.channel != COMMAND and (not step.unacknowledged_sec or step.pk in told)
            return step.on == RESET or (envelope.data["announce"] and heard)

        _start(alarm, RESET, list(filter(is_due, steps_of(alarm))), envelope)


def _alarm_of(envelope: Envelope) -> Alarm | None:
    data = envelope.data
    if not RuleGroup.objects.filter(pk=data["group_id"]).exists():
        return None
    time = datetime.fromisoformat(data["time"])
    fields = {
        "device_id": envelope.context.device_id,
        "group_id": data["group_id"],
        "name": data["group_name"],
        "time": time,
    }
    return Alarm.objects.select_for_update().get_or_create(pk=data["alarm_id"], defaults=fields)[0]


def _start(alarm: Alarm, on: str, chosen: list[Step], event: Envelope) -> None:
    """Do the steps in order. None waits for the outside world, which the outbox deals with afterwards."""
    people = {step.user_id for step in chosen if step.user_id}
    composing.lock_recipients([*people, *(user.pk for user in access.people_of(alarm.device_id, access.EVERYONE))])
    cause = Cause(event.context, event.meta.trace_id)
    for step in chosen:
        is_delayed = on == TRIGGER and step.unacknowledged_sec
        occasion = alarm.pk if is_delayed else event.data["rule_event_id"]  # an alarm escalates only once
        key = f"{on}:{occasion}:{step.pk or step.channel}"
        fields = {"alarm": alarm, "step_id": step.pk, "on": on, "channel": step.channel}
        run, is_new = StepRun.objects.get_or_create(key=key, defaults=fields)
        if not is_new:
            continue
        request = events.REQUESTED(cause, run_id=run.pk, decided=event.meta.produced_at.isoformat(), **event.data)
        publish(request)
        if is_delayed:
            _postpone(request, timedelta(seconds=step.unacknowledged_sec))
            continue
        try:
            steps.execute(request)
        except Exception as exception:
            if sql.is_outage(exception):
                raise
            _postpone(request, timedelta(0))  # it fails alone, with its own retries and dead letter


def _postpone(request: Envelope, delay: timedelta) -> None:
    outbox.add(outbox.Job("action", "apps.actions.steps.execute", request, due_time=timezone.now() + delay))


@transaction.atomic
def acknowledge(alarm: Alarm, by: User) -> None:
    """The first acknowledgement stands."""
    now = timezone.now()
    unheard = Alarm.objects.filter(pk=alarm.pk, acknowledge_time=None)
    if unheard.update(acknowledge_time=now, acknowledged_by=by, update_time=now):
        publish(events.ACKNOWLEDGED(Cause.of_device(alarm.device_id), alarm_id=alarm.pk, by=by.pk))


def still_open(user: User) -> QuerySet[Alarm]:
    """One whose group no longer watches its device will never reset, and is not open either."""
    is_bound = Exists(RuleGroup.objects.filter(pk=OuterRef("group"), devices=OuterRef("device")))
    is_watched = Q(is_bound) | Q(group__all_devices=True) | Q(group__project=F("device__project"))
    return access.visible(user, Alarm.objects.filter(is_watched, reset_time=None, group__is_active=True), "create_time")
