"""Stage 6. Runs the rule groups, and stops a pump whose protection is true. Recomputes and imports are skipped."""

from functools import cache

from django.utils import timezone

from apps.core import sql
from apps.pipeline import rule_checks
from apps.pipeline.packet_batch import CheckpointRow, PacketBatch
from apps.rules.evaluation import Observation

# An upload can be longer than a batch, or be divided when one of its packets fails.
# Each part fits one of the table's indexes, so that a stop does not wait for a scan of other devices' backlog.
UNFINISHED_UPLOADS = """
    SELECT DISTINCT device_id, stream_time FROM (
        SELECT * FROM pipeline_checkpoints WHERE batch_id IS NULL AND backlog
        UNION ALL SELECT * FROM pipeline_checkpoints WHERE batch_id IS NULL AND NOT backlog
        UNION ALL SELECT * FROM pipeline_checkpoints
        WHERE batch_id = ANY(ARRAY(SELECT id FROM pipeline_batches WHERE state = 'running'))
    ) unfinished
    WHERE device_id = ANY(%(devices)s) AND raw_id <> ALL(%(raw_ids)s) AND NOT recompute AND NOT imported
"""


def run(batch: PacketBatch) -> None:
    batch.fetch_all_parts()
    packets = zip(batch.checkpoints, batch.packets, batch.causes, batch.values, strict=True)
    observations = [
        Observation(
            cause, row.device_id, row.device_time, row.stream_time, row.clock_flagged, values, sent.unknown_bits
        )
        for row, sent, cause, values in packets
        if not (row.recompute or row.imported)
    ]

    @cache
    def unfinished_uploads() -> set[sql.Row]:
        own = {"devices": list(batch.device_ids), "raw_ids": [row.raw_id for row in batch.checkpoints]}
        return set(sql.fetch(UNFINISHED_UPLOADS, own))

    if observations:
        rule_checks.apply_packets(observations, timezone.now(), has_more=lambda upload: upload in unfinished_uploads())


def run_without_history(checkpoints: list[CheckpointRow]) -> None:
    """Judge packets that a damaged block keeps from this stage, by the values that they give on their own.

    A pump's next packets would look back into the same block, so it would have no protection until that is restored.
    """

    def judge() -> None:
        batch = PacketBatch(checkpoints)
        measured = zip(batch.recipes, batch.measurements, strict=True)
        batch.values = [values | recipe.derive(values, {}, {}).values for recipe, values in measured]
        run(batch)

    if not any(row.recompute or row.imported for row in checkpoints):
        sql.try_in_savepoint(judge)
