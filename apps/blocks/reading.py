"""Reads the rows that are in blocks. A row is in its table or in one block, so a reader adds up the two."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from datetime import UTC, datetime
from operator import itemgetter
from typing import TypeVar

from django.db.models import Model
from django.utils import timezone

from apps.blocks.content import Content, Listed, Replaced
from apps.blocks.models import Block
from apps.core import partitions, sql

T = TypeVar("T")
Span = tuple[str, datetime, datetime]  # a device, a start and an excluded end
Tables = Iterable[type[Model]]
Range = tuple[int, int, int]  # a span's index, and where its rows start and end in a block
ROWS_A_PAGE = 200  # Most scans want only their first few rows.

NEWEST = "SELECT max((SELECT max(last_time) FROM blocks WHERE table_name = t)) FROM unnest(%s::varchar[]) t"
# No block is longer than a month, which bounds the search in the index.
OVERLAPPING = f"""
    SELECT DISTINCT b.* FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[]) s(device, since, until),
    LATERAL (
        SELECT {", ".join(Listed._fields)} FROM blocks WHERE device_id = s.device AND table_name = ANY(%s)
        AND last_time >= s.since AND last_time < s.until + interval '32 days' AND first_time < s.until OFFSET 0
    ) b ORDER BY first_time, id
"""


def may_be_compacted(time: datetime) -> bool:
    """Rows stay in their tables until their month has been over for a day. Half of that allows for a slow clock."""
    return time < partitions.MONTHS.start_of(timezone.now() - partitions.SAFE_FROM_DROPPING)


def months(model: type[Model]) -> list[datetime]:
    """Return the start of each month of which a table has blocks."""
    return list(Block.objects.filter(table_name=model._meta.db_table).datetimes("last_time", "month", tzinfo=UTC))


def read(tables: Tables, spans: Collection[Span], work: Callable[["Blocks"], T]) -> T:
    """Run `work`, which reads the tables and their blocks. If rows move between the two meanwhile, it runs again."""
    tables = list(tables)
    is_old = any(may_be_compacted(start) for _, start, _ in spans)
    blocks = Blocks.find(tables, spans) if is_old else Blocks([])
    while True:
        results = []
        with suppress(Replaced):
            results.append(work(blocks))
        before, blocks = blocks, Blocks.find(tables, spans)
        if results and blocks.listed == before.listed:
            return results[0]


class Blocks:
    """The blocks that overlapped some spans at one instant. Each is opened when it is needed, and not kept."""

    def __init__(self, listed: list[Listed]) -> None:
        self.listed = listed
        self._by_owner: dict[tuple[str, str], list[Listed]] = defaultdict(list)
        for block in listed:
            self._by_owner[block.table_name, block.device_id].append(block)

    @classmethod
    def find(cls, tables: Tables, spans: Collection[Span]) -> "Blocks":
        names = [table._meta.db_table for table in tables]
        ((newest,),) = sql.fetch(NEWEST, [names], prepare=True)
        old = [span for span in spans if span[1] <= newest] if newest else []
        return cls([Listed(*row) for row in sql.fetch(OVERLAPPING, [*sql.columns(old), names])] if old else [])

    def __bool__(self) -> bool:
        return bool(self.listed)

    def within(self, model: type[Model], span: Span) -> list[Listed]:
        """Return them in the order of their first rows."""
        device_id, start, end = span
        own = self._by_owner.get((model._meta.db_table, device_id), ())
        return [block for block in own if block.first_time < end and block.last_time >= start]

    def ranges(
        self, model: type[Model], spans: Iterable[Span], having: Set[str] | None = None
    ) -> Iterator[tuple[Content, list[Range]]]:
        """Open the blocks that have rows in the spans, one at a time: all, or those `having` one of some columns."""
        overlapping = defaultdict(list)
        for index, span in enumerate(spans if self else ()):
            for block in self.within(model, span):
                overlapping[block].append((index, span))
        for block, own in overlapping.items():
            content = Content(model, block)
            if having and having.isdisjoint(content.names):
                continue
            ranges = ((index, *content.between(*span[1:])) for index, span in own)
            if filled := [(index, start, end) for index, start, end in ranges if start < end]:
                yield content, filled

    def rows(self, model: type[Model], spans: Collection[Span], names: Sequence[str]) -> list[list[sql.Row]]:
        """Return each span's rows, in no particular order."""
        found: list[list[sql.Row]] = [[] for _ in spans]
        for content, ranges in self.ranges(model, spans):
            first = min(start for _, start, _ in ranges)
            rows = content.rows(names, first, max(end for _, _, end in ranges))
            for index, start, end in ranges:
                found[index] += rows[start - first : end - first]
        return found

    def scan(
        self,
        model: type[Model],
        span: Span,
        names: Sequence[str],
        where: Mapping[str, object] = {},
        *,
        backwards: bool = False,
    ) -> Iterator[sql.Row]:
        """Yield the rows that have the values in `where`, in the order of the first name, which is the time."""

        def timed_rows(block: Listed) -> Iterator[tuple[datetime, sql.Row | None]]:
            yield block.last_time if backwards else block.first_time, None  # It is opened when the merge gets this far.
            content = Content(model, block)
            start, end = content.between(*span[1:])
            pages = range(start, end, ROWS_A_PAGE)
            for first in reversed(pages) if backwards else pages:
                rows = content.matching(names, where, first, min(first + ROWS_A_PAGE, end))
                yield from ((row[0], row) for row in (reversed(rows) if backwards else rows))

        merged = heapq.merge(*map(timed_rows, self.within(model, span)), key=itemgetter(0), reverse=backwards)
        return (row for _, row in merged if row)
