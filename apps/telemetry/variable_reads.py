"""Reads one variable at a time, for series, charts and amounts. Like `store`, it reads both tables and blocks."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import filterfalse, product, repeat

from apps.blocks import reading
from apps.blocks.content import Content, Listed
from apps.blocks.reading import Blocks
from apps.blocks.times import all_from_microseconds, from_microseconds, to_microseconds
from apps.core import sql
from apps.telemetry import imported_intervals
from apps.telemetry.models import ImportedInterval
from apps.telemetry.models.values import GenericRow, StreamRow
from apps.telemetry.shares import Reading
from apps.telemetry.store import DERIVED, MEASURED, Span

Points = tuple[list[int], list[float]]  # times in microseconds and in order, and their values
Extremes = tuple[tuple[float, float], tuple[float, float]]  # the lowest and the highest (value, seconds)


def _tables_of(*variables: str) -> list[type[StreamRow]]:
    return [*MEASURED.models_of(variables), *DERIVED.models_of(variables)]


def _column(table: type[StreamRow], variable: str) -> str:
    return "value" if issubclass(table, GenericRow) else variable.lower()


def _selects_of(variable: str) -> Iterator[str]:
    """Yield the SQL for a variable's measured, and then its derived, (device_time, value) rows in one span."""
    within = "device_id = %(device)s AND device_time >= %(start)s AND device_time < %(end)s"
    for table in _tables_of(variable):
        column = f'"{_column(table, variable)}"'
        test = "variable = %(variable)s" if issubclass(table, GenericRow) else f"{column} IS NOT NULL"
        yield f"SELECT device_time, {column} AS value FROM {table._meta.db_table} WHERE {test} AND {within}"


def _points_in(content: Content, table: type[StreamRow], variable: str, start: int, end: int) -> Points:
    if issubclass(table, GenericRow):
        kept = [index for index, name in enumerate(content.values("variable", start, end)) if name == variable]
        values = content.values("value", start, end) if kept else []
    elif variable.lower() in content.names:
        values = content.values(variable.lower(), start, end)
        if None not in values:
            return content.times[start:end], values
        kept = [index for index, value in enumerate(values) if value is not None]
    else:
        return [], []
    return [content.times[start + index] for index in kept], [values[index] for index in kept]


def _points_within(block: Listed, table: type[StreamRow], variable: str, span: Span) -> Points:
    content = Content(table, block)
    if _column(table, variable) not in content.names:
        return [], []
    return _points_in(content, table, variable, *content.between(*span[1:]))


def series(device_id: str, variable: str, start: datetime, end: datetime, limit: int) -> list[sql.Row]:
    """Return the first `limit` (time, value) pairs of a range. Equal times are ordered by value."""
    parts = [f"({select} ORDER BY 1, 2 LIMIT %(limit)s)" for select in _selects_of(variable)]
    parameters = {"device": device_id, "variable": variable, "start": start, "end": end, "limit": limit}
    span = device_id, start, end

    def work(blocks: Blocks) -> list[sql.Row]:
        rows = sql.fetch(f"{' UNION ALL '.join(parts)} ORDER BY 1, 2 LIMIT %(limit)s", parameters)
        listed = [(block, table) for table in _tables_of(variable) for block in blocks.within(table, span)]
        compacted: list[tuple[int, float]] = []
        for block, table in sorted(listed, key=lambda each: each[0].first_time):
            if len(compacted) >= limit:
                compacted = sorted(compacted)[:limit]
                if compacted[-1][0] < to_microseconds(block.first_time):
                    break
            compacted += zip(*_points_within(block, table, variable, span), strict=True)
        rows += ((from_microseconds(time), value) for time, value in sorted(compacted)[:limit])
        return sorted(rows)[:limit]

    return reading.read(_tables_of(variable), [span], work)


def extremes(span: Span, variable: str, origin: float, width: float) -> list[tuple[float, float]]:
    """Return the lowest and highest (seconds since 1970, value) of each bucket of `width` seconds."""
    query = (
        "SELECT floor((time - %(origin)s) / %(width)s), min(ARRAY[value, time]), max(ARRAY[value, time])"
        " FROM (SELECT date_part('epoch', device_time) AS time,"
        f" value FROM ({' UNION ALL '.join(_selects_of(variable))}) v OFFSET 0) points GROUP BY 1"
    )
    device_id, start, end = span
    parameters = {"device": device_id, "start": start, "end": end, "variable": variable}

    def work(blocks: Blocks) -> list[tuple[float, float]]:
        buckets: dict[int, list[tuple[float, float]]] = defaultdict(list)
        for bucket, lowest, highest in sql.fetch(query, parameters | {"origin": origin, "width": width}):
            buckets[int(bucket)] += tuple(lowest), tuple(highest)
        for table in _tables_of(variable):
            for block in blocks.within(table, span):
                for bucket, both in _extremes_of(_points_within(block, table, variable, span), origin, width):
                    buckets[bucket] += both
        return [(time, value) for _, found in sorted(buckets.items()) for value, time in (min(found), max(found))]

    return reading.read(_tables_of(variable), [span], work)


def _extremes_of(points: Points, origin: float, width: float) -> Iterator[tuple[int, Extremes]]:
    """As in the SQL, the earliest of equal values is the lowest, and the latest is the highest."""

    def bucket_of(time: int) -> int:
        return math.floor((time / 1e6 - origin) / width)

    times, values = points
    start = 0
    while start < len(times):
        bucket = bucket_of(times[start])
        end = bisect_right(times, bucket, start, key=bucket_of)
        own = values[start:end]
        lowest = start + own.index(min(own))
        highest = end - 1 - own[::-1].index(max(own))
        yield bucket, ((values[lowest], times[lowest] / 1e6), (values[highest], times[highest] / 1e6))
        start = end


def readings(spans: Sequence[Span], variable: str, others: Sequence[str], flag: str | None) -> list[list[Reading]]:
    """Find each span's times that have the variable, or that have one of the others without the generic `flag`."""
    names = [name for name in (variable, *others, flag) if name]

    def work(blocks: Blocks) -> list[list[Reading]]:
        rows = _reading_rows(spans, variable, names, flag)
        if blocks:
            rows = _add_compacted(rows, blocks, spans, variable, names, flag)
        ends = imported_intervals.ends_in(blocks, spans, variable)
        found: list[list[Reading]] = [[] for _ in spans]
        for number, time, values, is_flagged in rows:
            if values or not is_flagged:
                own_ends = ends[number - 1]  # It is mostly empty, and a time is slow to hash.
                found[number - 1].append(Reading(time, values or (), own_ends.get(time) if own_ends else None))
        return found

    return reading.read([*_tables_of(*names), ImportedInterval], spans, work)


def _reading_rows(spans: Sequence[Span], variable: str, names: list[str], flag: str | None) -> list[sql.Row]:
    parts = []
    for kind in (MEASURED, DERIVED):
        for table in kind.models_of(names):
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
        "SELECT device_time, array_agg(value ORDER BY value) FILTER (WHERE value IS NOT NULL), bool_or(is_flag)"
        f" FROM ({' UNION ALL '.join(parts)}) v GROUP BY 1) r"
    )
    ids, starts, ends = sql.columns(spans)
    ranges = {"ids": ids, "starts": starts, "ends": ends, "start": min(starts), "end": max(ends)}
    return sql.fetch(query, ranges | {"variable": variable, "names": names, "flag": flag or ""})


def _add_compacted(
    rows: list[sql.Row], blocks: Blocks, spans: Sequence[Span], variable: str, names: list[str], flag: str | None
) -> list[sql.Row]:
    """The values of one time may lie partly in a table and partly in a block."""
    amounts: list[dict[int, Sequence[float]]] = [{} for _ in spans]
    flagged: list[set[int]] = [set() for _ in spans]
    for table in _tables_of(*names):
        held = [name for name in dict.fromkeys(names) if table in _tables_of(name)]
        for content, ranges in blocks.ranges(table, spans, having={_column(table, name) for name in held}):
            for name, (index, start, end) in product(held, ranges):
                times, values = _points_in(content, table, name, start, end)
                own = amounts[index]
                if name == variable and own.keys().isdisjoint(times) and len(set(times)) == len(times):
                    own.update(zip(times, zip(values), strict=True))
                elif name == variable:
                    for time, value in zip(times, values, strict=True):
                        own[time] = sorted([*own[time], value]) if own.get(time) else [value]
                else:
                    own |= dict.fromkeys(filterfalse(own.__contains__, times), ())
                if name == flag and issubclass(table, GenericRow):
                    flagged[index].update(times)
    merged: list[sql.Row] = []
    for number, when, values, is_flagged in rows:
        time = to_microseconds(when)
        if (more := amounts[number - 1].pop(time, None)) is not None:
            values, is_flagged = sorted([*(values or ()), *more]), is_flagged or time in flagged[number - 1]
        merged.append((number, when, values, is_flagged))
    for number, (own, flags) in enumerate(zip(amounts, flagged, strict=True), 1):
        merged += zip(repeat(number), all_from_microseconds(own), own.values(), map(flags.__contains__, own))
    return merged
