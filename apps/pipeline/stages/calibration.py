"""Stage 2. Applies the CT ratio, gains and offsets, and treats a value outside its range as a sensor fault."""

from apps.core.publishing import publish_all
from apps.pipeline import buffer
from apps.pipeline.packet_batch import PacketBatch
from apps.telemetry import events, latest


def run(batch: PacketBatch) -> None:
    calibrated = batch.calibrated()
    batch.keep(buffer.MEASUREMENTS, calibrated)
    _, recomputed = batch.samples(calibrated)
    latest.withdraw_faults(recomputed)
    faults = []
    new_faults = []
    for checkpoint, packet, recipe, values in zip(
        batch.checkpoints, batch.packets, batch.recipes, calibrated, strict=True
    ):
        if len(values) < len(packet.values):
            for name, code in recipe.out_of_range(packet.values, values).items():
                faults.append((checkpoint.device_id, name, checkpoint.device_time, code))
                if not checkpoint.recompute:
                    new_faults.append(events.SensorFault(checkpoint.cause(packet), variable=name, code=code))
    latest.record_faults(faults)
    publish_all(new_faults)
