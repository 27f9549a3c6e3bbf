import secrets
from argparse import ArgumentParser

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError
from django.db import transaction

from apps.devices import first_packet, serials, tokens
from apps.devices.management.arguments import operator
from apps.devices.models import Device, EnergyMode

REPLY = """\
Device  {device_id}
Token   {token}

The token is not shown again. Send a first packet:

{curl}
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
        token = tokens.issue(device, by=operator())
        curl = first_packet.curl_line(f"{settings.QAPU_INGEST_URL}/", device.pk, token)
        self.stdout.write(REPLY.format(device_id=device.pk, token=token, curl=curl))
