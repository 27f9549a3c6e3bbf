"""Pushes a pump's starts and stops to the people who chose that."""

from datetime import datetime

from django.db import transaction
from django.utils import translation

from apps.accounts.models import User
from apps.actions import wording
from apps.commands.events import Switched
from apps.core import outbox
from apps.devices import access
from apps.devices.models import Device
from apps.notifications import composing
from apps.notifications.models import Channel, Kind, Message, PumpSubscription


def queue_pushes(events: list[Switched]) -> None:
    """A power cut switches a whole fleet at once, so only a pump that someone has subscribed to gets a job."""
    subscriptions = PumpSubscription.objects.filter(station__device__in={event.device_id for event in events})
    wanted = set(subscriptions.values_list("station__device", flat=True))
    outbox.add(*(outbox.Job("report", push, event) for event in events if event.device_id in wanted))


@transaction.atomic
def push(event: Switched) -> None:
    device = Device.objects.get(pk=event.device_id)
    subscriptions = PumpSubscription.objects.filter(station__device=device)
    chosen = subscriptions.filter(on_start=True) if event.is_running else subscriptions.filter(on_stop=True)
    subscribers = User.objects.filter(pk__in=chosen.values("user"))
    people = [user for user in subscribers if access.may(user, device.pk, access.WITH_MEMBERS)]
    composing.lock_recipients([user.pk for user in people])
    kind = Kind.STARTED if event.is_running else Kind.STOPPED
    for user in people:
        if event.is_running or not _was_told_why(user, device, event.produced_at):
            with translation.override(user.language):
                fields = wording.device_fields(device, event.time)
            composing.notify(user, Channel.PUSH, kind, fields, key=f"{kind}:{event.cause.trace_id}", cause=event.cause)


def _was_told_why(user: User, device: Device, since: datetime) -> bool:
    """An unexpected stop has a push of its own, which gives the cause. Its job comes before this one."""
    pushes = user.messages.filter(channel=Channel.PUSH, kind=Kind.PUMP).exclude(status=Message.Status.MUTED)
    return pushes.filter(notices__device=device, notices__create_time__gte=since).exists()
