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
DEAD_TOKEN = ("UNREGISTERED", "not a valid FCM registration token")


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
        except Fault as fault:
            if any(sign in fault.error.message for sign in DEAD_TOKEN):
                phone.delete()
            else:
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
    try:
        outbound.post(url, msgspec.json.encode(content), headers)
    except Fault as fault:
        reply = fault.error.message
        if "UNAUTHENTICATED" in reply and "THIRD_PARTY_AUTH_ERROR" not in reply:  # which is about the APNs key
            account.token, fault.error.retryable = None, True
        elif isinstance(fault, outbound.Unavailable) and "QUOTA_EXCEEDED" in reply:
            fault.wait = max(fault.wait, timedelta(minutes=1))  # as FCM asks
        raise
