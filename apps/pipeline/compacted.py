"""Finds the neighbours of a reading that have moved into blocks. The caller holds the devices' locks.

Only a reading that booking changes goes back into its table. Writing a block again is slow, and the first packet of a
pump's season, which may call for a stop, has its neighbour in one.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import islice

from apps.blocks import writing
from apps.blocks.reading import Blocks, Span
from apps.blocks.times import END, EPOCH
from apps.core import sql
from apps.pipeline.models import CounterReading
from apps.telemetry import store

CounterId = tuple[str, str]  # a device, and an energy, water or rain
INSTANT = timedelta.resolution


def unpack_at(times: Collection[tuple[str, datetime]]) -> None:
    if times:
        writing.unpack([CounterReading], {(device_id, time, time + INSTANT) for device_id, time in times})


def readings_around(
    ranges: Mapping[CounterId, tuple[datetime, datetime]],
    in_table: Mapping[CounterId, list[datetime]],
    ahead: int,
    names: Sequence[str],
) -> dict[CounterId, list[sql.Row]]:
    """Return the readings of each range, the one before it and so many after it, unless the table has nearer ones."""
    searched: dict[CounterId, Span] = {}
    for counter, (first, last) in ranges.items():
        times = in_table.get(counter, [])
        later = [time for time in times if time > last]
        start = max((time for time in times if time < first), default=EPOCH)
        searched[counter] = counter[0], start, max(later) + INSTANT if len(later) >= ahead else END
    blocks = Blocks.find([CounterReading], searched.values())
    found = {}
    for counter, (first, last) in ranges.items():
        device_id, start, end = searched[counter]
        if blocks.within(CounterReading, searched[counter]):
            where = {"energy": counter[1]}
            before = blocks.scan(CounterReading, (device_id, start, first), ["device_time"], where, backwards=True)
            after = blocks.scan(CounterReading, (device_id, last + INSTANT, end), ["device_time"], where)
            near = [first, last, *(time for (time,) in (*islice(before, 1), *islice(after, ahead)))]
            found[counter] = _readings(blocks, counter, min(near), max(near), names)
    return found


def readings_to_next_amount(
    energy: str, ranges: Sequence[tuple[str, datetime, datetime]], names: Sequence[str]
) -> list[list[sql.Row]]:
    """Return the readings from the start of each range up to the next after it that was counted from an earlier one."""
    blocks = Blocks.find([CounterReading], [(device_id, first, END) for device_id, first, _ in ranges])
    if not blocks:
        return [[] for _ in ranges]
    found = []
    for device_id, first, last in ranges:
        span = device_id, last + INSTANT, END
        later = blocks.scan(CounterReading, span, ["device_time", "since"], {"energy": energy})
        until = next((time for time, since in later if since), last)
        found.append(_readings(blocks, (device_id, energy), first, until, names))
    return found


def _readings(
    blocks: Blocks, counter: CounterId, first: datetime, last: datetime, names: Sequence[str]
) -> list[sql.Row]:
    span = counter[0], first, last + INSTANT
    return [row[1:] for row in blocks.scan(CounterReading, span, ["device_time", *names], {"energy": counter[1]})]


def last_readings(energy: str, spans: Sequence[Span], but_streams: Collection[int]) -> list[datetime | None]:
    """Return the last time in each span at which a block has an amount, a flag or a counter's reading of an energy."""
    amounts = store.DERIVED.table_of[f"{energy}_DELTA"]
    names = ["device_time", "stream_id", f"{energy}_delta".lower(), f"{energy}_partial".lower()]
    blocks = Blocks.find([amounts, CounterReading], spans)
    found = []
    for span in spans:
        rows = blocks.scan(amounts, span, names, backwards=True)
        booked = (row for row in rows if row[1] not in but_streams and row[2:] != (None, None))
        counted = blocks.scan(CounterReading, span, ["device_time"], {"energy": energy}, backwards=True)
        found.append(max((row[0] for row in (*islice(booked, 1), *islice(counted, 1))), default=None))
    return found
