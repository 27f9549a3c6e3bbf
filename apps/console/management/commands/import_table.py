from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError

from apps.accounts.events import TableImported
from apps.console import exchange
from apps.console.tables import TABLES
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.devices.management.arguments import content_of, operator
from apps.spreadsheets.sheets import ColumnMap


class Command(BaseCommand):
    help = "Import devices, SIMs or calibration profiles from a CSV or xlsx file: all of it, or nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("table", choices=TABLES)
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="show what would change")
        parser.add_argument(
            "--column", action="append", default=[], metavar="HEADING=NAME", help="or = alone, to skip it"
        )

    def handle(self, *args: Any, table: str, file: Path, dry_run: bool, **options: Any) -> None:
        try:
            columns = ColumnMap(options["column"])
        except ValidationError as error:
            raise CommandError(error.message) from None
        content = content_of(file, exchange.MAX_BYTES)
        outcome = exchange.bring_in(TABLES[table], content, commit=not dry_run, columns=columns)
        if outcome.problems:
            raise CommandError("\n".join(["Nothing was imported.", *outcome.problems]))
        if outcome.changes and not dry_run:
            publish(
                TableImported(Cause(), by=operator(), command="import_table", table=table, rows=len(outcome.changes))
            )
        for _, subject, changes in outcome.changes:
            self.stdout.write(f"{subject}: {changes}")
        for note in outcome.notes:
            self.stdout.write(note)
        verb = "would change" if dry_run else "changed"
        self.stdout.write(f"Rows that {verb} something: {len(outcome.changes)}. Unchanged: {outcome.unchanged}.")
