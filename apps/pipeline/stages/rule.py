"""Stage 6. Runs the rule groups, and stops the pumps that their protections say. Recomputes and imports pass by."""

from functools import cache

from django.utils import timezone

from apps.core import sql
from apps.pipeline import rule_checks
from apps.pipeline.packet_batch import PacketBatch
from apps.rules.evaluation import Observation

# An upload can be longer than a batch, or be divided when one of its packets fails.
UPLOADS_GOING_ON = """
    SELECT DISTINCT c.device_id, c.stream_time FROM pipeline_checkpoints c
    LEFT JOIN pipeline_batches b ON b.id = c.batch_id
    WHERE c.device_id = ANY(%(devices)s) AND c.raw_id <> ALL(%(raw_ids)s) AND NOT (c.recompute OR c.imported)
      AND (c.batch_id IS NULL OR b.state = 'running')
"""


def run(batch: PacketBatch) -> None:
    observations = [
        Observation(cause, t.device_id, t.device_time, t.stream_time, t.clock_flagged, values, packet.unknown_bits)
        for t, packet, cause, values in zip(batch.checkpoints, batch.packets, batch.causes, batch.values, strict=True)
        if not (t.recompute or t.imported)
    ]

    @cache
    def uploads_going_on() -> set[sql.Row]:
        own = {"devices": list(batch.device_ids), "raw_ids": [checkpoint.raw_id for checkpoint in batch.checkpoints]}
        return set(sql.fetch(UPLOADS_GOING_ON, own))

    if observations:
        rule_checks.apply_packets(observations, timezone.now(), has_more=lambda upload: upload in uploads_going_on())
