"""Tells people when a command, a schedule or a connection did not do what they expect."""

from datetime import datetime
from functools import partial

from django.db import transaction
from django.utils import timezone

from apps.accounts.models import User
from apps.actions import wording
from apps.commands.models import STOP, Reason, Source
from apps.core.envelope import Cause, Envelope
from apps.devices import access
from apps.devices.models import Device
from apps.notifications import composing
from apps.notifications.models import Kind


def on_command_failed(envelope: Envelope) -> None:
    data = envelope.data
    _report(
        envelope, f"failed:{data['command_id']}", with_owner=data["command"] == STOP or data["source"] == Source.RULE
    )


def on_command_overdue(envelope: Envelope) -> None:
    _report(envelope, f"overdue:{envelope.data['command_id']}:{envelope.data['reason']}", with_owner=True)


def on_job_failed(envelope: Envelope) -> None:
    data = envelope.data
    _report(
        envelope, f"job:{data['run_id']}", data["reason"] == Reason.FORBIDDEN, datetime.fromisoformat(data["due_time"])
    )


def _report(envelope: Envelope, key: str, with_owner: bool, time: datetime | None = None) -> None:
    cause, data = Cause(envelope.context, envelope.meta.trace_id), envelope.data
    tell(
        cause,
        key,
        data["command"],
        Reason(data["reason"]),
        data["author_id"],
        with_owner,
        time or envelope.meta.produced_at,
    )


@transaction.atomic
def tell(
    cause: Cause, key: str, command: str, reason: Reason, author_id: int, with_owner: bool, time: datetime | None = None
) -> None:
    device = Device.objects.get(pk=cause.context.device_id)
    people = {user for user in User.objects.filter(pk=author_id, is_active=True) if access.may_see(user, device.pk)}
    if with_owner:
        people.update(access.people_of(device.pk, access.OWNER))
    fields = partial(wording.command_fields, device, command, reason, time or timezone.now())
    composing.tell_all(people, Kind.COMMAND, fields, key=key, cause=cause)


def on_connectivity_changed(envelope: Envelope) -> None:
    device, time = Device.objects.get(pk=envelope.context.device_id), envelope.meta.produced_at
    composing.tell_all(
        access.people_of(device.pk, access.OWNER),
        Kind.OFFLINE if envelope.data["new"] == "offline" else Kind.ONLINE,
        lambda language: {"device": str(device), "time": wording.local_time(time, device, language)},
        key=f"connectivity:{envelope.meta.trace_id}",
        cause=Cause(envelope.context, envelope.meta.trace_id),
    )
