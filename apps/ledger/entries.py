"""Reads a chain's entries, from their table and its blocks. Callers hold a snapshot, or a lock against compaction."""

import heapq
from collections.abc import Iterator
from datetime import datetime
from operator import attrgetter

import msgspec

from apps.blocks import reading
from apps.blocks.content import Content
from apps.blocks.reading import Blocks
from apps.blocks.times import END, EPOCH
from apps.core import sql
from apps.ledger import hashing, implied_hashes
from apps.ledger.models import Entry

ENTRIES_PER_READ = 10_000


class Link(msgspec.Struct, gc=False):
    sequence: int
    kind: str
    subject: int
    device_time: datetime
    digest: bytes
    hash: bytes
    replaced: bytes | None


PAGE = f"""
    SELECT {", ".join(Link.__struct_fields__)} FROM ledger_transactions
    WHERE device_id = %s AND sequence >= %s ORDER BY sequence FETCH FIRST %s ROWS WITH TIES
"""
WITH_ENTRIES = """
    SELECT id FROM unnest(%s::varchar[]) k(id) WHERE EXISTS (SELECT FROM ledger_transactions WHERE device_id = k.id)
    OR EXISTS (SELECT FROM blocks WHERE device_id = k.id AND table_name = 'ledger_transactions')
"""


def _contents(device_id: str, start: datetime = EPOCH, end: datetime = END) -> Iterator[Content]:
    for block in Blocks.find([Entry], [(device_id, start, end)]).listed:
        yield Content(Entry, block)


def from_sequence(device_id: str, first: int) -> Iterator[Link]:
    """Yield the entries in the order of their sequence. One that is stored twice comes twice."""
    return heapq.merge(_in_blocks(device_id, first), _in_table(device_id, first), key=attrgetter("sequence"))


def _in_table(device_id: str, first: int) -> Iterator[Link]:
    while rows := sql.fetch(PAGE, [device_id, first, ENTRIES_PER_READ]):
        yield from (Link(*row) for row in rows)
        first = rows[-1][0] + 1


def _links(content: Content) -> list[Link]:
    names = [*Link.__struct_fields__, "device_id"]
    return [Link(*row[:-1]) for row in implied_hashes.fill_in(names, content.rows(names))]


def _in_blocks(device_id: str, first: int) -> Iterator[Link]:
    """Blocks are in the order of writing, which a clock that was set back makes differ from that of the chain."""
    starts = []
    for content in _contents(device_id):
        if max(sequences := content.values("sequence")) >= first:
            starts.append((min(sequences), content.block))
    waiting: list[Link] = []
    for start, block in sorted(starts):
        yield from (link for link in waiting if link.sequence < start)
        waiting = [link for link in waiting if link.sequence >= start]
        waiting += (link for link in _links(Content(Entry, block)) if link.sequence >= first)
        waiting.sort(key=attrgetter("sequence"))
    yield from waiting


def devices_among(device_ids: list[str]) -> list[str]:
    """Return those that have any entry."""
    return [device_id for (device_id,) in sql.fetch(WITH_ENTRIES, [device_ids])]


def hash_of(device_id: str, sequence: int) -> bytes:
    link = next(from_sequence(device_id, sequence), None)
    return link.hash if link and link.sequence == sequence else b""


def last_before(device_id: str, written: datetime = END) -> tuple[int, bytes] | None:
    """Return the sequence and hash of the last entry that was written before a time."""
    rows = Entry.objects.filter(device=device_id, create_time__lt=written).order_by("-sequence")
    found = [(sequence, bytes(digest)) for sequence, digest in rows.values_list("sequence", "hash")[:1]]
    for content in _contents(device_id, end=written):
        last = max(content.values("sequence", *content.between(EPOCH, written)))
        found += ((link.sequence, link.hash) for link in _links(content) if link.sequence == last)
    return max(found, default=None)


def last_break(device_id: str, before: datetime) -> int:
    """Return its sequence, or 0."""
    rows = Entry.objects.filter(device=device_id, kind=hashing.BREAK, device_time__lt=before)
    found = list(rows.values_list("sequence", flat=True))
    for content in _contents(device_id):
        if hashing.BREAK in content.values("kind"):
            links = content.rows(["sequence", "kind", "device_time"])
            found += (sequence for sequence, kind, time in links if kind == hashing.BREAK and time < before)
    return max(found, default=0)


def count_since(device_id: str, written: datetime) -> int:
    span = device_id, written, END
    rows = Entry.objects.filter(device=device_id, create_time__gte=written)

    def work(blocks: Blocks) -> int:
        return rows.count() + sum(end - start for _, ((_, start, end),) in blocks.ranges(Entry, [span]))

    return reading.read([Entry], [span], work)
