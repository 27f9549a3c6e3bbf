from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from typing import Any

from django.core.management import BaseCommand, CommandError

from apps.core import locks, sql
from apps.core.envelope import Error
from apps.devices.management.progress_bars import progress


class RetentionCommand(BaseCommand):
    """One at a time. A slice that fails does not hold up the others."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="say what would be done, and do nothing")

    def execute(self, *args: Any, **options: Any) -> Any:
        with locks.for_session(locks.Lock.RETENTION) as is_ours:
            if not is_ours:
                raise CommandError("Another archive, purge or restore is running.")
            self.failures: list[str] = []
            super().execute(*args, **options)
        if self.failures:
            raise CommandError("\n".join(self.failures))

    def each(self, title: str, items: Sequence[Any], do: Callable[[Any], str | None]) -> None:
        with progress(title, len(items)) as advance:
            for item in items:
                try:
                    if said := do(item):
                        self.stdout.write(said)
                except Exception as exception:  # a bucket's errors too
                    if sql.is_outage(exception):
                        raise
                    self.failures.append(Error.of(exception, "").message)
                advance(1)
