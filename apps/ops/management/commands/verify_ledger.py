import json
from argparse import ArgumentParser
from pathlib import Path

import msgspec
from django.core.management import BaseCommand, CommandError

from apps.devices.management.arguments import find_device
from apps.devices.models import Device
from apps.ledger import verifying
from apps.pipeline import backlog


class Command(BaseCommand):
    help = "Check each device's chain against its signed head, and its stored values against the chain."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("devices", nargs="*", metavar="device_id", help="default: all")
        parser.add_argument(
            "--heads", type=Path, metavar="FILE", help="also check the heads in this file, and save today's there"
        )

    def handle(self, *, devices: list[str], heads: Path | None, **options: object) -> None:
        try:
            content = heads.read_bytes() if heads and heads.exists() else b"{}"
            seen = msgspec.json.decode(content, type=dict[str, tuple[int, str]])
        except (OSError, ValueError) as error:
            raise CommandError(f"{heads} is not a file of heads: {error}") from None
        chosen = [find_device(text).pk for text in devices]
        if not chosen:
            chosen = sorted({*Device.objects.values_list("pk", flat=True), *seen})
        entries = broken = 0
        for device_id in chosen:
            verdict = verifying.verify(device_id, backlog.unfinished_streams, seen.get(device_id))
            entries += verdict.entries
            if verdict.valid:
                seen[device_id] = verdict.entries, verdict.hash
            else:
                broken += 1
                self.stdout.write(f"{device_id}  {verdict.problem}")
        if heads:
            try:
                heads.write_text(json.dumps(seen))
            except OSError as error:
                raise CommandError(f"Cannot write {heads}: {error.strerror or error}.") from None
        if broken:
            raise CommandError(f"Chains that are not valid: {broken} of {len(chosen)}.")
        self.stdout.write(f"Valid. Chains: {len(chosen)}. Entries: {entries}.")
