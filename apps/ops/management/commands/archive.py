from typing import Any

from django.utils import timezone

from apps.ops.retention import archiving, slices
from apps.ops.retention.command import RetentionCommand


class Command(RetentionCommand):
    help = "Summarise each past day's runs, and write them, and whatever else is due to be purged, to Parquet archives."

    def handle(self, *args: Any, dry_run: bool, **options: Any) -> None:
        now = timezone.now()

        def archive(part: slices.Slice) -> str:
            if dry_run:
                return f"Would archive {part}: {part.fingerprint()[0]} rows."
            made = archiving.archive(part, now)
            return f"Archived {made.file}: {made.rows} rows."

        due = list(filter(archiving.needs_archive, slices.to_archive(now)))
        self.each("Archiving", due, archive)
        if not due:
            self.stdout.write("There is nothing to archive.")
