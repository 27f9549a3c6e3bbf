"""Sends SMS by the provider in QAPU_SMS_URL, and keeps each person's messages within their daily limit."""

import re
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet, Sum
from django.db.models.functions import Coalesce
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.core import outbound
from apps.core.envelope import Fault
from apps.notifications import segments
from apps.notifications.channels import apprise_urls
from apps.notifications.channels.sms_providers import SENDERS, Account
from apps.notifications.models import Channel, Message

LONGEST_BODY = 600  # characters
MAX_SEGMENTS = 6  # Netgsm refuses more.
NOT_AN_SMS = re.compile(r"^twilio://.*([@/=]w(:|%3A)|[?&]method=c)", re.IGNORECASE)  # WhatsApp, or a voice call


def _provider(url: str) -> str | None:
    """None stands for apprise."""
    scheme = url.partition("://")[0].lower()
    return scheme if scheme in SENDERS and not NOT_AN_SMS.match(url) else None


def check(url: str) -> None:
    if not _provider(url):
        apprise_urls.check(url)
    elif endpoint := Account.parse(url).options.get("endpoint"):
        try:
            outbound.check_url(endpoint)
        except Fault as fault:
            raise ValueError(fault.error.message) from None


def send(number: str, text: str) -> None:
    """Send a text to an E.164 number now, or raise a `Fault`. The text is not kept, so it may hold a code."""
    url, text = settings.QAPU_SMS_URL, segments.simplify(text)
    if provider := _provider(url):
        SENDERS[provider](Account.parse(url), number, text)
    else:
        apprise_urls.send(url, number, text)


def count_segments(text: str) -> int:
    count = segments.count_at_netgsm if _provider(settings.QAPU_SMS_URL) == "netgsm" else segments.count
    return count(segments.simplify(text))


def is_at_limit(user: User) -> bool:
    """Anyone may write a rule, and the operator pays for each segment."""
    return _segments_of_the_day(user.messages.all()) >= settings.QAPU_SMS_A_DAY


def deliver(message: Message) -> Message.Status:
    """The outbox sends one person's messages one at a time, so two of them cannot both take the last segments."""
    others = message.user.messages.exclude(pk=message.pk).exclude(status=Message.Status.WAITING)
    if message.user.may_have_left_number:
        with translation.override(message.user.language):
            text = message.body = _("Qapu has an alarm or a message for you. Open the app to see it.")
    else:
        text = _text_of(message)
    needed = count_segments(text)
    if _segments_of_the_day(others) + needed > settings.QAPU_SMS_A_DAY:
        return Message.Status.OVER_LIMIT
    message.segments = needed
    send(message.user.phone, text)
    return Message.Status.SENT


def _text_of(message: Message) -> str:
    heading = message.heading()
    for longest in range(LONGEST_BODY, 0, -50):
        text = f"{heading}\n{message.body_within(longest)}".strip()
        if count_segments(text) <= MAX_SEGMENTS:
            break
    return text


def _segments_of_the_day(messages: QuerySet[Message]) -> int:
    """A failed message counts, as the provider may have taken it. One that has not been measured counts as one."""
    paid = [Message.Status.WAITING, Message.Status.SENT, Message.Status.FAILED]
    recent = messages.filter(channel=Channel.SMS, status__in=paid, create_time__gt=timezone.now() - timedelta(days=1))
    return recent.aggregate(total=Sum(Coalesce("segments", 1), default=0))["total"]
