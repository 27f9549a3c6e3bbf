"""Stage 1. Opens each packet's stream, pins the settings that apply to it, and keeps the inventory in step."""

from apps.commands import lockouts
from apps.core import partitions, sql
from apps.core.publishing import publish_all
from apps.devices import inventory
from apps.fota import reports as firmware_reports
from apps.pipeline import recipes
from apps.pipeline.packet_batch import CheckpointRow, PacketBatch
from apps.telemetry import events, latest, unbilled
from apps.telemetry.decoding import Packet
from apps.telemetry.models import Stream

COLUMNS = {
    "stream_id": "int8",
    "raw_id": "int8",
    "device_id": "varchar",
    "device_time": "timestamptz",
    "stream_time": "timestamptz",
    "recipe_id": "int8",
    "message_type": "varchar",
}
NUMBER = """
    UPDATE pipeline_checkpoints c
    SET recipe_id = (%(recipes)s::int8[])[array_position(%(devices)s::varchar[], c.device_id)],
        stream_id = coalesce(c.stream_id, nextval('streams_stream_id_seq'))
    WHERE c.raw_id = ANY(%(raw_ids)s) RETURNING c.raw_id, c.stream_id, c.recipe_id
"""


def run(batch: PacketBatch) -> None:
    _number(batch)
    fresh = [pair for pair in zip(batch.checkpoints, batch.packets, strict=True) if not pair[0].recompute]
    _open(fresh)
    _repin([checkpoint for checkpoint in batch.checkpoints if checkpoint.recompute])
    changes = inventory.record(
        [
            inventory.Report(t.cause(packet), t.device_id, t.device_time, t.clock_flagged, packet.modem_firmware)
            for t, packet in fresh
        ]
    )
    lockouts.after_sim_changes(changes)
    unbilled.alert((t.cause(packet), packet) for t, packet in fresh if unbilled.is_in(packet))
    faults = [(t, packet, name, code) for t, packet in fresh for name, code in packet.sensor_faults.items()]
    latest.record_faults((t.device_id, name, t.device_time, code) for t, _, name, code in faults)
    publish_all(events.SensorFault(t.cause(packet), variable=name, code=code) for t, packet, name, code in faults)
    firmware_reports.record((t.cause(packet).context, packet) for t, packet in fresh)


def _number(batch: PacketBatch) -> None:
    pinned = recipes.pin(batch.device_ids)
    checkpoints = {checkpoint.raw_id: checkpoint for checkpoint in batch.checkpoints}
    parameters = {"recipes": list(pinned.values()), "devices": list(pinned), "raw_ids": list(checkpoints)}
    for raw_id, stream_id, recipe_id in sql.fetch(NUMBER, parameters):
        checkpoints[raw_id].stream_id, checkpoints[raw_id].recipe_id = stream_id, recipe_id


def _open(packets: list[tuple[CheckpointRow, Packet]]) -> None:
    partitions.ensure([Stream], (checkpoint.device_time for checkpoint, _ in packets))
    rows = (
        (t.stream_id, t.raw_id, t.device_id, t.device_time, t.stream_time, t.recipe_id, packet.message_type)
        for t, packet in packets
    )
    sql.copy(Stream, COLUMNS, rows)


def _repin(checkpoints: list[CheckpointRow]) -> None:
    if checkpoints:
        sql.execute(
            "UPDATE streams s SET recipe_id = n.recipe_id"
            " FROM unnest(%s::int8[], %s::timestamptz[], %s::int8[]) AS n(stream_id, device_time, recipe_id)"
            " WHERE (s.stream_id, s.device_time) = (n.stream_id, n.device_time)",
            sql.columns(
                (checkpoint.stream_id, checkpoint.device_time, checkpoint.recipe_id) for checkpoint in checkpoints
            ),
        )
