"""SMS and chat, through apprise. The operator's URL has `{to}` where the person's number or chat id goes."""

from typing import TYPE_CHECKING
from urllib.parse import quote

from django.conf import settings

from apps.core.envelope import Fault
from apps.notifications.models import Message

if TYPE_CHECKING:
    from apprise import Apprise

# In characters. apprise sends a text uncut, and Twilio refuses over 1,600, Telegram over 4,096 with its markup.
LONGEST_SMS = 600
LONGEST_CHAT = 3000


def _service(url: str, to: str) -> "Apprise":
    import apprise  # it loads some hundred plugins, which most processes never need

    return apprise.Apprise(url.replace("{to}", quote(to, safe="")))


def check(url: str) -> None:
    if "{to}" not in url:
        raise ValueError("it needs {to} where the recipient goes")
    if not len(_service(url, "+15555550100")) and not len(_service(url, "100000001")):
        raise ValueError("apprise does not know this URL")


def _deliver(service: "Apprise", message: Message, longest: int) -> Message.Status:
    title = message.title if message.notices.count() > 1 else ""  # a single notice's body says it all
    if not len(service):
        raise Fault("PROVIDER_ERROR", "The provider does not take this address.")
    if not service.notify(message.body_within(longest), title, body_format="text"):
        raise Fault("PROVIDER_ERROR", "The provider did not take the message; the log says why.", retryable=True)
    return Message.Status.SENT


def deliver_sms(message: Message) -> Message.Status:
    return _deliver(_service(settings.QAPU_SMS_URL, message.user.phone), message, LONGEST_SMS)


def deliver_chat(message: Message) -> Message.Status:
    return _deliver(_service(settings.QAPU_CHAT_URL, message.user.chat_id), message, LONGEST_CHAT)
