"""Stage 5. Counts the values in their local day, and keeps each device's latest ones.

The ledger and the partner feeds subscribe to its event. If either fails, it catches up later, and the packet goes on.
"""

from apps.core.publishing import publish_all
from apps.pipeline.packet_batch import PacketBatch
from apps.telemetry import days, events, latest


def run(batch: PacketBatch) -> None:
    new, recomputed = batch.samples(batch.values)
    days.add(new, imported={checkpoint.stream_id for checkpoint in batch.checkpoints if checkpoint.imported})
    latest.add(new, flagged={checkpoint.stream_id for checkpoint in batch.checkpoints if checkpoint.clock_flagged})
    days.replay({(sample.device_id, sample.time) for sample in recomputed})
    publish_all(
        events.PacketCounted(cause, values=values, clock_flagged=t.clock_flagged, imported=t.imported)
        for t, cause, values in zip(batch.checkpoints, batch.causes, batch.values, strict=True)
        if not t.recompute
    )
