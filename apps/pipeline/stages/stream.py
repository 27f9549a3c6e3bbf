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
from apps.telemetry.packets import set_recipes

Packets = list[tuple[CheckpointRow, Packet]]

COLUMNS = ["stream_id", "raw_id", "device_id", "device_time", "stream_time", "recipe_id", "message_type"]
# The ids are drawn beforehand, so that they follow the order of arrival and not that of the rows on disk.
# `width_bucket` finds a place in the sorted raw ids by halving, where `array_position` would go through them all.
ASSIGN = """
    UPDATE pipeline_checkpoints c
    SET recipe_id = (%(recipes)s::int8[])[width_bucket(c.raw_id, %(raw_ids)s::int8[])],
        stream_id = coalesce(c.stream_id, (
            ARRAY(SELECT nextval('streams_stream_id_seq') FROM unnest(%(raw_ids)s::int8[]))
        )[width_bucket(c.raw_id, %(raw_ids)s::int8[])])
    WHERE c.raw_id = ANY(%(raw_ids)s::int8[]) RETURNING c.raw_id, c.stream_id, c.recipe_id
"""


def run(batch: PacketBatch) -> None:
    _assign_streams_and_recipes(batch)
    new = [(row, packet) for row, packet in zip(batch.checkpoints, batch.packets, strict=True) if not row.recompute]
    _insert_streams(new)
    _update_inventory(new)
    _record_sensor_faults(new)
    unbilled.alert((row.cause(packet), packet) for row, packet in new if unbilled.is_in(packet))
    firmware_reports.record((row.cause(packet).context, packet) for row, packet in new)


def _assign_streams_and_recipes(batch: PacketBatch) -> None:
    rows = {row.raw_id: row for row in batch.checkpoints}
    pinned = recipes.pin([(row.device_id, row.device_time) for row in rows.values()])
    parameters = {"recipes": pinned, "raw_ids": list(rows)}
    for raw_id, stream_id, recipe_id in sql.fetch(ASSIGN, parameters):
        rows[raw_id].stream_id = stream_id
        rows[raw_id].recipe_id = recipe_id
    if recomputed := [row for row in batch.checkpoints if row.recompute]:
        set_recipes({(row.device_id, row.device_time, row.stream_id): row.recipe_id for row in recomputed})


def _insert_streams(packets: Packets) -> None:
    partitions.ensure([Stream], (row.device_time for row, _ in packets))
    streams = (
        (row.stream_id, row.raw_id, row.device_id, row.device_time, row.stream_time, row.recipe_id, packet.message_type)
        for row, packet in packets
    )
    sql.copy(Stream, COLUMNS, streams)


def _update_inventory(packets: Packets) -> None:
    reports = [
        inventory.ReportedParts(
            row.cause(packet), row.device_id, row.device_time, row.clock_flagged, packet.modem_firmware
        )
        for row, packet in packets
    ]
    lockouts.after_sim_changes(inventory.record(reports))


def _record_sensor_faults(packets: Packets) -> None:
    faults = [(row, packet, name, code) for row, packet in packets for name, code in packet.sensor_faults.items()]
    latest.record_faults((row.device_id, name, row.device_time, code) for row, _, name, code in faults)
    publish_all(events.SensorFault(row.cause(packet), variable=name, code=code) for row, packet, name, code in faults)
