"""Arguments that several commands take."""

import os
import pwd
from argparse import ArgumentTypeError
from datetime import date
from pathlib import Path

from django.core.management import CommandError

from apps.core.envelope import printable
from apps.devices.models import Device


def find_device(text: str) -> Device:
    device_id = printable(text, 64).strip().upper()
    if device := Device.objects.filter(pk=device_id).first():
        return device
    raise CommandError(f"There is no device {device_id}.")


def day(text: str) -> date:
    try:
        if 2000 <= (parsed := date.fromisoformat(text)).year <= 2200:
            return parsed
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a date such as 2026-07-14")


def operator() -> str:
    """Who runs the command, for the audit trail."""
    try:
        return f"shell:{pwd.getpwuid(os.getuid()).pw_name}"
    except KeyError:
        return f"shell:{os.getuid()}"


def content_of(file: Path, most_bytes: int) -> bytes:
    try:
        with file.open("rb") as opened:
            content = opened.read(most_bytes + 1)
    except OSError as error:
        raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
    if len(content) > most_bytes:
        raise CommandError(f"{file} is over {most_bytes} bytes; split it.")
    return content
