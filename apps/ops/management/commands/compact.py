from argparse import ArgumentParser

from django.conf import settings
from django.template.defaultfilters import pluralize
from django.utils import timezone

from apps.core import sql
from apps.core.envelope import Error
from apps.devices.management.progress_bars import progress
from apps.ops import compaction
from apps.ops.retention import turns
from apps.ops.retention.command import RetentionCommand

DAYS_TO_CHECK_ALL = 30


class Command(RetentionCommand):
    help = "Move the history that is older than QAPU_COMPACT_AFTER_DAYS into compressed blocks. Nothing is lost."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--check", action="store_true", help="only look for damage, in every block")

    def handle(self, *, dry_run: bool, check: bool, **options: object) -> None:
        now = timezone.now()
        if check:
            self.failures += (fault.error.message for fault in compaction.damaged())
            self.stdout.write(f"Damaged blocks: {len(self.failures)}.")
            return
        with turns.take(self.stdout.write):
            if not dry_run:
                compaction.drop_unfinished_indexes()
            due = compaction.sources(now)
        if not due:
            is_on = settings.QAPU_COMPACT_AFTER_DAYS
            self.stdout.write("There is nothing to compact." if is_on else "QAPU_COMPACT_AFTER_DAYS turns this off.")
        for number, source in enumerate(due, 1):
            # A first compaction can take days, and the daily archive must not wait that long.
            with turns.take(self.stdout.write):
                done = self.compact(source, dry_run=dry_run)
            self.stdout.write(f"[{number}/{len(due)}] {done}")
        if not dry_run:
            todays = compaction.damaged(DAYS_TO_CHECK_ALL, now.toordinal() % DAYS_TO_CHECK_ALL)
            self.failures += (fault.error.message for fault in todays)

    def compact(self, source: compaction.Source, *, dry_run: bool) -> str:
        if not source.exists():
            return f"Another command has emptied {source}."
        if dry_run:
            return f"Would compact {source}: {_rows(source.count())}."
        moved = 0
        with progress(f"Compacting {source}", source.count()) as advance:
            for chunk in compaction.chunks(source):
                try:
                    moved += compaction.move(source, chunk)
                except Exception as exception:  # One device's damaged rows must not keep the others' space.
                    if sql.is_outage(exception):
                        raise
                    self.failures.append(f"{source} {chunk.device_id}: {Error.of(exception, '').message}")
                advance(chunk.rows)
        is_in_use = not compaction.release(source, moved) and source.is_due
        return f"Compacted {source}: {_rows(moved)}." + (" It is in use, so the next run finishes it." * is_in_use)


def _rows(count: int) -> str:
    return f"{count} row{pluralize(count)}"
