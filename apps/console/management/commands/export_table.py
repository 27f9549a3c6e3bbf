from argparse import ArgumentParser
from pathlib import Path

from django.core.management import BaseCommand, CommandError

from apps.console.tables import TABLES


class Command(BaseCommand):
    help = "Export devices, SIMs or calibration profiles, in the form that import_table takes."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("table", choices=TABLES)
        parser.add_argument("file", type=Path, help="ending in .csv or .xlsx")
        parser.add_argument("--locale", choices=["en", "tr"], default="en", help="tr writes CSV for Turkish Excel")

    def handle(self, *, table: str, file: Path, locale: str, **options: object) -> None:
        file_type = file.suffix.lower().removeprefix(".")
        if file_type not in ("csv", "xlsx"):
            raise CommandError("The file's name must end in .csv or .xlsx.")
        content = TABLES[table].export(TABLES[table].model._default_manager.all(), file_type, locale)
        try:
            file.write_bytes(content)
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from None
        self.stdout.write(f"Wrote {file}.")
