"""Mobile push, through Firebase Cloud Messaging's HTTP v1 API."""

from functools import cache, partial
from typing import Any

import httpx
from django.conf import settings

from apps.core import outbound
from apps.core.envelope import Fault
from apps.notifications.models import Message

SCOPE = "https://www.googleapis.com/auth/firebase.messaging"
LONGEST_BODY = 600  # characters; a whole payload may have 4,096 bytes


@cache
def credentials(path: str) -> Any:
    from google.oauth2 import service_account  # slow to load, and most processes never need it

    return service_account.Credentials.from_service_account_file(path, scopes=[SCOPE])


def payload(message: Message, token: str) -> dict[str, Any]:
    notices = list(message.notices.order_by("id")[:2])
    data = {"message_id": message.pk, "kind": message.kind, "count": message.notices.count()}
    if len(notices) == 1:
        data |= {"device_id": notices[0].device_id or "", "alarm_id": notices[0].alarm_id or ""}
    return {
        "message": {
            "token": token,
            "notification": {"title": message.title, "body": message.body[:LONGEST_BODY]},
            "data": {name: str(value) for name, value in data.items()},
            "android": {"priority": "HIGH", "notification": {"tag": f"qapu-{message.pk}"}},
            "apns": {"headers": {"apns-priority": "10", "apns-collapse-id": f"qapu-{message.pk}"}},
        }
    }


def carry(message: Message) -> Message.Status:
    """Each phone is tried whatever becomes of the others, and a retry goes only to those that lack it."""
    from google.auth.transport.requests import Request

    account = credentials(settings.QAPU_FCM_CREDENTIALS)
    if not account.valid:
        account.refresh(partial(Request(), timeout=outbound.TIMEOUT_SECONDS))
    url, faults = f"{settings.QAPU_FCM_URL}/v1/projects/{account.project_id}/messages:send", []
    headers = {"Authorization": f"Bearer {account.token}"}
    with httpx.Client(headers=headers, verify=outbound.tls(), timeout=outbound.TIMEOUT_SECONDS) as client:
        for phone in message.user.push_tokens.exclude(pk__in=message.reached):
            response = client.post(url, json=payload(message, phone.token))
            if response.is_success:
                message.reached.append(phone.pk)
                message.save()
            elif "UNREGISTERED" in response.text:  # the app is gone from that phone
                phone.delete()
            else:
                may_pass = response.status_code in (401, 429) or response.is_server_error
                faults.append(Fault("PUSH_REFUSED", f"{response.status_code} {response.text}", retryable=may_pass))
    if fault := next((fault for fault in faults if fault.error.retryable), None):
        raise fault
    if faults and not message.reached:
        raise faults[0]
    return Message.Status.SENT if message.reached else Message.Status.NO_ADDRESS
