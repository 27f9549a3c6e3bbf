import json
import secrets
from argparse import ArgumentParser

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError
from django.db import transaction
from django.utils import timezone

from apps.devices import serials, tokens
from apps.devices.management.arguments import operator
from apps.devices.models import Device, EnergyMode

REPLY = """\
Device  {device_id}
Token   {token}

The token is not shown again. Send a first packet:

curl {url}/ -H 'Authorization: Bearer {token}' -H 'Content-Type: application/json' -d '{packet}'
"""


class Command(BaseCommand):
    help = "Register a device, and print its token and a curl line that sends a first packet."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("device_id", nargs="?", help="16 hex digits; left out, one is made up to try Qapu with")
        parser.add_argument("--name")
        parser.add_argument("--time-zone", help=f"an IANA name (default {settings.QAPU_TIME_ZONE})")
        parser.add_argument("--ct-ratio", type=float, help="40 for a 200/5 current transformer")
        parser.add_argument("--energy-mode", choices=EnergyMode.values)

    @transaction.atomic
    def handle(self, *args: str, device_id: str | None, **options: object) -> None:
        fields = {name: options[name] for name in ("name", "time_zone", "ct_ratio", "energy_mode")}
        device = Device(
            device_id=(device_id or serials.from_number(secrets.randbits(48))).strip().upper(),
            **{name: value for name, value in fields.items() if value is not None},
        )
        try:
            device.full_clean()
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from None
        device.save()
        # No energy: a trial packet must not end up on a real device's bill.
        packet = {
            "Info": {"ID": device.pk, "Command": "Timed", "TimeStamp": f"{timezone.now():%Y-%m-%dT%H:%M:%SZ}"},
            "Payload": {"VRMS": [231.2, 229.4, 233.0], "FQ": 49.98},
        }
        self.stdout.write(
            REPLY.format(
                device_id=device.pk,
                token=tokens.issue(device, by=operator()),
                url=settings.QAPU_INGEST_URL,
                packet=json.dumps(packet, separators=(",", ":")),
            )
        )
