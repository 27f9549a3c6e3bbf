"""What follows a trigger, a reset, and a command, schedule or connection that did not do what people expect."""

from datetime import datetime

from django.db import transaction

from apps.actions import alarms, reports, wording
from apps.actions.models import COMMAND, RESET, TRIGGER, Alarm, Step, StepRun
from apps.commands.models import START, STOP, Reason, Source
from apps.core import outbox
from apps.core.envelope import Cause, Envelope
from apps.devices import access, ownership
from apps.devices.models import Device
from apps.notifications import composing
from apps.notifications.models import Kind
from apps.rules.events import Triggered
from apps.rules.models import RuleGroup


def on_rule_events(envelopes: list[Envelope]) -> None:
    """Groups whose steps send commands have their own queue, so that those wait behind no power cut's messages.

    A protection's stop is not among them: the rule stage has asked for it already.
    """
    steps = Step.objects.filter(group__in={each.data["group_id"] for each in envelopes}, channel=COMMAND)
    commanding, jobs = set(steps.exclude(command=STOP, on=TRIGGER).values_list("group", flat=True)), []
    for envelope in envelopes:
        service = "command" if envelope.data["group_id"] in commanding else "action"
        handler = on_trigger if envelope.event == Triggered.name else on_reset
        jobs.append(outbox.Job(service, f"{__name__}.{handler.__name__}", envelope))
    outbox.add(*jobs)


@transaction.atomic
def on_trigger(envelope: Envelope) -> None:
    if alarm := _alarm_of(envelope):
        chosen = [step for step in alarms.steps_of(alarm) if step.on == TRIGGER]
        if envelope.data.get("is_protection"):  # before any step runs, so that every message can say what it did
            alarms.note_protection(alarm, envelope.meta.trace_id)
        alarms.start(alarm, TRIGGER, chosen, envelope)
        if alarms.is_outdated(alarm, envelope.meta.produced_at):
            alarms.close(alarm)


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

        alarms.start(alarm, RESET, list(filter(is_due, alarms.steps_of(alarm))), envelope)


def _alarm_of(envelope: Envelope) -> Alarm | None:
    """It locks the device's row, so that a handover finds the alarm, or the alarm finds that there was a handover."""
    data = envelope.data
    ownership.lock_all(Device.objects.filter(pk=envelope.context.device_id))
    if not RuleGroup.objects.filter(pk=data["group_id"]).exists():
        return None
    time = datetime.fromisoformat(data["time"])
    fields = {
        "device_id": envelope.context.device_id,
        "group_id": data["group_id"],
        "name": data["group_name"],
        "time": time,
    }
    return Alarm.objects.select_for_update(no_key=True).get_or_create(pk=data["alarm_id"], defaults=fields)[0]


def on_command_failed(envelope: Envelope) -> None:
    data = envelope.data
    if data["source"] == Source.SYSTEM:  # a start after a power cut; a stop is a repeat, of which they have heard
        with_owner = data["command"] == START
    else:
        with_owner = data["command"] == STOP or data["source"] == Source.RULE
    _report(envelope, f"failed:{data['command_id']}", with_owner)


def on_command_overdue(envelope: Envelope) -> None:
    _report(envelope, f"overdue:{envelope.data['command_id']}:{envelope.data['reason']}", with_owner=True)


def on_job_failed(envelope: Envelope) -> None:
    data = envelope.data
    _report(
        envelope, f"job:{data['run_id']}", data["reason"] == Reason.FORBIDDEN, datetime.fromisoformat(data["due_time"])
    )


def _report(envelope: Envelope, key: str, with_owner: bool, time: datetime | None = None) -> None:
    cause, data = Cause(envelope.context, envelope.meta.trace_id), envelope.data
    reports.tell(
        cause,
        key,
        data["command"],
        Reason(data["reason"]),
        data["author_id"],
        with_owner,
        time or envelope.meta.produced_at,
    )


def on_connectivity_changed(envelope: Envelope) -> None:
    device, time = Device.objects.get(pk=envelope.context.device_id), envelope.meta.produced_at
    composing.tell_all(
        access.people_of(device.pk, access.OWNER),
        Kind.OFFLINE if envelope.data["new"] == "offline" else Kind.ONLINE,
        lambda language: {"device": str(device), "time": wording.local_time(time, device, language)},
        key=f"connectivity:{envelope.meta.trace_id}",
        cause=Cause(envelope.context, envelope.meta.trace_id),
    )
