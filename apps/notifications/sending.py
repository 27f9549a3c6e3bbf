"""The outbox's jobs that send a message on its channel, or a password reset code by e-mail."""

from django.contrib.auth.tokens import default_token_generator
from django.db import transaction
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from apps.accounts import app_links
from apps.accounts.models import User
from apps.core import locks, outbox
from apps.core.envelope import Error
from apps.core.payloads import Payload
from apps.notifications.channels import BACKENDS, email
from apps.notifications.models import Message


class MessageToSend(Payload, name="notification.send.requested.v1", service="notification"):
    message_id: int


class ResetMail(Payload, name="account.reset.requested.v1", service="notification"):
    user: int


def send_password_reset(mail: ResetMail) -> None:
    """The code is made as the mail is sent, so that it is stored nowhere."""
    if user := User.objects.filter(pk=mail.user, is_active=True).exclude(email="").first():
        code = f"{user.pk}-{default_token_generator.make_token(user)}"
        with translation.override(user.language):
            body = _("Enter this code in the app within an hour to set a new password for {name}:\n\n{code}")
            body = app_links.add_to_mail(body.format(name=user.username, code=code), "reset", code)
            email.send(user.email, _("Your Qapu password"), body)


def send(job: MessageToSend) -> None:
    if not (message := _close(job.message_id)):
        return
    backend = BACKENDS[message.channel]
    try:
        message.status = backend.obstacle(message.user) or backend.deliver(message)
        message.error = ""
        message.sent_time = timezone.now() if message.status == Message.Status.SENT else None
    except Exception as exception:
        message.status, message.error = Message.Status.FAILED, Error.of(exception, "").message
        raise
    finally:
        message.save()


@transaction.atomic
def _close(message_id: int) -> Message | None:
    """Close the message to further notices. Returns None if there is nothing to send."""
    unsent = Message.objects.filter(pk=message_id).exclude(status=Message.Status.SENT)
    locks.hold(locks.Lock.RECIPIENT, unsent.values_list("user_id", flat=True))
    if message := unsent.select_related("user").first():
        if message.open_until and message.open_until > timezone.now():
            raise outbox.Postpone(message.open_until)
        message.open_until = None
        message.save()
    return message
