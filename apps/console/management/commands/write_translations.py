from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from django.core.management import BaseCommand, call_command

from apps.console import translations


class Command(BaseCommand):
    help = "Add new texts to the Turkish catalogue, drop unused ones, and compile it. It needs GNU gettext."

    def handle(self, *args: object, **options: object) -> None:
        with TemporaryDirectory() as folder, chdir(folder):
            translations.copy_sources(Path(folder))
            call_command("makemessages", locale=["tr"], no_location=True, no_obsolete=True)
            call_command("compilemessages", locale=["tr"])
