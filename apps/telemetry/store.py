"""Writes and reads values. Callers deal in names and numbers; which table holds a variable is known only here.

Old rows have moved into blocks, so each reader here adds what those hold to what it finds in the tables.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from operator import itemgetter

import msgspec
from django.db.models import Model

from apps.blocks import reading, writing
from apps.blocks.content import Damaged
from apps.blocks.reading import Blocks
from apps.core import partitions, sql
from apps.core.envelope import Cause, Context
from apps.core.publishing import publish_all
from apps.telemetry import events
from apps.telemetry.models import DERIVED_TABLES, MEASURED_TABLES, Measurement, Synthesis
from apps.telemetry.models.values import StreamRow

KEY = ["device_id", "device_time", "stream_id"]

Span = reading.Span


class Sample(msgspec.Struct, gc=False):
    """Values of one stream."""

    device_id: str
    time: datetime
    stream_id: int
    values: dict[str, float]

    @property
    def key(self) -> tuple[str, datetime, int]:
        return self.device_id, self.time, self.stream_id

    @property
    def span(self) -> Span:
        return self.device_id, self.time, self.time + timedelta.resolution

    @property
    def cause(self) -> Cause:
        return Cause(Context(self.device_id, stream_id=self.stream_id, device_time=self.time))


@dataclass(frozen=True)
class Store:
    """A table for each segment, and a generic one for the variables that have no column."""

    tables: Mapping[type[StreamRow], list[str]]
    generic: type[StreamRow]

    @cached_property
    def table_of(self) -> dict[str, type[StreamRow]]:
        return {variable: table for table, variables in self.tables.items() for variable in variables}

    @cached_property
    def models(self) -> list[type[StreamRow]]:
        return [*self.tables, self.generic]

    def models_of(self, variables: Iterable[str]) -> list[type[StreamRow]]:
        return list(dict.fromkeys(self.table_of.get(name, self.generic) for name in variables))

    def write(self, samples: Sequence[Sample]) -> None:
        present = set().union(*(sample.values for sample in samples))
        wide = {table: [name for name in variables if name in present] for table, variables in self.tables.items()}
        others = present - self.table_of.keys()
        used = [table for table, variables in wide.items() if variables]
        partitions.ensure([*used, self.generic] if others else used, (sample.time for sample in samples))
        for table in used:
            variables = wide[table]
            rows = (
                (sample.device_id, sample.time, sample.stream_id, *map(sample.values.get, variables))
                for sample in samples
                if not sample.values.keys().isdisjoint(variables)
            )
            sql.copy(table, [*KEY, *map(str.lower, variables)], rows)
        if others:
            rows = (
                (sample.device_id, sample.time, sample.stream_id, variable, sample.values[variable])
                for sample in samples
                for variable in sample.values.keys() & others
            )
            sql.copy(self.generic, [*KEY, "variable", "value"], rows)

    def replace(self, samples: Sequence[Sample]) -> None:
        """Write samples in place of whatever their streams had, and publish an event for each that differs."""
        if not samples:
            return
        spans = {sample.span for sample in samples}
        writing.unpack(self.models, spans)
        before = by_stream(spans)
        device_ids, times, stream_ids = sql.columns(sample.key for sample in samples)
        for table in self.models:
            sql.execute(
                f"DELETE FROM {table._meta.db_table} t"
                " USING unnest(%s::varchar[], %s::timestamptz[], %s::int8[]) AS k(device_id, device_time, stream_id)"
                " WHERE (t.device_id, t.device_time, t.stream_id) = (k.device_id, k.device_time, k.stream_id)"
                " AND t.device_time BETWEEN %s AND %s",
                [device_ids, times, stream_ids, min(times), max(times)],
            )
        self.write(samples)
        after = by_stream(spans)
        corrections = []
        for sample in samples:
            old, new = (
                found[sample.stream_id].values if sample.stream_id in found else {} for found in (before, after)
            )
            if old != new:
                corrections.append(events.ValuesCorrected(sample.cause, values=new, replaced=old))
        publish_all(corrections)

    def read(self, spans: Collection[Span], only: Collection[str] | None = None) -> dict[int, Sample]:
        """Return the samples within the spans, by stream id: with all their variables, or `only` some."""
        if not spans:
            return {}
        models = self.models if only is None else self.models_of(only)
        return reading.read(models, spans, lambda blocks: self._samples(spans, only, blocks))

    def misplaced(self, span: Span) -> set[int]:
        """Return the streams with a value in the generic table whose variable has a column. No series would show it."""
        rows = reading.read([self.generic], [span], lambda blocks: _select(self.generic, ["variable"], [span], blocks))
        return {stream_id for _, _, stream_id, variable in rows if variable in self.table_of}

    def put_in_column(self, variable: str, rows: Sequence[sql.Row], start: datetime, end: datetime) -> None:
        """Store (device, time, stream, value) rows of one month beside their streams' other values.

        The caller holds the devices. Their whole month leaves its blocks, so that a further call rewrites none.
        """
        table, column = self.table_of[variable], variable.lower()
        writing.unpack([table], {(device_id, start, end) for device_id, *_ in rows})
        partitions.ensure([table], [start])
        sql.execute(
            f"INSERT INTO {table._meta.db_table} ({', '.join(KEY)}, {column})"
            " SELECT * FROM unnest(%s::varchar[], %s::timestamptz[], %s::int8[], %s::float8[])"
            f" ON CONFLICT ({', '.join(KEY)}) DO UPDATE SET {column} = excluded.{column}",
            sql.columns(rows),
        )

    def _samples(self, spans: Collection[Span], only: Collection[str] | None, blocks: Blocks) -> dict[int, Sample]:
        samples: dict[int, Sample] = {}
        for device_id, time, stream_id, values in self._rows(spans, only, blocks):
            if sample := samples.get(stream_id):
                # Several spans may overlap. Otherwise this is a forgery, which the ledger would not see.
                if len(spans) == 1 and (time != sample.time or not values.keys().isdisjoint(sample.values)):
                    raise Damaged(f"{device_id}, stream_id {stream_id}")
                sample.values.update(values)
            else:
                samples[stream_id] = Sample(device_id, time, stream_id, values)
        return samples

    def _rows(self, spans: Collection[Span], only: Collection[str] | None, blocks: Blocks) -> Iterator[sql.Row]:
        for table, variables in self.tables.items():
            if wanted := [name for name in variables if only is None or name in only]:
                columns = list(enumerate(wanted, len(KEY)))
                for row in _select(table, [name.lower() for name in wanted], spans, blocks):
                    values = {}
                    for index, name in columns:
                        if row[index] is not None:
                            values[name] = row[index]
                    yield row[0], row[1], row[2], values
        if only is None or not self.table_of.keys() >= set(only):
            for *key, variable, value in _select(self.generic, ["variable", "value"], spans, blocks):
                if only is None or variable in only:
                    yield *key, {variable: value}


def _select(table: type[Model], columns: list[str], spans: Collection[Span], blocks: Blocks) -> list[sql.Row]:
    device_ids, starts, ends = sql.columns(spans)
    listed = ", ".join(f't."{name}"' for name in (*KEY, *columns))
    # OFFSET 0 keeps the planner to one index probe a span, whatever it believes of the table's size.
    rows = sql.fetch(
        f"SELECT {listed}"
        " FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[]) AS s(device_id, since, until),"
        f" LATERAL (SELECT * FROM {table._meta.db_table} WHERE device_id = s.device_id"
        " AND device_time >= s.since AND device_time < s.until AND device_time >= %s AND device_time < %s OFFSET 0) t",
        [device_ids, starts, ends, min(starts), max(ends)],
    )
    if blocks:
        for device_id, compacted in zip(device_ids, blocks.rows(table, spans, [*KEY[1:], *columns]), strict=True):
            rows += ((device_id, *row) for row in compacted)
        rows.sort(key=itemgetter(0, 1, 2))
    return rows


MEASURED = Store(MEASURED_TABLES, Measurement)
DERIVED = Store(DERIVED_TABLES, Synthesis)


def read(spans: Collection[Span], only: Collection[str] | None = None) -> list[Sample]:
    """Return each stream's measured and derived values as separate samples."""
    return [*MEASURED.read(spans, only).values(), *DERIVED.read(spans, only).values()]


def by_stream(spans: Collection[Span], only: Collection[str] | None = None) -> dict[int, Sample]:
    """Return each stream's measured and derived values as one sample."""
    samples = MEASURED.read(spans, only)
    for stream_id, derived in DERIVED.read(spans, only).items():
        samples.setdefault(stream_id, derived).values |= derived.values
    return samples


def months() -> list[datetime]:
    """Return the start of each UTC month that may have values."""
    models = [*MEASURED.models, *DERIVED.models]
    in_tables = {partition.start for model in models for partition in partitions.existing(model)}
    return sorted(in_tables.union(*map(reading.months, models)))
