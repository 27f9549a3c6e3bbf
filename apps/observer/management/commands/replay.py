from argparse import ArgumentParser
from datetime import UTC, date, datetime
from typing import Any
from uuid import UUID

from django.core.management import BaseCommand, CommandError

from apps.devices.management.arguments import day, find_device, operator
from apps.observer import replay
from apps.pipeline import backlog
from apps.pipeline.chain import STAGES
from apps.telemetry import periods

LISTED = 50


class Command(BaseCommand):
    help = (
        "Run failed packets again from the stage where they stopped; with no argument, list them. With --recompute,"
        " run a device's packets again with today's CT ratio, energy mode, profiles and formulas, raising no alarm."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("trace_ids", nargs="*", type=UUID, metavar="trace_id", help="the failed runs to replay")
        parser.add_argument("--all", action="store_true", help="replay every failed run")
        parser.add_argument("--device", help="replay this device's failed runs, or recompute it")
        parser.add_argument("--recompute", action="store_true")
        parser.add_argument("--start", type=day, help="the first local day to recompute (default: from the first)")
        parser.add_argument("--end", type=day, help="the local day to stop before (default: up to now)")

    def handle(self, *, trace_ids: list[UUID], device: str | None, **options: Any) -> None:
        if options["recompute"]:
            if not device or trace_ids or options["all"]:
                raise CommandError("--recompute takes --device, and perhaps --start and --end.")
            self.recompute(device, options["start"], options["end"])
        elif options["start"] or options["end"]:
            raise CommandError("--start and --end go with --recompute.")
        elif trace_ids or device or options["all"]:
            self.resume(trace_ids, device)
        else:
            self.list_failed()

    def list_failed(self) -> None:
        for packet in backlog.parked().select_related("batch").order_by("-raw_id")[:LISTED]:
            assert packet.batch
            stage, error = STAGES[packet.batch.stage].name, packet.batch.error or {}
            self.stdout.write(f"{packet.trace_id}  {packet.device_id}  {stage}  {error.get('message', '')[:100]}")
        count = backlog.parked().count()
        advice = " Replay them by trace id, --device or --all." if count else ""
        self.stdout.write(f"Failed packets: {count}.{advice}")

    def resume(self, trace_ids: list[UUID], device: str | None) -> None:
        packets = backlog.parked()
        if device:
            packets = packets.filter(device_id=find_device(device).pk)
        if trace_ids:
            packets = packets.filter(trace_id__in=trace_ids)
            if missing := set(trace_ids) - set(packets.values_list("trace_id", flat=True)):
                raise CommandError(f"{missing.pop()} is not a failed run that waits for a replay.")
        self.stdout.write(f"Packets started again: {replay.resume(packets, by=operator())}.")

    def recompute(self, device_id: str, start: date | None, end: date | None) -> None:
        if start and end and start >= end:
            raise CommandError("--end is not included, so it must be after --start.")
        device = find_device(device_id)
        since = periods.midnight(start, device.zone) if start else datetime(2000, 1, 1, tzinfo=UTC)
        until = periods.midnight(end, device.zone) if end else datetime(2200, 1, 1, tzinfo=UTC)
        queued, unfinished = replay.recompute(device.pk, since, until, by=operator())
        self.stdout.write(
            f"Packets queued for recomputing: {queued}. `pending` in /v1/pipeline/status counts them down."
        )
        if unfinished:
            raise CommandError(
                f"{unfinished} packets of this range are in the chain or have failed, and keep their old settings."
                " Let them finish, or replay them, and recompute again."
            )
