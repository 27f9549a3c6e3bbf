"""Notifies people of what has happened to a pump, a command, a schedule or a rule, where no alarm does."""

from collections.abc import Collection
from datetime import datetime

from django.utils.functional import Promise, lazy
from django.utils.text import format_lazy
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import SYSTEM_ID, User
from apps.actions import switches, vocabulary, wording
from apps.automation import events as automation
from apps.automation import wording as schedule_wording
from apps.automation.models import Automation, AutomationRun, Skip
from apps.commands import events as commands
from apps.commands.models import START, STOP, Command, Reason, Source
from apps.core.envelope import Cause
from apps.core.publishing import Event, subscribe, subscribe_in_transaction
from apps.devices import access, names
from apps.devices.events import OwnerDeleted, ProtectionsPassed
from apps.devices.models import Device
from apps.heartbeat.events import ConnectivityChanged
from apps.notifications import composing
from apps.notifications.models import Kind
from apps.rules.events import Blind
from apps.telemetry import latest
from apps.telemetry.models import SensorFault

BEING_STOPPED = _("The pump is being stopped")
WILL_RESUME = _("Qapu will start it again if the power is back within two hours. Keep clear of the motor.")
WILL_NOT_RESUME = _("Qapu will not start it again.")
RUN_ENDINGS = {
    "thermal_relay": _("The pump has stopped, as its thermal relay tripped."),
    "motor_protection": _("The pump has stopped, as its motor protection relay tripped."),
    "power_cut": _("A power cut has stopped the pump."),
    "lost_phase": _("The pump has stopped, and a phase is missing."),
    "panel": _("The pump has stopped without a command from Qapu, probably at its panel."),
}


@subscribe(commands.Failed, queue="report")
def on_command_failed(event: commands.Failed) -> None:
    if event.source == Source.SYSTEM:  # Qapu's own stop only repeats one that the owner already knows of.
        with_owner = event.command == START
    else:
        with_owner = event.command == STOP or event.source == Source.RULE
    _notify_of_command(event, f"failed:{event.command_id}", event.produced_at, with_owner=with_owner)


@subscribe(commands.Overdue, queue="report")
def on_command_overdue(event: commands.Overdue) -> None:
    _notify_of_command(event, f"overdue:{event.command_id}:{event.reason}", event.produced_at, with_owner=True)


@subscribe(automation.Failed, queue="report")
def on_job_failed(event: automation.Failed) -> None:
    _notify_of_command(event, f"job:{event.run_id}", event.due_time, with_owner=event.reason == Reason.FORBIDDEN)


@subscribe(automation.Skipped, queue="report")
def on_job_skipped(event: automation.Skipped) -> None:
    _notify_of_schedule(event, _("A start was skipped"))


@subscribe(automation.Completed, queue="report", only_if=lambda event: event.lacks_weather)
def on_job_without_weather(event: automation.Completed) -> None:
    _notify_of_schedule(event, _("The weather is not known"))


@subscribe(ConnectivityChanged, queue="report", only_if=lambda event: event.notify)
def on_connectivity_changed(event: ConnectivityChanged) -> None:
    owners = access.people_of(event.device_id, access.OWNER)
    kind = Kind.OFFLINE if event.new == "offline" else Kind.ONLINE
    _notify_of_device(event.cause, f"connectivity:{event.cause.trace_id}", owners, kind, event.produced_at)


@subscribe(commands.RunEnded, queue="report")
def on_run_ended(event: commands.RunEnded) -> None:
    starters = _still_allowed(event.device_id, event.started_by, event.for_user)
    people = {*_owners(event), *(user for user in starters if not user.is_program)}
    details = RUN_ENDINGS[event.ending]
    if event.ending == "power_cut":
        details = format_lazy("{} {}", details, WILL_RESUME if event.will_resume else WILL_NOT_RESUME)
    _notify(event, people, Kind.PUMP, _("The pump has stopped"), details)


@subscribe(commands.TurnStopped, queue="report")
def on_turn_stopped(event: commands.TurnStopped) -> None:
    """A turn can be for someone who has no right to the pump itself. They are told too."""
    if not (holder := access.irrigators_of(event.device_id).filter(pk=event.user).first()):
        return
    if event.reason:
        details = format_lazy("{} {}", _("Qapu has ended your turn."), Reason(event.reason).label)
    else:
        name = lazy(names.name_of, str)(User.objects.get(pk=event.by))
        details = format_lazy(_("{name} has stopped the pump during your turn."), name=name)
    _notify(event, [holder], Kind.PUMP, BEING_STOPPED, details)


@subscribe_in_transaction(commands.Switched)
def on_switched(events: list[commands.Switched]) -> None:
    switches.queue_pushes(events)


@subscribe(commands.Protected, queue="report")
def on_protected(event: commands.Protected) -> None:
    cause = format_lazy(_("The protection {names} has found its fault again."), names=_quote([event.group_name]))
    effect = lazy(wording.describe_protection, str)(event.device_id, is_stopping=True)
    _notify(event, _owners(event), Kind.PUMP, BEING_STOPPED, format_lazy("{} {}", cause, effect))


@subscribe(Blind, queue="report")
def on_blind(event: Blind) -> None:
    """A group for a whole project or fleet also meets devices that never had such a sensor. Those get no notice."""
    device_id = event.device_id
    is_named = Device.objects.filter(pk=device_id, station__rule_groups=event.group_id).exists()
    has_failed = SensorFault.objects.filter(device=device_id, variable__in=event.variables).exists()
    if is_named or has_failed or latest.load([device_id], event.variables)[device_id]:
        text = _("The rule {names} is blind: {variables} has had no value for over an hour. Check the sensor.")
        details = format_lazy(text, names=_quote([event.group_name]), variables=", ".join(event.variables))
        _notify(event, _owners(event), Kind.RULE, _("A rule is blind"), details)


@subscribe(ProtectionsPassed, queue="report")
def on_passed(event: ProtectionsPassed) -> None:
    text = _(
        "These protections or stop schedules are now yours, as their author no longer has this device: {names}."
        " They go on stopping the pump."
    )
    details = format_lazy(text, names=_quote(event.names))
    _notify(event, _owners(event), Kind.RULE, _("Protections have passed to you"), details)


@subscribe(OwnerDeleted, queue="report")
def on_owner_deleted(event: OwnerDeleted) -> None:
    operators = list(User.objects.filter(pk__in=event.operators, is_active=True))
    details = _("Its owner has deleted their account. The pump is being stopped, and your role on it has ended.")
    _notify(event, operators, Kind.PUMP, BEING_STOPPED, details)


def _notify_of_schedule(event: automation.RunEvent, summary: Promise) -> None:
    run = AutomationRun.objects.filter(pk=event.run_id).first()
    if not run or not (schedule := run.automation):
        return
    people = {*_owners(event), *(user for user in [schedule.author] if access.may_command(user, event.device_id))}
    people.update(access.irrigators_of(event.device_id).filter(pk=schedule.for_user_id or SYSTEM_ID))
    is_paused = run.reason == Skip.PAUSED  # A pause is told once, however many runs it skips.
    key = f"paused:{schedule.pk}:{schedule.paused_until}" if is_paused else f"job:{run.pk}"
    details = lazy(schedule_wording.of_run, str)(schedule, run)
    _notify_of_device(event.cause, key, people, Kind.PUMP, run.due_time, summary=summary, details=details)


def _notify_of_command(
    event: commands.CommandEvent | automation.Failed, key: str, time: datetime, *, with_owner: bool
) -> None:
    reason = Reason(event.reason)
    report_command(event.cause, key, event.command, reason, event.author_id, time, with_owner=with_owner)
    if isinstance(event, automation.Failed):
        for_user = Automation.objects.filter(pk=event.automation_id).values_list("for_user", flat=True).first()
    else:
        for_user = Command.objects.filter(pk=event.command_id).values_list("for_user", flat=True).first()
    # Whoever the turn was for is told too. If they are its author, the key keeps them from getting it twice.
    holders = list(access.irrigators_of(event.device_id).filter(pk=for_user)) if for_user else []
    if event.command == START and holders:
        texts = {"command": vocabulary.COMMANDS[START], "reason": reason.label}
        _notify_of_device(event.cause, key, holders, Kind.COMMAND, time, **texts)


def report_command(
    cause: Cause, key: str, command: str, reason: Reason, author_id: int, time: datetime, *, with_owner: bool
) -> None:
    """Notify people that a command did not do what they expect."""
    device_id = str(cause.context.device_id)
    people = _still_allowed(device_id, author_id)
    if with_owner:
        people.update(access.people_of(device_id, access.OWNER))
    name = vocabulary.COMMANDS.get(command, command)
    _notify_of_device(cause, key, people, Kind.COMMAND, time, command=name, reason=reason.label)


def _still_allowed(device_id: str, *user_ids: int | None) -> set[User]:
    people = User.objects.filter(pk__in=list(filter(None, user_ids)), is_active=True)
    return {user for user in people if access.may(user, device_id, access.WITH_MEMBERS)}


def _owners(event: Event) -> list[User]:
    """There are none if the device has changed hands since the event."""
    device = Device.objects.get(pk=event.device_id)
    if device.owned_since and device.owned_since > event.produced_at:
        return []
    return access.people_of(device.pk, access.OWNER)


def _quote(texts: Collection[str]) -> str:
    return ", ".join(f"“{text}”" for text in texts)


def _notify(event: Event, people: Collection[User], kind: Kind, summary: Promise, details: Promise) -> None:
    group_id = event.group_id if isinstance(event, Blind) else ""  # one packet can find several groups blind
    key = f"{event.name}:{event.cause.trace_id}:{group_id}"
    _notify_of_device(event.cause, key, people, kind, event.produced_at, summary=summary, details=details)


def _notify_of_device(
    cause: Cause, key: str, people: Collection[User], kind: Kind, time: datetime, **texts: Promise | str
) -> None:
    """The texts are lazy, so that each person gets them in their own language."""
    device = Device.objects.get(pk=cause.context.device_id)

    def fields(_language: str) -> dict[str, str]:
        return wording.device_fields(device, time) | {name: str(text) for name, text in texts.items()}

    composing.notify_all(people, kind, fields, key=key, cause=cause)
