"""Puts notices into messages. When a power cut hits fifty of one person's pumps, they get one message."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone, translation

from apps.accounts.models import User
from apps.core import locks, outbox
from apps.core.envelope import Cause, printable
from apps.notifications import placeholders, sending, subjects
from apps.notifications.channels import BACKENDS, sms
from apps.notifications.models import USUAL_CHANNELS, Channel, Kind, Message, MessageTemplate, Notice

INBOX_OPEN = timedelta(minutes=10)  # an unread inbox message can still grow, so it need not wait
LONGEST_GATHERING = 6  # times QAPU_GATHER_SECONDS
LONGEST_BODY = 100_000


def lock_recipients(user_ids: list[int]) -> None:
    """Whoever adds to a person's messages, or closes one, holds this. Take all that are needed in one call."""
    locks.hold(locks.Lock.RECIPIENT, user_ids)


@transaction.atomic
def notify(
    user: User,
    channel: str,
    kind: Kind,
    fields: Mapping[str, str],
    *,
    key: str,
    cause: Cause,
    alarm_id: int | None = None,
    body: str = "",
) -> Message:
    """Add a notice about the cause's device, unless one with this key exists. `body` replaces the template's body.

    For some kinds, subjects.py reads from the key what the notice is about.
    """
    lock_recipients([user.pk])
    key = f"{key}:{user.pk}:{channel}"
    if existing := Message.objects.filter(notices__key=key).first():
        return existing
    now = timezone.now()
    template = MessageTemplate.objects.get(kind=kind, language=user.language)
    message = _open_message(user, channel, kind, now) or _new_message(user, channel, kind, now, cause)
    notice = Notice.objects.create(
        message=message,
        create_time=now,
        key=key,
        device_id=cause.context.device_id,
        alarm_id=alarm_id,
        title=printable(placeholders.render(template.title, fields), 300),  # one line, fit for a mail header
        body=placeholders.render(body or template.body, fields),
    )
    count = subjects.count(message)
    message.title = notice.title if count == 1 else placeholders.render(template.title_of_many, {"count": count})
    message.body = message.body_within(LONGEST_BODY)
    if channel != Channel.INBOX:
        gather = timedelta(seconds=settings.QAPU_GATHER_SECONDS)
        message.open_until = min(now + gather, message.create_time + LONGEST_GATHERING * gather)
    message.save()
    return message


@transaction.atomic
def notify_all(
    people: Collection[User], kind: Kind, fields: Callable[[str], Mapping[str, str]], *, key: str, cause: Cause
) -> None:
    """Notify people on the usual channels. `fields` is called with each person's language, which is then active."""
    lock_recipients([user.pk for user in people])
    for user in people:
        with translation.override(user.language):
            translated = fields(user.language)
        for channel in USUAL_CHANNELS:
            notify(user, channel, kind, translated, key=key, cause=cause)


def _open_message(user: User, channel: str, kind: Kind, now: datetime) -> Message | None:
    """The person's newest message of this kind, if notices can still join it."""
    newest = Message.objects.filter(user=user, channel=channel, kind=kind).order_by("-id").first()
    if newest and newest.open_until and newest.open_until > now and not newest.read_time:
        return newest
    return None


def _new_message(user: User, channel: str, kind: Kind, now: datetime, cause: Cause) -> Message:
    message = Message(user=user, channel=channel, kind=kind, create_time=now)
    if channel == Channel.INBOX:
        message.status, message.sent_time, message.open_until = Message.Status.SENT, now, now + INBOX_OPEN
    elif user.mutes.filter(channel=channel, kind=kind).exists():
        message.status = Message.Status.MUTED
    elif channel == Channel.SMS and sms.is_at_limit(user):
        message.status = Message.Status.OVER_LIMIT
    else:
        message.status = BACKENDS[channel].obstacle(user) or Message.Status.WAITING
    message.save()
    if message.status == Message.Status.WAITING:
        job = sending.MessageToSend(cause, message_id=message.pk)
        due_time = now + timedelta(seconds=settings.QAPU_GATHER_SECONDS)
        outbox.add(outbox.Job(channel, sending.send, job, f"user {user.pk}", due_time))
    return message
