"""Writes and reads values. Callers deal in names and numbers; which table holds a variable is known only here."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import msgspec
from django.db.models import Model

from apps.core import partitions, sql
from apps.core.envelope import Cause, Context
from apps.core.publishing import publish_all
from apps.telemetry import events
from apps.telemetry.models import DERIVED_TABLES, MEASURED_TABLES, Measurement, Synthesis
from apps.telemetry.models.values import StreamRow

KEY = ["device_id", "device_time", "stream_id"]

Span = tuple[str, datetime, datetime]  # a device, a start and an excluded end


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
        before = by_stream(spans)
        device_ids, times, stream_ids = sql.columns(sample.key for sample in samples)
        for table in (*self.tables, self.generic):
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
        samples: dict[int, Sample] = {}
        if not spans:
            return samples
        for device_id, time, stream_id, values in self._rows(spans, only):
            if sample := samples.get(stream_id):
                sample.values.update(values)
            else:
                samples[stream_id] = Sample(device_id, time, stream_id, values)
        return samples

    def _rows(self, spans: Collection[Span], only: Collection[str] | None) -> Iterator[sql.Row]:
        for table, variables in self.tables.items():
            if wanted := [name for name in variables if only is None or name in only]:
                for row in _select(table, ", ".join(f't."{name.lower()}"' for name in wanted), spans):
                    values = zip(wanted, row[3:], strict=True)
                    yield *row[:3], {name: value for name, value in values if value is not None}
        if only is None or not self.table_of.keys() >= set(only):
            for *key, variable, value in _select(self.generic, "t.variable, t.value", spans):
                if only is None or variable in only:
                    yield *key, {variable: value}


def _select(table: type[Model], columns: str, spans: Collection[Span]) -> list[sql.Row]:
    device_ids, starts, ends = sql.columns(spans)
    # OFFSET 0 keeps the planner to one index probe a span, whatever it believes of the table's size.
    return sql.fetch(
        f"SELECT t.device_id, t.device_time, t.stream_id, {columns}"
        " FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[]) AS s(device_id, since, until),"
        f" LATERAL (SELECT * FROM {table._meta.db_table} WHERE device_id = s.device_id"
        " AND device_time >= s.since AND device_time < s.until AND device_time >= %s AND device_time < %s OFFSET 0) t",
        [device_ids, starts, ends, min(starts), max(ends)],
    )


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


def series(device_id: str, variable: str, start: datetime, end: datetime, limit: int) -> list[sql.Row]:
    """Return the first `limit` (time, value) pairs of a range. Equal times are ordered by value."""
    parts = [f"({select} ORDER BY 1, 2 LIMIT %(limit)s)" for select in _selects_of(variable)]
    parameters = {"device": device_id, "variable": variable, "start": start, "end": end, "limit": limit}
    return sql.fetch(f"{' UNION ALL '.join(parts)} ORDER BY 1, 2 LIMIT %(limit)s", parameters)


def _selects_of(variable: str) -> Iterator[str]:
    """Yield the SQL for a variable's measured, and then its derived, (device_time, value) rows in one span."""
    within = "device_id = %(device)s AND device_time >= %(start)s AND device_time < %(end)s"
    for kind in (MEASURED, DERIVED):
        table = kind.table_of.get(variable, kind.generic)
        column = "value" if table is kind.generic else f'"{variable.lower()}"'
        test = "variable = %(variable)s" if table is kind.generic else f"{column} IS NOT NULL"
        yield f"SELECT device_time, {column} AS value FROM {table._meta.db_table} WHERE {test} AND {within}"


def readings(spans: Sequence[Span], variable: str, others: Sequence[str], flag: str | None) -> list[sql.Row]:
    """Find the times that have the variable, or that have one of the others without the generic variable `flag`.

    A row is the span's number from 1, the time, and the variable's values.
    """
    parts = []
    names = [name for name in (variable, *others, flag) if name]
    for kind in (MEASURED, DERIVED):
        for table in dict.fromkeys(kind.table_of.get(name, kind.generic) for name in names):
            if table is kind.generic:
                value = "CASE WHEN variable = %(variable)s THEN value END"
                test = "variable = ANY(%(names)s)"
                is_flag = "variable = %(flag)s"
            else:
                value = f'"{variable.lower()}"' if variable in kind.tables[table] else "NULL::float8"
                test = " OR ".join(f'"{name.lower()}" IS NOT NULL' for name in names if name in kind.tables[table])
                is_flag = "false"
            parts.append(
                f"SELECT device_time, {value} AS value, {is_flag} AS is_flag FROM {table._meta.db_table}"
                f" WHERE ({test}) AND device_id = s.id AND device_time >= s.since AND device_time < s.until"
                " AND device_time >= %(start)s AND device_time < %(end)s"
            )
    query = (
        "SELECT s.n, r.* FROM unnest(%(ids)s::varchar[], %(starts)s::timestamptz[], %(ends)s::timestamptz[])"
        " WITH ORDINALITY s(id, since, until, n), LATERAL ("
        "SELECT device_time, array_agg(value ORDER BY value) FILTER (WHERE value IS NOT NULL)"
        f" FROM ({' UNION ALL '.join(parts)}) v GROUP BY 1 HAVING count(value) > 0 OR NOT bool_or(is_flag)) r"
    )
    ids, starts, ends = sql.columns(spans)
    ranges = {"ids": ids, "starts": starts, "ends": ends, "start": min(starts), "end": max(ends)}
    return sql.fetch(query, ranges | {"variable": variable, "names": names, "flag": flag or ""})


def extremes(span: Span, variable: str, origin: float, width: float) -> list[tuple[float, float]]:
    """Return the lowest and highest (seconds since 1970, value) of each bucket of `width` seconds."""
    query = (
        "SELECT min(ARRAY[value, time]), max(ARRAY[value, time]) FROM (SELECT date_part('epoch', device_time) AS time,"
        f" value FROM ({' UNION ALL '.join(_selects_of(variable))}) v OFFSET 0) points"
        " GROUP BY floor((time - %(origin)s) / %(width)s)"
    )
    device_id, start, end = span
    parameters = {"device": device_id, "start": start, "end": end, "variable": variable}
    rows = sql.fetch(query, parameters | {"origin": origin, "width": width})
    return [(time, value) for row in rows for value, time in row]
