"""Notifies people of what has happened to a pump, a command, a schedule or a rule, where no alarm does."""

from collections.abc import Collection
from datetime import datetime

from apps.accounts.models import SYSTEM_ID, User
from apps.actions import reports, wording
from apps.actions import vocabulary as words
from apps.automation import events as automation
from apps.commands import events as commands
from apps.commands.models import START, STOP, Reason, Source
from apps.core.publishing import Event, subscribe
from apps.devices import access
from apps.devices.events import OwnerDeleted, ProtectionsPassed
from apps.devices.models import Device
from apps.heartbeat.events import ConnectivityChanged
from apps.notifications import composing
from apps.notifications.models import Kind
from apps.rules.events import Blind
from apps.telemetry import latest
from apps.telemetry.models import SensorFault


@subscribe(commands.Failed, queue="report")
def on_command_failed(event: commands.Failed) -> None:
    if event.source == Source.SYSTEM:  # Qapu's own stop repeats one that the owner already knows of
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


@subscribe(ConnectivityChanged, queue="report", only_if=lambda event: event.notify)
def on_connectivity_changed(event: ConnectivityChanged) -> None:
    device = Device.objects.get(pk=event.device_id)
    composing.notify_all(
        access.people_of(device.pk, access.OWNER),
        Kind.OFFLINE if event.new == "offline" else Kind.ONLINE,
        lambda language: {"device": str(device), "time": wording.local_time(event.produced_at, device, language)},
        key=f"connectivity:{event.cause.trace_id}",
        cause=event.cause,
    )


@subscribe(commands.RunEnded, queue="report")
def on_run_ended(event: commands.RunEnded) -> None:
    starters = User.objects.filter(pk=event.started_by or SYSTEM_ID, is_active=True, is_program=False)
    people = {*_owners(event), *(user for user in starters if access.may_see(user, event.device_id))}
    sentences = [words.ENDINGS[event.ending]]
    if event.ending == "power_cut":
        sentences.append(words.WILL_RESUME if event.will_resume else words.WILL_NOT_RESUME)
    _notify(event, people, Kind.PUMP, words.RUN_ENDED, sentences)


@subscribe(commands.Protected, queue="report")
def on_protected(event: commands.Protected) -> None:
    sentences = [words.STILL_TRUE, wording.outcome(event.device_id, is_stopping=True)]
    _notify(event, _owners(event), Kind.PUMP, words.BEING_STOPPED, sentences, names=[event.group_name])


@subscribe(Blind, queue="report")
def on_blind(event: Blind) -> None:
    """A group for a whole project or fleet also meets devices that never had such a sensor. Those get no notice."""
    device_id = event.device_id
    is_named = Device.objects.filter(pk=device_id, station__rule_groups=event.group_id).exists()
    has_failed = SensorFault.objects.filter(device=device_id, variable__in=event.variables).exists()
    if is_named or has_failed or latest.load([device_id], event.variables)[device_id]:
        _notify(event, _owners(event), Kind.RULE, words.BLIND, [words.NO_VALUE], [event.group_name], event.variables)


@subscribe(ProtectionsPassed, queue="report")
def on_passed(event: ProtectionsPassed) -> None:
    _notify(event, _owners(event), Kind.RULE, words.NOW_YOURS, [words.PASSED], event.names)


@subscribe(OwnerDeleted, queue="report")
def on_owner_deleted(event: OwnerDeleted) -> None:
    operators = list(User.objects.filter(pk__in=event.operators, is_active=True))
    _notify(event, operators, Kind.PUMP, words.BEING_STOPPED, [words.OWNER_DELETED])


def _notify_of_command(
    event: commands.CommandEvent | automation.Failed, key: str, time: datetime, *, with_owner: bool
) -> None:
    reason = Reason(event.reason)
    reports.notify(event.cause, key, event.command, reason, event.author_id, time, with_owner=with_owner)


def _owners(event: Event) -> list[User]:
    """There are none if the device has changed hands since the event."""
    device = Device.objects.get(pk=event.device_id)
    if device.owned_since and device.owned_since > event.produced_at:
        return []
    return access.people_of(device.pk, access.OWNER)


def _notify(
    event: Event,
    people: Collection[User],
    kind: Kind,
    summary: words.Words,
    sentences: list[words.Words],
    names: Collection[str] = (),
    variables: Collection[str] = (),
) -> None:
    device = Device.objects.get(pk=event.device_id)
    quoted = ", ".join(f"“{name}”" for name in names)

    def fields(language: str) -> dict[str, str]:
        details = " ".join(wording.say(sentence, language) for sentence in sentences)
        return {
            "device": str(device),
            "time": wording.local_time(event.produced_at, device, language),
            "summary": wording.say(summary, language),
            "details": details.format(names=quoted, variables=", ".join(variables)).strip(),
        }

    group_id = event.group_id if isinstance(event, Blind) else ""  # one packet can find several groups blind
    composing.notify_all(people, kind, fields, key=f"{event.name}:{event.cause.trace_id}:{group_id}", cause=event.cause)
