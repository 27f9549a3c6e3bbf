"""Writes and reads values. Callers deal in names and numbers; which table holds a variable is known only here."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import msgspec

from apps.core import partitions, sql
from apps.core.envelope import Cause, Context
from apps.core.publishing import publish_all
from apps.telemetry import events
from apps.telemetry.models import DERIVED_TABLES, MEASURED_TABLES, Measurement, Synthesis

KEY = {"device_id": "varchar", "device_time": "timestamptz", "stream_id": "int8"}

INSTANT = timedelta(microseconds=1)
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
        return self.device_id, self.time, self.time + INSTANT

    @property
    def cause(self) -> Cause:
        return Cause(Context(self.device_id, stream_id=self.stream_id, device_time=self.time))


@dataclass(frozen=True)
class Store:
    """A table for each segment, and a generic one for the variables that have no column."""

    tables: Mapping[Any, list[str]]
    generic: Any

    @cached_property
    def table_of(self) -> dict[str, Any]:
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
            sql.copy(table, KEY | {variable.lower(): "float8" for variable in variables}, rows)
        if others:
            rows = (
                (sample.device_id, sample.time, sample.stream_id, variable, sample.values[variable])
                for sample in samples
                for variable in sample.values.keys() & others
            )
            sql.copy(self.generic, KEY | {"variable": "varchar", "value": "float8"}, rows)

    def replace(self, samples: Sequence[Sample]) -> None:
        """Write samples in place of whatever their streams had, and announce each that differs."""
        if not samples:
            return
        spans = {(sample.device_id, sample.time, sample.time + INSTANT) for sample in samples}
        before = by_stream(spans)
        device_ids, times, stream_ids = sql.columns((s.device_id, s.time, s.stream_id) for s in samples)
        for table in (*self.tables, self.generic):
            sql.execute(
                f"DELETE FROM {table._meta.db_table} t"
                " USING unnest(%s::varchar[], %s::timestamptz[], %s::int8[]) AS k(device_id, device_time, stream_id)"
                " WHERE (t.device_id, t.device_time, t.stream_id) = (k.device_id, k.device_time, k.stream_id)"
                " AND t.device_time BETWEEN %s AND %s",
                [device_ids, times, stream_ids, min(times), max(times)],
            )
        self.write(samples)
        publish_all(_corrections(samples, before, by_stream(spans)))

    def read(self, spans: Collection[Span], only: Collection[str] | None = None) -> dict[int, Sample]:
        """The samples within the spans, by stream id: with all their variables, or `only` some."""
        samples: dict[int, Sample] = {}
        for device_id, time, stream_id, values in self._rows(spans, only) if spans else ():
            if sample := samples.get(stream_id):
                sample.values.update(values)
            else:
                samples[stream_id] = Sample(device_id, time, stream_id, values)
        return samples

    def _rows(self, spans: Collection[Span], only: Collection[str] | None) -> Iterator[sql.Row]:
        for table, variables in self.tables.items():
            if wanted := [name for name in variables if only is None or name in only]:
                for row in _select(table, ", ".join(f't."{name.lower()}"' for name in wanted), spans):
                    yield *row[:3], {n: value for n, value in zip(wanted, row[3:], strict=True) if value is not None}
        if only is None or not self.table_of.keys() >= set(only):
            for *key, variable, value in _select(self.generic, "t.variable, t.value", spans):
                if only is None or variable in only:
                    yield *key, {variable: value}

    def points(self, device_id: str, variable: str, within: Mapping[str, datetime], limit: int) -> list[sql.Row]:
        rows, column = self.generic.objects.filter(variable=variable), "value"
        if table := self.table_of.get(variable):
            column = variable.lower()
            rows = table.objects.filter(**{f"{column}__isnull": False})
        rows = rows.filter(device_id=device_id, **within).order_by("device_time", column)
        return list(rows.values_list("device_time", column)[:limit])


def _select(table: Any, columns: str, spans: Collection[Span]) -> list[sql.Row]:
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
    """Measured and derived values alike, a sample for each kind that a stream has."""
    return [*MEASURED.read(spans, only).values(), *DERIVED.read(spans, only).values()]


def by_stream(spans: Collection[Span], only: Collection[str] | None = None) -> dict[int, Sample]:
    """All that each stream has: its measured and derived values together."""
    samples = MEASURED.read(spans, only)
    for stream_id, derived in DERIVED.read(spans, only).items():
        samples.setdefault(stream_id, derived).values |= derived.values
    return samples


def _corrections(
    samples: Sequence[Sample], before: dict[int, Sample], after: dict[int, Sample]
) -> Iterator[events.ValuesCorrected]:
    for sample in samples:
        old, new = (found[sample.stream_id].values if sample.stream_id in found else {} for found in (before, after))
        if old != new:
            cause = Cause(Context(sample.device_id, stream_id=sample.stream_id, device_time=sample.time))
            yield events.ValuesCorrected(cause, values=new, replaced=old)


def series(device_id: str, variable: str, start: datetime | None, end: datetime | None, limit: int) -> list[sql.Row]:
    """The first `limit` (time, value) pairs of a range. Equal times are ordered by value."""
    within = {name: time for name, time in (("device_time__gte", start), ("device_time__lt", end)) if time}
    points = [point for kind in (MEASURED, DERIVED) for point in kind.points(device_id, variable, within, limit)]
    return sorted(points)[:limit]


def _values(variable: str) -> str:
    """SQL for the (device_time, value) rows of one variable in one span, measured and derived alike."""
    parts = []
    for kind in (MEASURED, DERIVED):
        table = kind.table_of.get(variable, kind.generic)
        column, test = (
            ("value", "variable = %(variable)s") if table is kind.generic else (f'"{variable.lower()}"', "true")
        )
        parts.append(
            f"SELECT device_time, {column} AS value FROM {table._meta.db_table} WHERE {test} AND {column} IS NOT NULL"
            " AND device_id = %(device)s AND device_time >= %(start)s AND device_time < %(end)s"
        )
    return f"({' UNION ALL '.join(parts)}) v"


def readings(spans: Sequence[Span], variable: str, others: Sequence[str], veto: str | None) -> list[sql.Row]:
    """The times that have the variable, or one of the others without `veto`, which is a generic variable.

    A row is the span's number from 1, the time, and the variable's values.
    """
    parts, names = [], (variable, *others, *filter(None, [veto]))
    for kind in (MEASURED, DERIVED):
        for table in dict.fromkeys(kind.table_of.get(name, kind.generic) for name in names):
            if table is kind.generic:
                value, test = "CASE WHEN variable = %(variable)s THEN value END", "variable = ANY(%(names)s)"
                is_veto = "variable = %(veto)s"
            else:
                value = f'"{variable.lower()}"' if variable in kind.tables[table] else "NULL::float8"
                test = " OR ".join(f'"{name.lower()}" IS NOT NULL' for name in names if name in kind.tables[table])
                is_veto = "false"
            parts.append(
                f"SELECT device_time, {value} AS value, {is_veto} AS is_veto FROM {table._meta.db_table}"
                f" WHERE ({test}) AND device_id = s.id AND device_time >= s.since AND device_time < s.until"
                " AND device_time >= %(start)s AND device_time < %(end)s"
            )
    query = (
        "SELECT s.n, r.* FROM unnest(%(ids)s::varchar[], %(starts)s::timestamptz[], %(ends)s::timestamptz[])"
        " WITH ORDINALITY s(id, since, until, n), LATERAL ("
        "SELECT device_time, array_agg(value ORDER BY value) FILTER (WHERE value IS NOT NULL)"
        f" FROM ({' UNION ALL '.join(parts)}) v GROUP BY 1 HAVING count(value) > 0 OR NOT bool_or(is_veto)) r"
    )
    ids, starts, ends = sql.columns(spans)
    ranges = {"ids": ids, "starts": starts, "ends": ends, "start": min(starts), "end": max(ends)}
    return sql.fetch(query, ranges | {"variable": variable, "names": list(names), "veto": veto or ""})


def extremes(spans: Collection[Span], variable: str, origin: float, width: float) -> list[tuple[float, float]]:
    """The lowest and highest (seconds since 1970, value) of each stretch of `width` seconds."""
    query = (
        "SELECT min(ARRAY[value, time]), max(ARRAY[value, time])"
        f" FROM (SELECT date_part('epoch', device_time) AS time, value FROM {_values(variable)} OFFSET 0) points"
        " GROUP BY floor((time - %(origin)s) / %(width)s)"
    )
    shared = {"variable": variable, "origin": origin, "width": width}
    rows = [
        row for d, start, end in spans for row in sql.fetch(query, shared | {"device": d, "start": start, "end": end})
    ]
    return [(time, value) for row in rows for value, time in row]
