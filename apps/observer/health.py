"""How Qapu is doing: the readings that the front page, the metrics and the operator's alerts share."""

import shutil
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db.models import Count, Min, Q

from apps.automation import running
from apps.commands.models import Command, Pump, Status
from apps.core import ids, redis_link, sql
from apps.core.models import DeadLetter
from apps.pipeline import backlog
from apps.pipeline.chain import STAGES
from apps.rules import silence

TICK = "qapu:tick"
LONGEST_LAG = timedelta(minutes=2)
LEAST_FREE_SHARE = 0.1
RECENT, SAMPLE = timedelta(hours=1), 2000
STEPS = {"ingest": "ingest_process_ms"} | {stage.name: f"{stage.name}_process_ms" for stage in STAGES}
STEPS["end_to_end"] = "end_to_end_ms"


class Timing(NamedTuple):
    median: float
    p95: float


def lag(now: datetime) -> timedelta:
    """How long the oldest unfinished packet has waited. Imports and recomputes give way, and do not count."""
    live = backlog.unfinished().filter(recompute=False, imported=False)
    return max(now - (live.aggregate(oldest=Min("create_time"))["oldest"] or now), timedelta(0))


def overdue_pumps(now: datetime) -> list[str]:
    """The devices for which work has long been due. Whatever skips a locked pump must have its work listed here."""
    long_ago = now - LONGEST_LAG
    scheduled = running.overdue(now, LONGEST_LAG)
    deadlines_and_calls = Pump.objects.filter(Q(due_time__lt=long_ago) | Q(call_time__lt=long_ago))
    unrecorded_answers = Command.objects.filter(status=Status.SENT, sent_time__lt=long_ago)
    device_ids = {
        *scheduled.values_list("station__device", flat=True),
        *deadlines_and_calls.values_list("station__device", flat=True),
        *unrecorded_answers.values_list("device", flat=True),
        *(device_id for device_id, since in silence.skipped_since().items() if since < long_ago),
    }
    return sorted(device_ids)


def stage_times(now: datetime) -> dict[str, Timing]:
    """In milliseconds, over the newest runs of the last hour."""
    figures = ", ".join(f"percentile_cont(ARRAY[0.5, 0.95]) WITHIN GROUP (ORDER BY {name})" for name in STEPS.values())
    newest = "SELECT * FROM observer_pipeline_runs WHERE trace_id >= %s ORDER BY trace_id DESC LIMIT %s"
    (row,) = sql.fetch(f"SELECT {figures} FROM ({newest}) runs", [ids.lowest_trace_id(now - RECENT), SAMPLE])
    return {step: Timing(*pair) for step, pair in zip(STEPS, row, strict=True) if pair}


def dead_letters() -> dict[str, int]:
    return dict(DeadLetter.objects.values_list("queue").annotate(Count("id")))


def free_share() -> float:
    """Of the disk under the private database, or else under the home."""
    home = settings.QAPU_HOME
    usage = shutil.disk_usage(home / "postgres" if (home / "postgres").exists() else home)
    return usage.free / (usage.used + usage.free)


def note_tick(now: datetime) -> None:
    redis_link.attempt(lambda client: client.set(TICK, now.isoformat()))


def last_tick() -> datetime | None:
    """Beat, the broker and a worker have all worked at this time."""
    noted = redis_link.attempt(lambda client: client.get(TICK))
    return datetime.fromisoformat(noted.decode()) if noted else None
