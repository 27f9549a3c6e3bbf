"""Writes stored values as one Parquet file, with a row for each packet and a column for each variable."""

import tempfile
from collections.abc import Iterable, Iterator
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from apps.telemetry import packets, store

MOST_PACKETS = 30_000  # in memory at once
KEY = pa.schema([("device_id", pa.string()), ("device_time", pa.timestamp("us", "UTC")), ("stream_id", pa.int64())])


def write(spans: Iterable[store.Span], variables: list[str] | None, path: Path) -> int:
    """Return the number of rows. The columns are known only at the end, so the parts wait in a folder until then."""
    names = set(variables or ())
    parts: list[Path] = []
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        for span in _in_parts(spans):
            found = store.by_stream([span], variables).values()
            if samples := sorted((each for each in found if each.values), key=lambda each: each.key):
                own = set().union(*(sample.values for sample in samples))
                names |= own
                keys = [list(column) for column in zip(*(sample.key for sample in samples), strict=True)]
                values = [[sample.values.get(name) for sample in samples] for name in sorted(own)]
                parts.append(Path(folder, f"{len(parts)}.parquet"))
                pq.write_table(pa.table([*keys, *values], _schema(own)), parts[-1], compression="zstd")

        rows = 0
        whole = Path(folder, "whole.parquet")
        with pq.ParquetWriter(whole, _schema(names), compression="zstd") as writer:
            for part in parts:
                table = pa.concat_tables([writer.schema.empty_table(), pq.read_table(part)], promote_options="default")
                writer.write_table(table)
                rows += table.num_rows
                part.unlink()
        whole.replace(path)
    return rows


def _in_parts(spans: Iterable[store.Span]) -> Iterator[store.Span]:
    for device_id, start, end in spans:
        if end - start > timedelta(hours=1) and packets.at_most((device_id, start, end)) > MOST_PACKETS:
            middle = start + (end - start) / 2
            yield from _in_parts([(device_id, start, middle), (device_id, middle, end)])
        else:
            yield device_id, start, end


def _schema(variables: set[str]) -> pa.Schema:
    return pa.schema([*KEY, *((name, pa.float64()) for name in sorted(variables))])
