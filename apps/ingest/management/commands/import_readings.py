from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError
from django.utils import timezone

from apps.blocks.content import Damaged
from apps.devices.management.arguments import content_of, find_device, operator
from apps.devices.management.progress_bars import progress
from apps.devices.models import Device, EnergyMode
from apps.devices.models.device import validate_time_zone
from apps.finance import costs, supplies, unpriced
from apps.ingest import importing, readings
from apps.ingest.readings import Readings
from apps.pipeline.recipe import ENERGY_INPUTS
from apps.spreadsheets.sheets import ColumnMap
from apps.telemetry import days, notices, shares


class Command(BaseCommand):
    help = "Import a device's history from a CSV or xlsx file, through the normal chain, raising no alarm."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("device_id")
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="show what was understood, and store nothing")
        parser.add_argument(
            "--column", action="append", default=[], metavar="HEADING=VARIABLE", help="HEADING= skips it"
        )
        parser.add_argument("--time-zone", help="of times without an offset (default: the device's)")
        parser.add_argument("--decimal", choices=[".", ","], help="the decimal mark, where the file does not show it")
        parser.add_argument("--day-first", action="store_const", const=True, help="01/02/2024 is in February")
        parser.add_argument("--month-first", action="store_const", const=False, dest="day_first")
        parser.add_argument("--rows-begin", action="store_true", help="a row's time begins its interval, not ends it")
        parser.add_argument("--interval", type=int, metavar="MINUTES", help="turns each row's mean power into energy")
        parser.add_argument("--among-packets", action="store_true", help="even if it has other packets in that time")
        parser.add_argument("--trust-mode", action="store_true", help="even if its energy does not fit energy_mode")

    def execute(self, *args: object, **options: object) -> None:
        try:
            super().execute(*args, **options)
        except Damaged as damaged:
            raise CommandError(damaged.error.message) from None

    def handle(self, *, device_id: str, file: Path, **options: Any) -> None:
        device = find_device(device_id)
        try:
            reading_options = self.parse_options(device, options)
            history = readings.HistoryReader(content_of(file, readings.MAX_BYTES), reading_options).read(timezone.now())
        except ValidationError as error:
            raise CommandError(f"Nothing was imported. {' '.join(error.messages)}") from None
        if not (found := history.readings):
            raise CommandError("The file holds no readings.")
        self.describe(device, found)
        begins = options["rows_begin"]
        intervals = importing.amount_intervals(
            device, found, history.zone, whole_days=history.whole_days, begins=begins
        )
        for note in (
            *history.notes,
            *self.timing_notes(device, history, begins=begins),
            *self.owner_warnings(device, found),
        ):
            self.stdout.write(note)
        if not options["trust_mode"] and (mismatch := importing.find_energy_mode_mismatch(device, found)):
            raise CommandError(f"Nothing was imported. {mismatch} Change the mode, or add --trust-mode if it is right.")
        new = self.leave_out_stored(device, found, intervals, among_packets=options["among_packets"])
        if new and not options["dry_run"]:
            with progress("Importing", len(new)) as advance:
                for count in importing.store_readings(device, new, by=operator(), intervals=intervals):
                    advance(count)
        verb = "Would queue" if options["dry_run"] else "Queued"
        self.stdout.write(f"{verb} {len(new)} readings. Left out, as their times are stored: {len(found) - len(new)}.")

    def parse_options(self, device: Device, options: dict[str, Any]) -> readings.ReadingOptions:
        if zone := options["time_zone"]:
            validate_time_zone(zone)
        if (minutes := options["interval"]) is not None and not 1 <= minutes <= 1440:
            raise ValidationError("--interval is from 1 to 1440 minutes.")
        return readings.ReadingOptions(
            device_zone=device.zone,
            zone=ZoneInfo(zone) if zone else None,
            columns=ColumnMap(options["column"]),
            decimal=options["decimal"],
            day_first=options["day_first"],
            interval=timedelta(minutes=minutes) if minutes else None,
            is_counter=device.energy_mode == EnergyMode.COUNTER,
        )

    def describe(self, device: Device, found: Readings) -> None:
        first, last = (time.astimezone(device.zone).isoformat() for time in (min(found), max(found)))
        self.stdout.write(f"{len(found)} readings, from {first} to {last}.")
        for name in sorted({name for values in found.values() for name in values}):
            numbers = [values[name] for values in found.values() if name in values]
            line = f"  {name}: {len(numbers)} values, {min(numbers):.10g} to {max(numbers):.10g}"
            if name in ENERGY_INPUTS and device.energy_mode == EnergyMode.INTERVAL:
                line += f", sum {sum(numbers):.10g}"
            self.stdout.write(line)
        self.stdout.write(
            f"As for any packet, the CT ratio is {device.ct_ratio or 1:g}, and energy is {device.energy_mode}."
        )

    def timing_notes(self, device: Device, history: readings.History, *, begins: bool) -> Iterator[str]:
        names = {name for values in history.readings.values() for name in values}
        if device.energy_mode == EnergyMode.COUNTER and names & ENERGY_INPUTS:
            names -= ENERGY_INPUTS
            yield "A running total is read at its row's time, which is 00:00 if the row has only a date."
        if names.isdisjoint({*ENERGY_INPUTS, *shares.AMOUNTS}):
            return
        if history.whole_days:
            yield "A row with a date and no time is that day's amount."
        if history.readings.keys() - history.whole_days and begins:
            yield "A row's time begins its interval."
        elif history.readings.keys() - history.whole_days:
            yield "A row's time ends its interval. If it begins it, add --rows-begin."

    def owner_warnings(self, device: Device, found: Readings) -> Iterator[str]:
        """Warns of readings that the owner will not see, or will see without a price, and says where to fix that."""
        until = notices.former_owners_end(device)
        of_former_owner = sum(time < until for time in found) if until else 0
        if until and of_former_owner:
            cause = notices.former_owner(device, until)["message"]
            yield f"Hidden from the owner: {of_former_owner} readings. {cause}"
        if device.owned_since and (early := sum(time < device.owned_since for time in found) - of_former_owner):
            cause = notices.before_ownership(device, device.owned_since)["message"]
            yield f"Hidden from the owner: {early} readings. {cause}"
        if times := [time for time, names in found.items() if any(name.startswith("AE") for name in names)]:
            start, end = min(min(times), max(times) - timedelta.resolution), max(times)
            for reason in costs.missing_prices(supplies.of_device(device, None), start, end):
                yield f"Energy of this time will lack a price. {unpriced.CAUSES[reason]}"

    def leave_out_stored(
        self, device: Device, found: Readings, intervals: importing.Intervals, *, among_packets: bool
    ) -> Readings:
        if (horizon := days.horizon()) and min(found) < horizon:
            raise CommandError(
                f"Nothing was imported. Retention has closed the time before {horizon}; leave those readings out."
            )
        stored = importing.times_in_period(device, found, intervals)
        new = {time: values for time, values in found.items() if time not in stored}
        if new and not among_packets and (others := [time for time in stored - found.keys() if time > min(new)]):
            raise CommandError(
                f"Nothing was imported. The device has {len(others)} other packets in that time, from {min(others)},"
                " so energy could count twice. If it would not, add --among-packets."
            )
        return new
