"""Arguments that several commands take."""

import os
import pwd

from django.core.management import CommandError

from apps.core.envelope import printable
from apps.devices.models import Device


def find_device(text: str) -> Device:
    device_id = printable(text, 64).strip().upper()
    if device := Device.objects.filter(pk=device_id).first():
        return device
    raise CommandError(f"There is no device {device_id}.")


def operator() -> str:
    """Who runs the command, for the audit trail."""
    try:
        return f"shell:{pwd.getpwuid(os.getuid()).pw_name}"
    except KeyError:
        return f"shell:{os.getuid()}"
