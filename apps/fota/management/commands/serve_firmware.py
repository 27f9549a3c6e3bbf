from argparse import ArgumentParser

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from apps.fota import ftp


class Command(BaseCommand):
    help = "Serve released firmware images by FTP, until stopped. `qapu up` runs this."
    requires_system_checks: list[str] = []  # they would load the whole API

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("host")
        parser.add_argument("port", type=int)

    def handle(self, *args: object, host: str, port: int, **options: object) -> None:
        if settings.QAPU_FTP_USER == "anonymous":
            raise CommandError("QAPU_FTP_USER cannot be anonymous.")
        ftp.server(host, port).serve_forever()
