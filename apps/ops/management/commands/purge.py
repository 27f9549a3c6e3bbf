from django.utils import timezone

from apps.ops.retention import archiving, slices, turns
from apps.ops.retention.command import RetentionCommand


class Command(RetentionCommand):
    help = "Remove rows that are past their retention, once their archive has been read back; and year-old archives."

    def handle(self, *, dry_run: bool, **options: object) -> None:
        with turns.take(self.stdout.write):
            self.purge_all(dry_run=dry_run)

    def purge_all(self, *, dry_run: bool) -> None:
        now = timezone.now()

        def purge(part: slices.Slice) -> str:
            if reason := archiving.reason_to_keep(part, now):
                return f"Keeping {part}: {reason}."
            if dry_run:
                return f"Would purge {part}: {part.fingerprint()[0]} rows."
            return f"Purged {part}: {archiving.purge(part, now)} rows."

        due = slices.to_purge(now)
        expired = archiving.expired_archives(now)
        self.for_each("Purging", due, purge)
        for old in expired:
            self.stdout.write(f"{'Would delete' if dry_run else 'Deleting'} the archive {old}.")
        if not dry_run:
            archiving.remove_leftovers(now)
        if not (due or expired):
            self.stdout.write("There is nothing to purge.")
