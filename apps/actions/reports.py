"""Notifies people when a command did not do what they expect."""

from datetime import datetime

from apps.accounts.models import User
from apps.actions import vocabulary, wording
from apps.commands.models import Reason
from apps.core.envelope import Cause
from apps.devices import access
from apps.devices.models import Device
from apps.notifications import composing
from apps.notifications.models import Kind


def notify(
    cause: Cause, key: str, command: str, reason: Reason, author_id: int, time: datetime, *, with_owner: bool
) -> None:
    device = Device.objects.get(pk=cause.context.device_id)
    people = {user for user in User.objects.filter(pk=author_id, is_active=True) if access.may_see(user, device.pk)}
    if with_owner:
        people.update(access.people_of(device.pk, access.OWNER))

    def fields(_language: str) -> dict[str, str]:
        name = str(vocabulary.COMMANDS.get(command, command))
        return wording.device_fields(device, time) | {"command": name, "reason": str(reason.label)}

    composing.notify_all(people, Kind.COMMAND, fields, key=key, cause=cause)
