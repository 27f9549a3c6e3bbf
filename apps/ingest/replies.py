"""What the device endpoint answers. A device reads once, at most 512 bytes, so every reply is short and has a length.

The fleet's own firmware, whose user agent is PostOffice, copies a reply's body into 50 bytes and each string into 10,
without a check. It gets only `{"Event":<status>}`, and the cause of a refusal goes into a header.
"""

import re
from collections.abc import Mapping

import msgspec
from django.http import HttpResponse

from apps.core import redis_link
from apps.core.envelope import Error

STATUSES = {
    "PARSE_ERROR": 400,
    "SCHEMA_VALIDATION_ERROR": 400,
    "AUTHENTICATION_ERROR": 401,
    "NOT_FOUND": 404,
    "METHOD_NOT_ALLOWED": 405,
    "PAYLOAD_SIZE_ERROR": 413,
    "RATE_LIMIT_ERROR": 429,
    "RAW_STORAGE_ERROR": 503,
}
MAX_MESSAGE_LENGTH = 160


def reply(content: Mapping[str, object], status: int = 200) -> HttpResponse:
    body = msgspec.json.encode(content)
    return HttpResponse(body, "application/json", status, headers={"Content-Length": str(len(body))})


def describe_refusal(error: Error) -> dict[str, object]:
    """Word a refusal, and count it for the metrics."""
    redis_link.tally("refusals", error.code)
    return {"Event": STATUSES[error.code], "Error": error.code, "Message": error.message[:MAX_MESSAGE_LENGTH]}


def refuse(error: Error) -> HttpResponse:
    response = reply(describe_refusal(error), STATUSES[error.code])
    if error.retryable:
        response["Retry-After"] = "60" if response.status_code == 429 else "5"
    return response


def needs_short_reply(user_agent: str) -> bool:
    return user_agent.lower().startswith("postoffice")


def shorten(response: HttpResponse) -> HttpResponse:
    short = reply({"Event": response.status_code}, response.status_code)
    for name, value in response.items():
        short.setdefault(name, value)
    content = msgspec.json.decode(response.content)
    if "Error" in content:
        # A header holds only printable ASCII, and the firmware would take a brace for the start of the body.
        short["Qapu-Cause"] = re.sub(r"[^ -~]|[{}]", "?", f"{content['Error']}: {content['Message']}").strip()
    return short
