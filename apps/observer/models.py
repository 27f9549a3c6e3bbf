from django.db import models
from django.utils.translation import gettext_lazy as _

from apps.core.models import Created, Updated
from apps.core.partitions import PartitionTraceField

COMPLETED, PERMANENT_FAILED = "completed", "permanent_failed"


class PipelineRun(Created):
    """One packet's way through the chain, written once when it ends. A stage's time is that of its whole batch."""

    stream_id = models.BigIntegerField(_("stream id"), null=True)
    started_at = models.DateTimeField(_("started at"))
    completed_at = models.DateTimeField(_("completed at"))
    ingest_process_ms = models.IntegerField(_("ingest process ms"), null=True)
    stream_process_ms = models.IntegerField(_("stream process ms"), null=True)
    calibration_process_ms = models.IntegerField(_("calibration process ms"), null=True)
    raw_writer_process_ms = models.IntegerField(_("raw writer process ms"), null=True)
    synthesis_process_ms = models.IntegerField(_("synthesis process ms"), null=True)
    window_process_ms = models.IntegerField(_("window process ms"), null=True)
    rule_process_ms = models.IntegerField(_("rule process ms"), null=True)
    end_to_end_ms = models.IntegerField(_("end to end ms"))
    retry_total = models.IntegerField(_("retry total"))
    attempt_total = models.IntegerField(_("attempt total"))
    error_total = models.IntegerField(_("error total"))
    cleanup_done = models.BooleanField(_("cleanup done"))
    error_rate_pct = models.DecimalField(_("error rate pct"), max_digits=5, decimal_places=2)
    trace_id = PartitionTraceField(_("trace id"), max_length=64, db_collation="C")
    start_event = models.CharField(_("start event"), max_length=64)
    device_id = models.CharField(_("device id"), max_length=21, db_collation="C")
    terminal_status = models.CharField(
        _("terminal status"),
        max_length=24,
        choices={COMPLETED: _("completed"), PERMANENT_FAILED: _("permanent_failed")},
    )
    failed_stage = models.CharField(_("failed stage"), max_length=40, null=True)
    buffer_key = models.CharField(_("buffer key"), max_length=80, null=True)

    class Meta:
        db_table = "observer_pipeline_runs"
        verbose_name = _("run")
        verbose_name_plural = _("runs")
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


class DailySummary(Updated):
    """The runs of one UTC day. It stays when they are purged."""

    day = models.DateField(_("day"), primary_key=True)
    completed = models.BigIntegerField(_("completed"))
    failed = models.BigIntegerField(_("failed"))
    retries = models.BigIntegerField(_("retries"))
    devices = models.IntegerField(_("devices"))
    slowest_ms = models.IntegerField(_("slowest (ms)"))
    mean_ms = models.JSONField(_("mean times (ms)"))

    class Meta:
        db_table = "observer_daily_summaries"
        verbose_name = _("daily summary")
        verbose_name_plural = _("daily summaries")

    def __str__(self) -> str:
        return str(self.day)
