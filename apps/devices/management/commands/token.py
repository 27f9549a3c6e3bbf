from argparse import ArgumentParser
from datetime import timedelta

from django.core.management import BaseCommand, CommandError

from apps.devices import tokens
from apps.devices.management.arguments import find_device, operator


class Command(BaseCommand):
    help = "Issue, rotate or revoke a device's token."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["issue", "rotate", "revoke"])
        parser.add_argument("device_id")
        parser.add_argument("--overlap-hours", type=float, default=0, help="how long the old token outlives a rotation")

    def handle(self, *args: str, action: str, device_id: str, overlap_hours: float, **options: object) -> None:
        device = find_device(device_id)
        has_token = tokens.valid().filter(device=device).exists()
        if action == "issue" and has_token:
            raise CommandError(f"{device.pk} has a token; `rotate` replaces it.")
        if action != "issue" and not has_token:
            raise CommandError(f"{device.pk} has no token; `issue` makes one.")
        if not 0 <= overlap_hours <= 720:
            raise CommandError("--overlap-hours must be from 0 to 720.")
        if action == "revoke":
            tokens.revoke(device, by=operator())
            self.stdout.write(f"{device.pk} has no token now.")
        else:
            self.stdout.write(tokens.issue(device, by=operator(), overlap=timedelta(hours=overlap_hours)))
