from django.db import models

from apps.core.models import Created, Updated
from apps.core.partitions import PartitionTraceField

COMPLETED, PERMANENT_FAILED = "completed", "permanent_failed"


class PipelineRun(Created):
    """One packet's way through the chain, written once when it ends. A stage's time is that of its whole batch."""

    stream_id = models.BigIntegerField(null=True)
    started_at = models.DateTimeField()
    completed_at = models.DateTimeField()
    ingest_process_ms = models.IntegerField(null=True)
    stream_process_ms = models.IntegerField(null=True)
    calibration_process_ms = models.IntegerField(null=True)
    raw_writer_process_ms = models.IntegerField(null=True)
    synthesis_process_ms = models.IntegerField(null=True)
    window_process_ms = models.IntegerField(null=True)
    rule_process_ms = models.IntegerField(null=True)
    end_to_end_ms = models.IntegerField()
    retry_total = models.IntegerField()
    attempt_total = models.IntegerField()
    error_total = models.IntegerField()
    cleanup_done = models.BooleanField()
    error_rate_pct = models.DecimalField(max_digits=5, decimal_places=2)
    trace_id = PartitionTraceField(max_length=64, db_collation="C")
    start_event = models.CharField(max_length=64)
    device_id = models.CharField(max_length=21, db_collation="C")
    terminal_status = models.CharField(max_length=24, choices=[(name, name) for name in (COMPLETED, PERMANENT_FAILED)])
    failed_stage = models.CharField(max_length=40, null=True)
    buffer_key = models.CharField(max_length=80, null=True)

    class Meta:
        db_table = "observer_pipeline_runs"
        verbose_name = "run"
        constraints = [models.UniqueConstraint(fields=["trace_id"], name="one_run_a_trace")]
        indexes = [
            models.Index(fields=[field, "completed_at"], name=f"runs_by_{field}")
            for field in ("device_id", "terminal_status", "error_rate_pct", "failed_stage")
        ]

    def __str__(self) -> str:
        return self.trace_id


class CompletedCount(Updated):
    """How many packets have completed. Runs are too many to count, and do not stay; each slot has its own row."""

    slot = models.SmallIntegerField(primary_key=True)
    packets = models.BigIntegerField()

    class Meta:
        db_table = "observer_counts"

    def __str__(self) -> str:
        return f"Slot {self.slot}"


class DailySummary(Updated):
    """The runs of one UTC day. It stays when they are purged."""

    day = models.DateField(primary_key=True)
    completed = models.BigIntegerField()
    failed = models.BigIntegerField()
    retries = models.BigIntegerField()
    devices = models.IntegerField()
    slowest_ms = models.IntegerField("slowest (ms)")
    mean_ms = models.JSONField("mean times (ms)")

    class Meta:
        db_table = "observer_daily_summaries"
        verbose_name_plural = "daily summaries"

    def __str__(self) -> str:
        return str(self.day)
