from typing import Any

from django.utils import timezone

from apps.ops.retention import archiving, slices
from apps.ops.retention.command import RetentionCommand


class Command(RetentionCommand):
    help = "Remove rows that are past their retention, once their archive has been read back; and year-old archives."

    def handle(self, *args: Any, dry_run: bool, **options: Any) -> None:
        now = timezone.now()

        def purge(part: slices.Slice) -> str:
            if obstacle := archiving.obstacle(part, now):
                return f"Keeping {part}: {obstacle}."
            if dry_run:
                return f"Would purge {part}: {part.fingerprint()[0]} rows."
            return f"Purged {part}: {archiving.purge(part, now)} rows."

        due, expired = slices.to_purge(now), archiving.expired(now)
        self.each("Purging", due, purge)
        for old in expired:
            self.stdout.write(f"{'Would delete' if dry_run else 'Deleting'} the archive {old}.")
        if not dry_run:
            archiving.tidy(now)
        if not (due or expired):
            self.stdout.write("There is nothing to purge.")
