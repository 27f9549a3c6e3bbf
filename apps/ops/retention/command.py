from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from typing import TypeVar

from django.core.management import BaseCommand, CommandError

from apps.core import sql
from apps.core.envelope import Error
from apps.devices.management.progress_bars import progress

T = TypeVar("T")


class RetentionCommand(BaseCommand):
    """A slice that fails does not hold up the others."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--dry-run", action="store_true", help="say what would be done, and do nothing")

    def execute(self, *args: object, **options: object) -> None:
        self.failures: list[str] = []
        super().execute(*args, **options)
        if self.failures:
            raise CommandError("\n".join(self.failures))

    def for_each(self, title: str, items: Sequence[T], process: Callable[[T], str]) -> None:
        with progress(title, len(items)) as advance:
            for item in items:
                try:
                    self.stdout.write(process(item))
                except Exception as exception:  # A bucket's client has errors of its own.
                    if sql.is_outage(exception) or isinstance(exception, CommandError):
                        raise
                    self.failures.append(Error.of(exception, "").message)
                advance(1)
