from argparse import ArgumentParser

from django.core.management import CommandError
from django.utils import timezone

from apps.ops.models import Archive
from apps.ops.retention import archiving, turns
from apps.ops.retention.command import RetentionCommand


class Command(RetentionCommand):
    help = "Restore purged rows from their archives, for 30 days. With no argument, list the archives that have any."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("names", nargs="*", metavar="name", help="a part of archives' names, such as 2026-03")

    def handle(self, *, names: list[str], dry_run: bool, **options: object) -> None:
        purged = list(Archive.objects.exclude(purge_time=None).order_by("file"))
        if unknown := [name for name in names if not any(name in each.file for each in purged)]:
            raise CommandError(f"No archive of purged rows has {unknown[0]} in its name; `restore` alone lists them.")

        def restore(stored: Archive) -> str:
            if not names:
                return f"{stored}: {stored.rows} rows."
            if dry_run:
                return f"Would restore {stored}: {stored.rows} rows."
            with turns.take(self.stdout.write):
                archiving.restore(stored, timezone.now())
            return f"Restored {stored}: {stored.rows} rows."

        chosen = [each for each in purged if not names or any(name in each.file for name in names)]
        self.for_each("Restoring", chosen, restore)
        if not purged:
            self.stdout.write("No archive holds purged rows.")
