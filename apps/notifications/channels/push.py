"""Mobile push, through Firebase Cloud Messaging's HTTP v1 API."""

from datetime import timedelta
from functools import cache, partial
from typing import TYPE_CHECKING

import msgspec
from django.conf import settings

from apps.core import outbound
from apps.core.envelope import Fault
from apps.notifications.models import Message

if TYPE_CHECKING:
    from google.oauth2.service_account import Credentials

SCOPE = "https://www.googleapis.com/auth/firebase.messaging"
LONGEST_BODY = 600  # characters; a whole payload may have 4,096 bytes


class Violation(msgspec.Struct):
    field: str = ""


class Detail(msgspec.Struct, rename="camel"):
    error_code: str = ""
    field_violations: list[Violation] = []


class Refusal(msgspec.Struct):
    """The `error` in a reply of FCM. Its code comes last, after a message of any length."""

    message: str = ""
    status: str = ""
    details: list[Detail] = []

    @property
    def code(self) -> str:
        return next((detail.error_code for detail in self.details if detail.error_code), self.status)

    @property
    def is_about_the_token(self) -> bool:
        if self.code != "INVALID_ARGUMENT":
            return self.code in ("UNREGISTERED", "SENDER_ID_MISMATCH")
        fields = [violation.field for detail in self.details for violation in detail.field_violations]
        return "message.token" in fields or "not a valid FCM registration token" in self.message


class ErrorReply(msgspec.Struct):
    error: Refusal


class DeadToken(Exception):
    """No push will ever reach this token."""


@cache
def credentials(path: str) -> "Credentials":
    from google.oauth2 import service_account  # slow to load, and most processes never need it

    return service_account.Credentials.from_service_account_file(path, scopes=[SCOPE])


def payload(message: Message, token: str) -> dict[str, object]:
    notices = list(message.notices.order_by("id")[:2])
    data = {"message_id": message.pk, "kind": message.kind, "count": message.notices.count()}
    if len(notices) == 1:
        data |= {"device_id": notices[0].device_id or "", "alarm_id": notices[0].alarm_id or ""}
    tag = f"qapu-{message.pk}"
    return {
        "message": {
            "token": token,
            "notification": {"title": message.title, "body": message.body_within(LONGEST_BODY)},
            "data": {name: str(value) for name, value in data.items()},
            "android": {"priority": "HIGH", "notification": {"tag": tag, "sound": "default"}},
            "apns": {
                "headers": {"apns-priority": "10", "apns-collapse-id": tag},
                "payload": {"aps": {"sound": "default"}},
            },
        }
    }


def deliver(message: Message) -> Message.Status:
    """Try every phone even if one fails. A retry goes only to the phones that have not had the message."""
    faults = []
    for phone in message.user.push_tokens.exclude(pk__in=message.reached):
        try:
            _post(payload(message, phone.token))
        except DeadToken:
            phone.delete()
        except Fault as fault:
            faults.append(fault)
        else:
            message.reached.append(phone.pk)
            message.save()
    if retryable := [each for each in faults if each.error.retryable]:
        raise retryable[0]
    if faults and not message.reached:
        raise faults[0]
    return Message.Status.SENT if message.reached else Message.Status.NO_ADDRESS


def _post(content: dict[str, object]) -> None:
    from google.auth.transport.requests import Request

    account = credentials(settings.QAPU_FCM_CREDENTIALS)
    if not account.valid:
        account.refresh(partial(Request(), timeout=outbound.TIMEOUT_SECONDS))
    url = f"{settings.QAPU_FCM_URL}/v1/projects/{account.project_id}/messages:send"
    headers = {"Authorization": f"Bearer {account.token}", "Content-Type": "application/json"}
    reply = outbound.call(url, msgspec.json.encode(content), headers)
    if reply.is_success:
        return
    try:
        refusal = msgspec.json.decode(reply.content, type=ErrorReply).error
    except (msgspec.DecodeError, UnicodeError):
        raise reply.as_fault(reply.excerpt) from None
    if refusal.is_about_the_token:
        raise DeadToken
    fault = reply.as_fault(f"{refusal.code}: {refusal.message}")
    if refusal.code == "UNAUTHENTICATED":  # A missing APNs key has a code of its own.
        account.token, fault.error.retryable = None, True
    elif isinstance(fault, outbound.Unavailable) and reply.status == 429:
        fault.wait = max(fault.wait, timedelta(minutes=1))  # as FCM asks
    raise fault
