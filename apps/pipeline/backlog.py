"""How much work is waiting."""

from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from apps.core import sql
from apps.core.models import OutboxMessage
from apps.irrigation.models import Outdated
from apps.ledger.models import PendingRecord
from apps.pipeline.chain import STAGES
from apps.pipeline.models import Batch, Checkpoint
from apps.telemetry import windows

MANY_PACKETS = 50
JUST_NOW = timedelta(seconds=0.3)
COMING = """
    SELECT 1 FROM pipeline_checkpoints WHERE NOT backlog AND (batch_id IS NULL OR create_time > %s) OFFSET %s LIMIT 1
"""


def parked() -> QuerySet[Checkpoint]:
    """Packets that have failed for good, and have not been replayed."""
    return Checkpoint.objects.filter(batch__state=Batch.State.PARKED)


def unfinished() -> QuerySet[Checkpoint]:
    return Checkpoint.objects.exclude(batch__state=Batch.State.PARKED)


def unfinished_devices() -> QuerySet:
    """Each is listed once, because PostgreSQL's NOT IN takes quadratic time if the list does not fit in memory."""
    return unfinished().values("device_id").distinct()


def is_behind() -> bool:
    """Whether many live packets wait or are just coming. The last batch of a rush leaves a core free."""
    return bool(sql.fetch(COMING, [timezone.now() - JUST_NOW, MANY_PACKETS]))


def pending(now: datetime) -> int:
    """All accepted work that is unfinished. It is counted in the order that it flows, so none slips between counts."""
    replays = OutboxMessage.objects.filter(service__in=[stage.name for stage in STAGES])
    decisions = OutboxMessage.objects.filter(service__in=["command", "action"], due_time__lte=now)
    packets_and_periods = replays.count() + unfinished().count() + windows.count_due(now)
    return packets_and_periods + PendingRecord.objects.count() + Outdated.objects.count() + decisions.count()


def unfinished_streams(device_id: str) -> set[int]:
    """The streams whose values may be stored without a ledger entry yet, failed ones included."""
    found = Checkpoint.objects.filter(device_id=device_id).exclude(batch=None)
    return set(filter(None, found.values_list("stream_id", flat=True)))
