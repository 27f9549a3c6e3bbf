"""Runs one step: puts its message, command or webhook in the database, if its author still has the right."""

from django.db import transaction
from django.utils import timezone, translation
from django.utils.translation import gettext_noop

from apps.accounts.models import SYSTEM_ID, User
from apps.actions import outcomes, webhooks, wording
from apps.actions.events import StepRequested
from apps.actions.handlers import report_command
from apps.actions.models import COMMAND, RESET, TRIGGER, WEBHOOK, Step, StepRun
from apps.commands import lockouts, queueing
from apps.commands.models import STOP, Lockout, Source
from apps.commands.safety import Refused
from apps.core import sql
from apps.core.envelope import Error
from apps.devices import access
from apps.notifications import composing
from apps.notifications.models import Kind, Message
from apps.rules import transitions

Status = StepRun.Status
ROLES = {
    Step.Recipients.OWNER.value: access.OWNER,
    Step.Recipients.OPERATORS.value: access.COMMANDERS,
    Step.Recipients.EVERYONE.value: access.EVERYONE,
}


def execute(request: StepRequested) -> None:
    runs = StepRun.objects.filter(pk=request.run_id, status__in=[Status.WAITING, Status.FAILED])
    try:
        with transaction.atomic():
            if run := runs.select_for_update().first():
                run.status, detail = _run_step(run, request)
                run.detail = detail[:1000]
                run.save()
    except Exception as exception:
        if not sql.is_outage(exception):
            runs.update(status=Status.FAILED, detail=Error.of(exception, "").message)
        raise


def _run_step(run: StepRun, request: StepRequested) -> tuple[Status, str]:
    alarm = run.alarm
    step = Step(channel=run.channel, author_id=SYSTEM_ID) if run.is_default else run.step
    if not step:
        return Status.SKIPPED, gettext_noop("The step was deleted.")
    if step.command_id == STOP:  # A stop is always sent, even if its author or the pump's owner has changed.
        return _run_stop(run, step, request)
    if alarm.device.owned_since and request.decided < alarm.device.owned_since:
        return Status.SKIPPED, gettext_noop("The device has changed hands.")
    is_escalation = run.on == TRIGGER and bool(step.unacknowledged_sec)
    if is_escalation and alarm.acknowledge_time:
        return Status.SKIPPED, gettext_noop("The alarm was acknowledged.")
    if is_escalation and alarm.reset_time and not alarm.protected_pump:  # a stopped pump still needs someone
        return Status.SKIPPED, gettext_noop("The alarm had ended.")
    if step.channel == COMMAND:
        return _run_command(run, step, request)
    if not access.may_see(step.author, alarm.device_id):
        return Status.REFUSED, gettext_noop("Its author may no longer see this device.")
    if step.channel == WEBHOOK:
        webhooks.queue(step, alarm.device, request)
        return Status.WAITING, ""
    if request.masked and not alarm.protected_pump:
        return Status.SKIPPED, gettext_noop("The device's PUBLISH register has this group's bit clear.")
    if run.on == RESET:
        return _notify(run, step, Kind.RESET, request)
    return _notify(run, step, Kind.ESCALATION if is_escalation else Kind.ALARM, request)


def _run_stop(run: StepRun, step: Step, request: StepRequested) -> tuple[Status, str]:
    if run.on == TRIGGER and request.is_protection:  # Pump control has already asked for this stop.
        if run.alarm.stop_command_id:
            run.command_id = run.alarm.stop_command_id
            return Status.DONE, f"Command {run.alarm.stop_command_id}"
        return Status.SKIPPED, gettext_noop("The pump was off, or the fault was over.")
    return _run_command(run, step, request)


def _run_command(run: StepRun, step: Step, request: StepRequested) -> tuple[Status, str]:
    alarm, kind = run.alarm, step.command
    assert kind
    if run.on == TRIGGER and alarm.reset_time and kind.name != STOP:  # This is a retry, and the reset came first.
        return Status.SKIPPED, gettext_noop("The alarm had ended.")
    try:
        command = queueing.request(
            alarm.device,
            kind,
            step.author,
            Source.RULE,
            step.parameters,
            trace_id=request.cause.trace_id,
            wanted_time=request.decided,
        )
    except Refused as refused:
        key = f"step:{run.pk}"
        report_command(request.cause, key, kind.name, refused.reason, step.author_id, timezone.now(), with_owner=True)
        return Status.REFUSED, refused.error.message
    if kind.name == STOP:
        lockouts.add(command.device_id, Lockout.Kind.ALARM, alarm.name, request.cause.trace_id)
    run.command = command
    return Status.DONE, f"Command {command.pk}"


def _recipients(step: Step, device_id: str) -> list[User]:
    if step.user:
        return [step.user] if step.user.is_active and access.may_see(step.user, device_id) else []
    return access.people_of(device_id, ROLES[step.recipients])


def _notify(run: StepRun, step: Step, kind: Kind, request: StepRequested) -> tuple[Status, str]:
    # Two steps that reach one person on one channel at one time share this key, and so notify them once.
    key = f"{kind}:{request.rule_event_id}:{step.unacknowledged_sec if kind == Kind.ESCALATION else 0}"
    body = step.text if step.on == run.on else ""
    statuses = []
    for user in _recipients(step, run.alarm.device_id):
        with translation.override(user.language):
            fields = wording.alarm_fields(run.alarm, request, is_reset=kind == Kind.RESET)
            if kind != Kind.RESET and any(rule["kind"] == transitions.DECLINE for rule in request.rules):
                fields["outcome"] = wording.describe_waste(run.alarm.device, user)
        message = composing.notify(
            user, step.channel, kind, fields, key=key, cause=request.cause, alarm_id=run.alarm_id, body=body
        )
        run.messages.add(message)
        statuses.append(message.status)
    if not statuses:
        return Status.SKIPPED, gettext_noop("There is nobody to notify.")
    if Message.Status.NOT_CONFIGURED in statuses:
        return Status.SKIPPED, gettext_noop("This channel is not configured.")
    if set(statuses) <= {Message.Status.NO_ADDRESS, Message.Status.MUTED, Message.Status.OVER_LIMIT}:
        return Status.SKIPPED, outcomes.NOBODY_REACHED
    return Status.DONE, ""
