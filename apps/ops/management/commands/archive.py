from django.utils import timezone

from apps.ops.retention import archiving, slices, turns
from apps.ops.retention.command import RetentionCommand


class Command(RetentionCommand):
    help = "Summarise each past day's runs, and write them, and whatever else is due to be purged, to Parquet archives."

    def handle(self, *, dry_run: bool, **options: object) -> None:
        now = timezone.now()

        @turns.take(self.stdout.write)
        def archive(listed: slices.Slice) -> str:
            part = listed.refreshed()  # Other commands may have had turns since.
            if not archiving.needs_archive(part):
                return f"{part} needs no archive any more."
            if dry_run:
                return f"Would archive {part}: {part.fingerprint()[0]} rows."
            stored = archiving.archive(part, now)
            return f"Archived {stored.file}: {stored.rows} rows."

        with turns.take(self.stdout.write):
            due = list(filter(archiving.needs_archive, slices.to_archive(now)))
        self.for_each("Archiving", due, archive)
        if not due:
            self.stdout.write("There is nothing to archive.")
