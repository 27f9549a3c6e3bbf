"""What is archived and purged, cut into slices: a day of runs, or a month of any other table."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Min

from apps.core import partitions, sql
from apps.ledger.models import Entry
from apps.observer.models import COMPLETED, PERMANENT_FAILED, PipelineRun
from apps.telemetry.models import (
    DERIVED_TABLES,
    MEASURED_TABLES,
    WINDOW_MODELS,
    Measurement,
    RawPacket,
    Stream,
    Synthesis,
)

RUNS_KEPT = timedelta(days=90)
# Costs are computed from the energy tables, so those stay, or a past bill would read zero.
VALUE_MODELS: list[Any] = [
    RawPacket,
    Stream,
    Measurement,
    Synthesis,
    *(model for model in (*MEASURED_TABLES, *DERIVED_TABLES) if not model._meta.db_table.endswith("_energy")),
]
FINGERPRINT = "count(*), count(*) || ':' || coalesce(sum(hashtextextended(t::text, 0)), 0)"
MONTHS = partitions.PartitionKey()


@dataclass(frozen=True)
class Slice:
    model: Any
    start: datetime
    end: datetime
    partition: partitions.Partition | None = None  # if it is a whole one

    @property
    def table(self) -> str:
        return str(self.model._meta.db_table)

    @property
    def source(self) -> str:
        """Its rows, as `t`, for after FROM."""
        if self.partition:
            return f"{self.partition.name} t"
        column = "end_time"
        if self.model is PipelineRun:  # naming both statuses lets their index serve
            column = f"terminal_status IN ('{COMPLETED}', '{PERMANENT_FAILED}') AND completed_at"
        return f"{self.table} t WHERE {column} >= '{self.start}' AND {column} < '{self.end}'"

    def fingerprint(self) -> tuple[int, str]:
        """How many rows it has now, and a text that changes with any of them."""
        ((rows, text),) = sql.fetch(f"SELECT {FINGERPRINT} FROM {self.source}")
        return rows, text

    def __str__(self) -> str:
        return f"{self.table}/{self.start:{'%Y-%m-%d' if self.model is PipelineRun else '%Y-%m'}}"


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
        for model in models if days else ():
            old = (each for each in partitions.existing(model) if each.end <= now - timedelta(days))
            yield from (Slice(model, each.start, each.end, each) for each in old)
    for model in WINDOW_MODELS.values() if (days := settings.QAPU_KEEP_WINDOWS_DAYS) else ():
        for start in model.objects.datetimes("end_time", "month", tzinfo=UTC):
            if (end := MONTHS.end_of(start)) <= now - timedelta(days):
                yield Slice(model, start, end)
