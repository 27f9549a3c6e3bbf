"""What packets say of pumps: whether they run, whether they followed a command, and that they can be called."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from apps.commands import events, lines, queueing, safety
from apps.commands.models import START, STOP, Command, Line, Pump, Reason, Status
from apps.core import sql
from apps.core.publishing import publish
from apps.devices.models import DeviceContact

COLUMNS = {"device_id": "varchar", "is_running": "bool", "report_time": "timestamptz", "stop_time": "timestamptz"}
EXPECTING = """
    SELECT device_id FROM command_lines WHERE due_time IS NOT NULL AND device_id = ANY(%(ids)s)
    UNION SELECT device_id FROM commands WHERE check_time IS NOT NULL AND device_id = ANY(%(ids)s)
"""
CLOCK_SLACK = timedelta(seconds=30)
LONGEST_BACKLOG = timedelta(minutes=15)
CHECKS_A_ROUND = 20


class Report(NamedTuple):
    device_id: str
    time: datetime
    received: datetime
    is_live: bool
    status: float | None

    @property
    def is_running(self) -> bool:
        return bool(int(self.status or 0) & 1)


def hear(reports: Sequence[Report], awake: Collection[str]) -> None:
    """Take in a batch's packets that are in order. `awake` has every device that sent anything."""
    reports = [report for report in reports if report.status is not None]
    _update_pumps(reports)
    by_device = defaultdict(list)
    for report in reports:
        by_device[report.device_id].append(report)
    for (device_id,) in sorted(sql.fetch(EXPECTING, {"ids": list(awake)})):
        _settle_commands(device_id, [report for report in by_device[device_id] if report.is_live])


def _update_pumps(reports: Sequence[Report]) -> None:
    if not reports:
        return
    query = f"SELECT {', '.join(COLUMNS)} FROM pumps WHERE device_id = ANY(%s)"
    rows = {row[0]: row for row in sql.fetch(query, [list({report.device_id for report in reports})])}
    for report in reports:
        time = report.received if report.is_live else report.time
        _, was_running, _, stop_time = rows.get(report.device_id, (None,) * 4)
        rows[report.device_id] = (
            report.device_id,
            report.is_running,
            time,
            time if was_running and not report.is_running else stop_time,
        )
    sql.upsert(Pump, COLUMNS, list(rows.values()), key=["device_id"])


def _settle_commands(device_id: str, reports: list[Report]) -> None:
    line = lines.lock(device_id)
    for command in Command.objects.filter(device=device_id, check_time__isnull=False, sends__gt=0):
        should_run = command.command_id == START
        if any(
            report.is_running == should_run and report.received >= (command.sent_time or command.create_time)
            for report in reports
        ):
            command.followed, command.check_time = True, None
            command.save()
    # A packet that was made before the stop was asked for, or before a start could act, says nothing of now.
    if reports and safety.stands(Pump.objects.get(pk=device_id), line):
        asked_before = min(reports[-1].received, reports[-1].time + CLOCK_SLACK)
        stops = lines.waiting(device_id).filter(command=STOP, create_time__lte=asked_before)
        queueing.finish_all(stops, Status.SUPERSEDED, Reason.PUMP_STANDS)
    lines.schedule(line, timezone.now())


def check_overdue(now: datetime) -> None:
    """Tell of stops that are still not delivered, and of pumps that have not followed."""
    overdue = Command.objects.filter(check_time__lte=now)
    for device_id in set(overdue.values_list("device_id", flat=True)[:CHECKS_A_ROUND]):
        with transaction.atomic():
            line = lines.lock(device_id)
            for command in overdue.filter(device=device_id):
                _check(command, line, now)


def _check(command: Command, line: Line, now: datetime) -> None:
    is_so = safety.runs if command.command_id == START else safety.stands
    if command.sends and is_so(Pump.objects.filter(pk=line.pk).first(), line):  # it was already, so it said nothing
        command.followed, command.check_time = True, None
    elif command.sent_time and now < command.sent_time + LONGEST_BACKLOG and _has_unread_packets(command.device_id):
        command.check_time = now + timedelta(seconds=30)
    else:
        command.check_time, command.followed = None, False if command.sends else None
        reason = Reason.NOT_FOLLOWED if command.sends else Reason(command.reason or Reason.UNREACHABLE)
        facts = command.facts
        facts["reason"] = reason.value
        publish(events.OVERDUE(command.cause, **facts))
    command.save()


def _has_unread_packets(device_id: str) -> bool:
    pump = Pump.objects.filter(pk=device_id).first()
    return pump is not None and DeviceContact.objects.filter(pk=device_id, last_seen__gt=pump.report_time).exists()
