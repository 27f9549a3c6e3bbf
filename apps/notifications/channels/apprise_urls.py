"""Chat, and SMS by a provider that Qapu does not call itself. The operator's URL has `{to}` for the address."""

from typing import TYPE_CHECKING
from urllib.parse import quote

from django.conf import settings
from django.utils.translation import gettext_noop

from apps.core.envelope import Fault
from apps.notifications.models import Message

if TYPE_CHECKING:
    from apprise import Apprise

LONGEST_CHAT = 3000  # characters; apprise sends a text uncut, and Telegram refuses over 4,096 with its markup


def _service(url: str, to: str) -> "Apprise":
    import apprise  # it loads some hundred plugins, which most processes never need

    return apprise.Apprise(url.replace("{to}", quote(to, safe="")))


def check(url: str) -> None:
    if "{to}" not in url:
        raise ValueError("it needs {to} where the recipient goes")
    if not len(_service(url, "+15555550100")) and not len(_service(url, "100000001")):
        raise ValueError("apprise does not know this URL")


def send(url: str, to: str, text: str, title: str = "") -> None:
    service = _service(url, to)
    if not len(service):
        raise Fault("PROVIDER_ERROR", gettext_noop("The provider does not take this address."))
    if not service.notify(text, title, body_format="text"):
        raise Fault(
            "PROVIDER_ERROR", gettext_noop("The provider did not take the message; the log says why."), retryable=True
        )


def deliver_chat(message: Message) -> Message.Status:
    send(settings.QAPU_CHAT_URL, message.user.chat_id, message.body_within(LONGEST_CHAT), message.heading())
    return Message.Status.SENT
