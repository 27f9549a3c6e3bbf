"""Stage 3. Stores the calibrated values in the `measurements` tables."""

from apps.pipeline.packet_batch import PacketBatch
from apps.telemetry import store


def run(batch: PacketBatch) -> None:
    new, recomputed = batch.samples(batch.measurements)
    store.MEASURED.write(new)
    store.MEASURED.replace(recomputed)
