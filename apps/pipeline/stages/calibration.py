"""Stage 2. Applies the CT ratio, gains and offsets, and takes a value outside its range for a sensor fault."""

from apps.core.publishing import publish_all
from apps.pipeline import buffer
from apps.pipeline.packet_batch import PacketBatch
from apps.telemetry import events, latest


def run(batch: PacketBatch) -> None:
    calibrated = batch.calibrated()
    batch.keep(buffer.MEASUREMENTS, calibrated)
    faults = [
        (checkpoint, packet, name, code)
        for checkpoint, packet, recipe, values in zip(
            batch.checkpoints, batch.packets, batch.recipes, calibrated, strict=True
        )
        if len(values) < len(packet.values)
        for name, code in recipe.out_of_range(packet.values, values).items()
    ]
    latest.withdraw_faults(batch.samples(calibrated)[1])
    latest.record_faults((t.device_id, name, t.device_time, code) for t, _, name, code in faults)
    publish_all(
        events.SensorFault(t.cause(packet), variable=name, code=code)
        for t, packet, name, code in faults
        if not t.recompute
    )
