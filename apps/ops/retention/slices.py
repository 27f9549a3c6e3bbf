"""What is archived and purged, cut into slices: a day of runs, or a month of any other table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.db.models import Min, Model

from apps.blocks import columns, reading
from apps.core import partitions, sql
from apps.ledger.models import Entry
from apps.observer.models import COMPLETED, PERMANENT_FAILED, PipelineRun
from apps.telemetry import models as telemetry

RUNS_KEPT = timedelta(days=90)
SEGMENT_MODELS = [*telemetry.MEASURED_TABLES, *telemetry.DERIVED_TABLES]
# Costs are computed from the energy tables, so those stay, or a past bill would read zero.
VALUE_MODELS: list[type[Model]] = [
    telemetry.RawPacket,
    telemetry.Stream,
    telemetry.Measurement,
    telemetry.Synthesis,
    *(model for model in SEGMENT_MODELS if not model._meta.db_table.endswith("_energy")),
]
FINGERPRINT = "count(*), coalesce(sum(hashtextextended(t::text, 0)), 0)"
BLOCKS_FINGERPRINT = "coalesce(sum(rows), 0), coalesce(sum(hashtextextended(checksum::text, 0)), 0)"


@dataclass(frozen=True)
class Slice:
    model: type[Model]
    start: datetime
    end: datetime
    partition: partitions.Partition | None = None  # set if it has one; a compacted month has only blocks

    @property
    def table(self) -> str:
        return self.model._meta.db_table

    @property
    def source(self) -> str:
        """The SQL that follows FROM to select its rows as `t`."""
        if self.partition:
            return f"{self.partition.name} t"
        if self.model is PipelineRun:  # Naming both statuses lets PostgreSQL use their index.
            column = f"terminal_status IN ('{COMPLETED}', '{PERMANENT_FAILED}') AND completed_at"
        else:
            column = columns.time_of(self.model) if partitions.partition_key(self.model) else "end_time"
        return f"{self.table} t WHERE {column} >= '{self.start}' AND {column} < '{self.end}'"

    @property
    def blocks(self) -> str:
        """The SQL that follows FROM to select its blocks."""
        return f"blocks WHERE table_name = '{self.table}' AND last_time >= '{self.start}' AND last_time < '{self.end}'"

    def refreshed(self) -> "Slice":
        """Return it with the partition that it has now. A compaction drops one, and a restore makes one."""
        if self.model is PipelineRun or not partitions.partition_key(self.model):
            return self
        by_start = {each.start: each for each in partitions.existing(self.model)}
        return replace(self, partition=by_start.get(self.start))

    def fingerprint(self, *, deleting: bool = False) -> tuple[int, str]:
        """Return the number of its rows, and a text that changes with any of them.

        With `deleting`, its blocks are deleted, and so are its rows unless they are a partition, which is dropped.
        """
        rows = f"DELETE FROM {self.source} RETURNING t.*" if deleting and not self.partition else None
        blocks = f"DELETE FROM {self.blocks} RETURNING rows, checksum" if deleting else None
        ((in_table, table_sum, in_blocks, blocks_sum),) = sql.fetch(
            f"WITH own AS ({rows or f'SELECT * FROM {self.source}'}),"
            f" compacted AS ({blocks or f'SELECT rows, checksum FROM {self.blocks}'})"
            f" SELECT * FROM (SELECT {FINGERPRINT} FROM own t) a, (SELECT {BLOCKS_FINGERPRINT} FROM compacted) b"
        )
        return in_table + in_blocks, f"{in_table + in_blocks}:{table_sum + blocks_sum}"

    def __str__(self) -> str:
        period = f"{self.start:%Y-%m-%d}" if self.model is PipelineRun else f"{self.start:%Y-%m}"
        return f"{self.table}/{period}"


def to_archive(now: datetime) -> list[Slice]:
    """Runs are archived when their day has ended, and the rest when it is about to be purged."""
    return [*_run_days(now - timedelta(minutes=5)), *_months(now)]


def to_purge(now: datetime) -> list[Slice]:
    return [*_run_days(now - RUNS_KEPT), *_months(now)]


def _run_days(before: datetime) -> Iterator[Slice]:
    day = datetime(2000, 1, 1, tzinfo=UTC)
    while found := [time for status in (COMPLETED, PERMANENT_FAILED) if (time := _first_run(status, day))]:
        start = min(found).replace(hour=0, minute=0, second=0, microsecond=0)
        if (day := start + timedelta(1)) > before:
            return
        yield Slice(PipelineRun, start, day)


def _first_run(status: str, since: datetime) -> datetime | None:
    runs = PipelineRun.objects.filter(terminal_status=status, completed_at__gte=since)
    return runs.aggregate(first=Min("completed_at"))["first"]


def _months(now: datetime) -> Iterator[Slice]:
    for models, days in ((VALUE_MODELS, settings.QAPU_KEEP_VALUES_DAYS), ([Entry], settings.QAPU_KEEP_LEDGER_DAYS)):
        if days:
            for model in models:
                in_table = {each.start: each for each in partitions.existing(model)}
                for start in sorted({*in_table, *reading.months(model)}):
                    if (end := partitions.MONTHS.end_of(start)) <= now - timedelta(days):
                        yield Slice(model, start, end, in_table.get(start))
    if days := settings.QAPU_KEEP_WINDOWS_DAYS:
        for model in telemetry.WINDOW_MODELS.values():
            for start in model.objects.datetimes("end_time", "month", tzinfo=UTC):
                if (end := partitions.MONTHS.end_of(start)) <= now - timedelta(days):
                    yield Slice(model, start, end)
