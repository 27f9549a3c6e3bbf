"""Runs packets again: a failed one from its stage and with its own recipe, or a date range with today's settings."""

from datetime import datetime
from functools import partial
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.core import ids, locks, outbox, sql
from apps.core.envelope import Cause, Context
from apps.core.models import DeadLetter
from apps.core.publishing import publish
from apps.observer import events
from apps.pipeline import backlog, chain, lanes
from apps.pipeline.models import Batch, Checkpoint
from apps.telemetry import days
from apps.telemetry.packets import with_streams

PACKETS_PER_STATEMENT = 5000
QUEUE = """
    INSERT INTO pipeline_checkpoints
        (raw_id, stream_id, device_time, stream_time, clock_flagged, trace_id, device_id, slot, create_time, recompute,
         backlog)
    SELECT *, %s, %s, %s, true, true
    FROM unnest(%s::int8[], %s::int8[], %s::timestamptz[], %s::timestamptz[], %s::bool[], %s::uuid[])
    ON CONFLICT DO NOTHING
"""


@transaction.atomic
def resume(packets: QuerySet[Checkpoint], by: str) -> int:
    """Start parked packets again, each under a new trace id, and each device's in their order of arrival."""
    now = timezone.now()
    previous: dict[str, UUID] = {}
    taken = list(packets.select_related("batch").select_for_update().order_by("raw_id"))
    for packet in taken:
        old_trace_id, batch = packet.trace_id, packet.batch
        assert batch
        packet.trace_id, packet.create_time = ids.new_trace_id(), now
        packet.save()
        batch.state, batch.error, batch.stage_errors, batch.error_total = Batch.State.RUNNING, None, 0, 0
        batch.after, batch.due_time = previous.get(packet.device_id), now + lanes.STALL_TIMEOUT
        batch.save()
        previous[packet.device_id] = batch.id
        DeadLetter.objects.filter(trace_id=old_trace_id, handler=outbox.name_of(from_dead_letter)).delete()
        context = Context(packet.device_id, packet.raw_id, packet.stream_id, packet.device_time, packet.stream_time)
        publish(events.ReplayRequested(Cause(context, str(packet.trace_id)), by=by, failed_trace_id=str(old_trace_id)))
        if batch.after is None:
            transaction.on_commit(partial(chain.launch, batch.id, batch.stage))
    return len(taken)


def from_dead_letter(event: events.Escalated) -> None:
    resume(backlog.parked().filter(trace_id=event.cause.trace_id), by="dead letter")


@transaction.atomic
def recompute(device_id: str, start: datetime, end: datetime, by: str) -> tuple[int, int]:
    """Queue a device's packets for the chain. Returns how many, and how many are left out as they have not finished."""
    locks.hold_devices([device_id])
    start = max(start, days.horizon() or start)  # what retention has touched may be only partly there
    # A packet without a stream has not entered the chain, and will get today's settings anyway.
    started = [
        (stamp.id, stream_id, stamp.device_time, stamp.create_time, stamp.clock_flagged, ids.new_trace_id())
        for stamp, stream_id in with_streams((device_id, start, end))
    ]
    queued = 0
    for first in range(0, len(started), PACKETS_PER_STATEMENT):
        columns = sql.columns(started[first : first + PACKETS_PER_STATEMENT])
        queued += sql.execute(QUEUE, [device_id, locks.slot_of(device_id), timezone.now(), *columns])
    raw_ids = [row[0] for row in started]
    in_flight = (
        Checkpoint.objects.filter(raw_id__in=raw_ids).exclude(batch=None).count() if queued < len(started) else 0
    )
    publish(events.RecomputeRequested(Cause.of_device(device_id), by=by, start=start, end=end, packets=queued))
    transaction.on_commit(lambda: lanes.wake_for([device_id], backlog=True))
    return queued, in_flight
