"""Tells people when a command or a schedule did not do what they expect."""

from datetime import datetime

from django.db import transaction
from django.utils import timezone

from apps.accounts.models import User
from apps.actions import wording
from apps.commands.models import STOP, Reason, Source
from apps.core.envelope import Cause, Envelope
from apps.devices import access
from apps.devices.models import Device
from apps.notifications import composing
from apps.notifications.models import USUAL_CHANNELS, Kind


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
    composing.lock_recipients([user.pk for user in people])
    for user in people:
        fields = wording.command_fields(device, command, reason, time or timezone.now(), user.language)
        for channel in USUAL_CHANNELS:
            composing.tell(user, channel, Kind.COMMAND, fields, key=key, cause=cause)
