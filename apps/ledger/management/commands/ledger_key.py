from argparse import ArgumentParser

from django.core.management import BaseCommand, CommandError

from apps.devices.management.arguments import operator
from apps.ledger import heads, keys


class Command(BaseCommand):
    help = "Print the ledger's public keys, oldest first. Whoever checks evidence needs them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--rotate", action="store_true", help="first make a new key, and sign every head with it")

    def handle(self, *args: object, rotate: bool, **options: object) -> None:
        if rotate and (untrusted := heads.rotate(by=operator())):
            self.stderr.write(f"Heads that no trusted key had signed, and that stay as they are: {untrusted}.")
        ring = heads.keyring()
        if not ring.trusted:
            raise CommandError("This home has no ledger key. Restore secrets/ledger, or make one with --rotate.")
        for name, key in ring.trusted.items():
            title = f"Key {name}, which signs now" if name == ring.signer_id else f"Key {name}"
            self.stdout.write(f"{title}\n{keys.public_text(key)}")
