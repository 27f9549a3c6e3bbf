"""Stage 5. Counts the values in their local day, and keeps each device's latest ones.

The ledger and the partner feeds subscribe to its event. If either fails, it catches up later, and the packet goes on.
"""

from apps.core.publishing import publish_all
from apps.pipeline.packet_batch import PacketBatch
from apps.telemetry import days, events, latest


def run(batch: PacketBatch) -> None:
    batch.fetch_all_parts()
    new, recomputed = batch.samples(batch.values)
    days.add(new, imported={row.stream_id for row in batch.checkpoints if row.imported})
    latest.add(new, flagged={row.stream_id for row in batch.checkpoints if row.clock_flagged})
    days.replay({(sample.device_id, sample.time) for sample in recomputed})
    publish_all(
        events.PacketCounted(cause, values=values, clock_flagged=row.clock_flagged, imported=row.imported)
        for row, cause, values in zip(batch.checkpoints, batch.causes, batch.values, strict=True)
        if not row.recompute
    )
