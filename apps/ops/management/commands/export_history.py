from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from apps.core import partitions
from apps.core.envelope import Fault
from apps.devices.management.arguments import day, find_device
from apps.devices.management.progress_bars import progress
from apps.devices.models import Device
from apps.ops import history_export
from apps.telemetry import dictionary, periods, store


class Command(BaseCommand):
    help = "Write stored values, compacted or not, as Parquet: a row for each packet, a column for each variable."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="the file to write, such as season.parquet")
        parser.add_argument("--device", nargs="+", action="extend", metavar="ID", help="default: all")
        parser.add_argument("--variable", nargs="+", action="extend", metavar="NAME", help="default: all")
        parser.add_argument("--start", type=day, help="the first local day (default: from the first)")
        parser.add_argument("--end", type=day, help="the local day to stop before (default: up to now)")

    def handle(self, *, file: Path, start: date | None, end: date | None, **options: Any) -> None:
        if start and end and end <= start:
            raise CommandError("--end must be after --start, since it is not included.")
        chosen = {find_device(text) for text in options["device"] or ()} or set(Device.objects.all())
        devices = sorted(chosen, key=lambda device: device.pk)
        variables = options["variable"] and self.find_variables(options["variable"])
        try:
            with progress("Exporting", len(devices)) as advance:
                rows = history_export.write(self.spans(devices, start, end, advance), variables, file)
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror or error}.") from None
        except Fault as fault:
            raise CommandError(fault.error.message) from None
        self.stdout.write(f"Wrote {file}: {rows} rows.")

    def find_variables(self, texts: list[str]) -> list[str]:
        known = dictionary.load()
        names = [known.name_of(text) for text in texts]
        if unknown := sorted(set(names) - set(known.variables.values())):
            raise CommandError(f"Not in the variable dictionary: {', '.join(unknown)}.")
        return names

    def spans(
        self, devices: list[Device], start: date | None, end: date | None, advance: Callable[[int], None]
    ) -> Iterator[store.Span]:
        months = store.months()
        for device in devices:
            for month in months:
                since, until = month, partitions.MONTHS.end_of(month)
                since = max(since, periods.midnight(start, device.zone)) if start else since
                until = min(until, periods.midnight(end, device.zone)) if end else until
                if since < until:
                    yield device.pk, since, until
            advance(1)
