"""Hands a message to its channel, and records what came of it."""

from django.db import transaction
from django.utils import timezone

from apps.core import locks, outbox
from apps.core.envelope import Error
from apps.core.payloads import Payload
from apps.notifications.channels import CARRIERS
from apps.notifications.models import Message


class MessageToSend(Payload, name="notification.send.requested.v1", service="notification"):
    message_id: int


def send(job: MessageToSend) -> None:
    if not (message := _close(job.message_id)):
        return
    carrier = CARRIERS[message.channel]
    try:
        if obstacle := carrier.obstacle(message.user):
            message.status = obstacle
        else:
            message.status = carrier.carry(message)
        message.error, message.sent_time = "", timezone.now() if message.status == Message.Status.SENT else None
    except Exception as exception:
        message.status, message.error = Message.Status.FAILED, Error.of(exception, "").message
        raise
    finally:
        message.save()


@transaction.atomic
def _close(message_id: int) -> Message | None:
    """Let no more notices join. None if there is nothing to send."""
    unsent = Message.objects.filter(pk=message_id).exclude(status=Message.Status.SENT)
    locks.hold(locks.Lock.RECIPIENT, unsent.values_list("user_id", flat=True))
    if message := unsent.select_related("user").first():
        if message.open_until and message.open_until > timezone.now():
            raise outbox.Postpone(message.open_until)
        message.open_until = None
        message.save()
    return message
