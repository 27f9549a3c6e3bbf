"""Notifies people when a command did not do what they expect."""

from datetime import datetime
from functools import partial

from django.db import transaction

from apps.accounts.models import User
from apps.actions import wording
from apps.commands.models import Reason
from apps.core.envelope import Cause
from apps.devices import access
from apps.devices.models import Device
from apps.notifications import composing
from apps.notifications.models import Kind


@transaction.atomic
def notify(
    cause: Cause, key: str, command: str, reason: Reason, author_id: int, time: datetime, *, with_owner: bool
) -> None:
    device = Device.objects.get(pk=cause.context.device_id)
    people = {user for user in User.objects.filter(pk=author_id, is_active=True) if access.may_see(user, device.pk)}
    if with_owner:
        people.update(access.people_of(device.pk, access.OWNER))
    fields = partial(wording.command_fields, device, command, reason, time)
    composing.notify_all(people, Kind.COMMAND, fields, key=key, cause=cause)
