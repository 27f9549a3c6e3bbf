"""While Celery is not running, as when Redis is down or frozen, this thread does the work that leads to a stop.

PostgreSQL holds all of that work, and each piece counts once whoever does it. So this may overlap with the workers.
"""

import logging
import time
from datetime import datetime, timedelta
from uuid import UUID, uuid4

from django.db import close_old_connections
from django.utils import timezone

from apps.automation import running
from apps.core import outbox, sql
from apps.observer import health, runs
from apps.pipeline import lanes, rule_checks, runner
from apps.pipeline.chain import STAGES
from apps.pipeline.models import Batch

log = logging.getLogger(__name__)

TICKS_MISSED = timedelta(seconds=6)  # the sweep's tick comes every 2 s
SILENCE_EVERY = timedelta(seconds=30)
PAUSE_SECONDS = 0.5


class Standby:
    def __init__(self) -> None:
        self.started = self.silence_checked = timezone.now()

    def run(self) -> None:
        while True:
            time.sleep(PAUSE_SECONDS)
            try:
                close_old_connections()
                self.run_once(timezone.now())
            except Exception as exception:  # this thread must never end
                log.warning("The standby failed: %s", exception, exc_info=not sql.is_outage(exception))

    def run_once(self, now: datetime) -> None:
        if now - (health.last_tick() or self.started) < TICKS_MISSED:
            return
        running.run_due(now)
        for batch_id, stage in _unattended_batches():
            _finish(batch_id, stage)
        for lane in lanes.live_lanes():
            if lanes.fill(batch_id := uuid4(), lane):
                _finish(batch_id, 0)
        while outbox.deliver_next("command"):
            pass
        if now - self.silence_checked >= SILENCE_EVERY:
            self.silence_checked = now
            rule_checks.check_silence(now)


def _unattended_batches() -> list[tuple[UUID, int]]:
    """Uploads too, as a device's live packets wait for those of its own that are under way."""
    batches = Batch.objects.filter(state=Batch.State.RUNNING, after=None)
    is_due = batches.filter(stage_errors=0) | batches.filter(due_time__lte=timezone.now())
    return list(is_due.order_by("create_time").values_list("id", "stage"))


def _finish(batch_id: UUID, stage: int) -> None:
    for index in range(stage, len(STAGES)):
        if runner.run_stage(batch_id, index).result is not runner.StageResult.DONE:
            return
    runs.record(batch_id)
