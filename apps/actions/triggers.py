"""What follows a trigger or a reset of a rule group."""

from collections.abc import Sequence

from django.db import transaction

from apps.actions import alarms
from apps.actions.models import COMMAND, RESET, TRIGGER, Alarm, Step, StepRun
from apps.commands.models import STOP
from apps.core import outbox
from apps.devices import ownership
from apps.devices.models import Device
from apps.rules.events import GroupChanged, Reset, Triggered
from apps.rules.models import RuleGroup


def queue_steps(changes: Sequence[GroupChanged]) -> None:
    """Have a worker do the steps of these triggers and resets.

    Groups whose steps send commands have a queue of their own, so that they never wait behind the messages of a power
    cut. A protection's stop is not such a step, because the rule stage has asked for it already.
    """
    if not changes:
        return
    command_steps = Step.objects.filter(group__in={change.group_id for change in changes}, channel=COMMAND)
    commanding = set(command_steps.exclude(command=STOP, on=TRIGGER).values_list("group", flat=True))
    jobs: list[outbox.Job[Triggered] | outbox.Job[Reset]] = []
    for change in changes:
        service = "command" if change.group_id in commanding else "action"
        if isinstance(change, Triggered) and change.act:
            jobs.append(outbox.Job(service, on_trigger, change))
        elif isinstance(change, Reset) and change.had_acted:
            jobs.append(outbox.Job(service, on_reset, change))
    outbox.add(*jobs)


@transaction.atomic
def on_trigger(trigger: Triggered) -> None:
    if not (alarm := _get_or_create_alarm(trigger)):
        return
    if trigger.is_protection:  # This comes first, so that every message can say what happened to the pump.
        alarms.record_protection(alarm, trigger.cause.trace_id)
    alarms.start(alarm, TRIGGER, [step for step in alarms.steps_of(alarm) if step.on == TRIGGER], trigger)
    if alarms.is_outdated(alarm, trigger.produced_at):
        alarms.close(alarm)


@transaction.atomic
def on_reset(reset: Reset) -> None:
    if not (alarm := _get_or_create_alarm(reset)):
        return
    alarm.reset_time = reset.time
    alarm.save()
    if not reset.act:
        return
    done = set(alarm.steps.filter(status=StepRun.Status.DONE).values_list("step_id", flat=True))

    def is_due(step: Step) -> bool:
        """With `notify_on_reset`, whoever was notified of the trigger is also notified of its end."""
        has_notified = step.channel != COMMAND and (not step.unacknowledged_sec or step.pk in done)
        return step.on == RESET or (reset.announce and has_notified)

    alarms.start(alarm, RESET, list(filter(is_due, alarms.steps_of(alarm))), reset)


def _get_or_create_alarm(change: GroupChanged) -> Alarm | None:
    """The device is locked, so that either a handover finds the alarm, or the alarm finds that there was a handover."""
    ownership.lock_all(Device.objects.filter(pk=change.device_id))
    if not RuleGroup.objects.filter(pk=change.group_id).exists():
        return None
    assert change.alarm_id
    fields = {
        "device_id": change.device_id,
        "group_id": change.group_id,
        "name": change.group_name,
        "time": change.time,
    }
    return Alarm.objects.select_for_update(no_key=True).get_or_create(pk=change.alarm_id, defaults=fields)[0]
