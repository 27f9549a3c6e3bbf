"""A bad packet fails alone: a batch that fails is split until that packet has a chain of its own."""

import math
from collections import defaultdict
from uuid import uuid4

from django.utils import timezone

from apps.pipeline import lanes
from apps.pipeline.models import Batch, Checkpoint
from apps.pipeline.packet_batch import CheckpointRow

PARTS = 8  # a few rounds find one packet in a full batch


def split(batch: Batch, checkpoints: list[CheckpointRow]) -> list[Batch]:
    """Divide the batch by device or, if it has only one, into parts that run in turn. Returns those that may start."""
    by_device = defaultdict(list)
    for row in checkpoints:
        by_device[row.device_id].append(row.raw_id)
    is_sequential = len(by_device) == 1
    units = [[row.raw_id] for row in checkpoints] if is_sequential else list(by_device.values())
    size = math.ceil(len(units) / PARTS)
    parts = [units[first : first + size] for first in range(0, len(units), size)]

    # The batch itself keeps the last part, so that whatever waits for it still waits for all of them.
    made = []
    for part in parts[:-1]:
        new = Batch.objects.create(
            id=uuid4(),
            stage=batch.stage,
            process_ms=batch.process_ms,
            after=batch.after,
            due_time=timezone.now() + lanes.STALL_TIMEOUT,
        )
        Checkpoint.objects.filter(raw_id__in=[raw_id for unit in part for raw_id in unit]).update(batch=new)
        batch.after = new.id if is_sequential else None
        made.append(new)
    batch.lane = None
    return [part for part in (*made, batch) if part.after is None]
