"""The SMS providers that Qapu calls itself. A text counts as sent only if the reply says that it was accepted."""

import re
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import parse_qsl, quote, unquote, urlencode

import msgspec
from django.utils.translation import gettext_noop

from apps.core import outbound
from apps.core.envelope import Fault
from apps.notifications import segments

T = TypeVar("T")

URL = re.compile(r"\w+://(?:(?P<user>[^:/@]*)(?::(?P<password>[^/]*))?@)?(?P<sender>[^/?]*)[^?]*\??(?P<query>.*)")
FORM = "application/x-www-form-urlencoded"
VONAGE_PASSING = {"1", "5", "9", "10"}  # throttled, an internal error, no credit, too many connections
NETGSM_PASSING = {"80", "85", "100", "101"}  # two limits of rate, and two system errors
NETGSM_REASONS = {
    "20": gettext_noop("The text is too long, or has a letter that cannot be sent."),
    "30": gettext_noop("The user or password is wrong, or the account allows no API calls from this address."),
    "40": gettext_noop("The account has no such sender name."),
    "70": "A parameter, such as the number, is wrong.",
}


@dataclass(frozen=True)
class Account:
    user: str
    password: str
    sender: str
    options: dict[str, str]

    @classmethod
    def parse(cls, url: str) -> "Account":
        """Read `scheme://user:password@sender`. As in apprise, the query can give these three instead."""
        match = URL.fullmatch(url)
        parts = match.groupdict("") if match else {}
        options = dict(parse_qsl(parts.get("query", "").replace("+", "%2B")))
        user = options.get("key") or options.get("sid") or unquote(parts.get("user", ""))
        password = options.get("secret") or options.get("token") or unquote(parts.get("password", ""))
        sender = options.get("from") or options.get("source") or unquote(parts.get("sender", ""))
        if not (user and password and sender):
            raise ValueError("it needs USER:PASSWORD@SENDER after the scheme")
        if re.fullmatch(r"[\d +()-]+", sender):
            sender = re.sub(r"\D", "", sender)
        return cls(user, password, sender, options)

    def post(self, origin: str, path: str, body: bytes, content_type: str) -> outbound.Reply:
        login = f"{self.options.get('apikey', self.user)}:{self.password}"
        headers = {"Authorization": f"Basic {b64encode(login.encode()).decode()}", "Content-Type": content_type}
        return outbound.call(self.options.get("endpoint", origin).rstrip("/") + path, body, headers)


class NetgsmAnswer(msgspec.Struct):
    code: str | int
    description: str | None = None


def send_by_netgsm(account: Account, number: str, text: str) -> None:
    recipient = number.removeprefix("+90") if number.startswith("+90") else number.replace("+", "00")
    # The filter 0 marks the text as information, which needs no consent to marketing in the İYS register.
    content = {"msgheader": account.sender, "messages": [{"msg": text, "no": recipient}], "iysfilter": "0"}
    if segments.has_turkish(text):
        content["encoding"] = "TR"
    body = msgspec.json.encode(content)
    reply = account.post("https://api.netgsm.com.tr", "/sms/rest/v2/send", body, "application/json")
    answer = _read(reply, NetgsmAnswer)
    code = str(answer.code).zfill(2)
    if code != "00":
        reason = NETGSM_REASONS.get(code, answer.description)
        raise _refusal("Netgsm", code, reason, retryable=code in NETGSM_PASSING)


class VonagePart(msgspec.Struct, rename="kebab"):
    status: str
    error_text: str = ""


class VonageAnswer(msgspec.Struct):
    messages: list[VonagePart]


def send_by_vonage(account: Account, number: str, text: str) -> None:
    """Vonage answers 200 even when it refuses, with a status for each segment."""
    alphabet = "text" if segments.is_gsm(text) else "unicode"
    form = {"from": account.sender, "to": number.removeprefix("+"), "text": text, "type": alphabet}
    if "ttl" in account.options:
        form["ttl"] = account.options["ttl"]
    reply = account.post("https://rest.nexmo.com", "/sms/json", urlencode(form).encode(), FORM)
    parts = _read(reply, VonageAnswer).messages
    if not parts:
        raise _unreadable(reply)
    for part in parts:
        if part.status != "0":
            raise _refusal("Vonage", part.status, part.error_text, retryable=part.status in VONAGE_PASSING)


class TwilioAnswer(msgspec.Struct):
    """A message has the first three fields, and an error the first and the last two."""

    status: str | int
    error_code: int | None = None
    error_message: str | None = None
    code: int | None = None
    message: str | None = None


def send_by_twilio(account: Account, number: str, text: str) -> None:
    is_phone_number = account.sender.isdigit() and len(account.sender) > 6  # and not a short code or a name
    form = {"From": f"+{account.sender}" if is_phone_number else account.sender, "To": number, "Body": text}
    path = f"/2010-04-01/Accounts/{quote(account.user, safe='')}/Messages.json"
    reply = account.post("https://api.twilio.com", path, urlencode(form).encode(), FORM)
    answer = _read(reply, TwilioAnswer)
    if not reply.is_success or answer.status in ("failed", "undelivered"):
        raise _refusal("Twilio", str(answer.code or answer.error_code), answer.message or answer.error_message)


SENDERS: dict[str, Callable[[Account, str, str], None]] = {
    "netgsm": send_by_netgsm,
    "nexmo": send_by_vonage,
    "twilio": send_by_twilio,
    "vonage": send_by_vonage,
}


def _read(reply: outbound.Reply, answer_type: type[T]) -> T:
    if reply.status == 429 or reply.status >= 500:
        raise reply.as_fault("")
    try:
        return msgspec.json.decode(reply.content, type=answer_type)
    except (msgspec.DecodeError, UnicodeError):
        raise _unreadable(reply) from None


def _unreadable(reply: outbound.Reply) -> Fault:
    """The reply itself is left out, since an unknown server might repeat the text or the password in it."""
    if not reply.is_success:
        return reply.as_fault("")
    return Fault("PROVIDER_ERROR", f"{reply.host} did not say whether it took the message.", retryable=True)


def _refusal(provider: str, code: str, reason: str | None, *, retryable: bool = False) -> Fault:
    """An error is logged and kept, so a phone number or a login code that it quotes is hidden."""
    reason = re.sub(r"\d{6,}", "***", reason or "")
    return Fault("PROVIDER_ERROR", f"{provider} refused the message with code {code}. {reason}".strip(), retryable)
