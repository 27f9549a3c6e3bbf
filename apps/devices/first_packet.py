"""The shell command with which an installer tries a device's new token."""

import json

from django.utils import timezone


def curl_line(url: str, device_id: str, token: str) -> str:
    # No energy: a trial packet must not end up on a real device's bill.
    packet = {
        "Info": {"ID": device_id, "Command": "Timed", "TimeStamp": f"{timezone.now():%Y-%m-%dT%H:%M:%SZ}"},
        "Payload": {"VRMS": [231.2, 229.4, 233.0], "FQ": 49.98},
    }
    body = json.dumps(packet, separators=(",", ":"))
    return f"curl {url} -H 'Authorization: Bearer {token}' -H 'Content-Type: application/json' -d '{body}'"
