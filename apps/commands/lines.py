"""Each device's line: the lock on its commands, and when the sender is to call it next."""

from collections.abc import Collection, Mapping
from datetime import datetime

from django.db.models import QuerySet

from apps.commands.models import STOP, Command, Line, Status
from apps.core import sql
from apps.core.backoff import Backoff

CHANNEL = "qapu_commands"
BACKOFF = Backoff(2, 5, 10, 20, 40, 60)


def lock(device_id: str) -> Line:
    Line.objects.bulk_create([Line(device_id=device_id)], ignore_conflicts=True)
    return Line.objects.select_for_update().get(pk=device_id)


def waiting(device_id: str) -> QuerySet[Command]:
    return Command.objects.filter(device_id=device_id, status=Status.QUEUED).order_by("id")


def schedule(line: Line, now: datetime, has_failed: bool = False) -> None:
    """Save the line, due at once or after its backoff if anything waits in it."""
    names = set(waiting(line.pk).values_list("command_id", flat=True))
    line.has_stop, line.failures = STOP in names, line.failures + 1 if has_failed and names else 0
    line.due_time = now + BACKOFF.after(line.failures) if names else None
    line.save()
    if names and not line.failures:
        sql.execute(f"NOTIFY {CHANNEL}")


def back_off(failed: Mapping[str, tuple[datetime, str]], now: datetime) -> None:
    """Note failed calls, each with its due time and reason. A line that was made due anew meanwhile stays due."""
    # A line that is locked is being made due anew, and waiting for it would hold up every other call.
    query = "SELECT device_id FROM command_lines WHERE device_id = ANY(%s) FOR UPDATE SKIP LOCKED"
    device_ids = [device_id for (device_id,) in sql.fetch(query, [list(failed)])]
    sql.execute(
        "UPDATE command_lines l SET failures = failures + 1, update_time = %(now)s,"
        " due_time = %(now)s + (%(backoff)s::int[])[least(failures + 1, %(steps)s)] * interval '1 second'"
        " FROM unnest(%(devices)s::varchar[], %(due)s::timestamptz[]) c(device_id, due_time)"
        " WHERE (l.device_id, l.due_time) = (c.device_id, c.due_time)",
        {
            "now": now,
            "backoff": list(BACKOFF.seconds),
            "steps": len(BACKOFF.seconds),
            "devices": device_ids,
            "due": [failed[device_id][0] for device_id in device_ids],
        },
    )
    for reason in {reason for _, reason in failed.values()}:
        devices = [device_id for device_id in device_ids if failed[device_id][1] == reason]
        unsent = Command.objects.filter(device__in=devices, status=Status.QUEUED, sends=0)
        unsent.exclude(reason=reason).update(reason=reason, update_time=now)


def due(now: datetime, busy: Collection[str], limit: int, fresh_only: bool) -> list[sql.Row]:
    """(device, due time, whether a stop waits) for the lines to call: first tries, and among them stops, first."""
    query = (
        "SELECT device_id, due_time, has_stop FROM command_lines WHERE due_time <= %s AND NOT (%s AND failures > 0)"
        " AND device_id NOT IN (SELECT unnest(%s::varchar[])) ORDER BY failures > 0, NOT has_stop, due_time LIMIT %s"
    )
    return sql.fetch(query, [now, fresh_only, list(busy), limit])
