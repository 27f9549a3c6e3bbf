from argparse import ArgumentParser
from pathlib import Path

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from apps.accounts.events import TableImported
from apps.console.table_import import TableImport
from apps.console.table_reader import MAX_BYTES
from apps.console.tables import TABLES
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices.management.arguments import content_of, operator
from apps.spreadsheets.sheets import ColumnMap


class Command(BaseCommand):
    help = "Import devices, SIMs or calibration profiles from a CSV or xlsx file, completely or not at all."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("table", choices=TABLES)
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="show what would change")
        parser.add_argument("--column", action="append", default=[], metavar="HEADING=NAME", help="HEADING= skips it")

    def handle(self, *, table: str, file: Path, dry_run: bool, column: list[str], **options: object) -> None:
        try:
            column_map = ColumnMap(column)
        except ValidationError as error:
            raise CommandError(error.message) from None
        summary = TableImport(TABLES[table]).run(content_of(file, MAX_BYTES), column_map, commit=not dry_run)
        if summary.problems:
            raise CommandError("\n".join(["Nothing was imported.", *summary.problems]))
        if summary.changes and not dry_run:
            rows = len(summary.changes)
            publish(TableImported(Cause(), by=operator(), command="import_table", table=table, rows=rows))
        for _, subject, changes in summary.changes:
            self.stdout.write(f"{subject}: {changes}")
        for note in summary.notes:
            self.stdout.write(note)
        verb = "would change" if dry_run else "changed"
        self.stdout.write(f"Rows that {verb} something: {len(summary.changes)}. Unchanged: {summary.unchanged}.")
