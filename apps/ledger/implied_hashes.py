"""An entry's hash follows from the entry and the hash before it, so a block keeps only its first and last one.

It also keeps any that does not follow, as after a gap or a forgery. Rows are returned in the order of their sequence.
"""

from collections.abc import Iterable, Sequence
from operator import itemgetter

from apps.core import sql
from apps.ledger import hashing

LEAF = ("device_id", "kind", "subject", "device_time", "digest")


def leave_out(names: Sequence[str], rows: Iterable[sql.Row]) -> list[sql.Row]:
    at, leaf_of = names.index("hash"), itemgetter(*map(names.index, LEAF))
    whole = sorted(rows, key=itemgetter(names.index("sequence")))
    short = list(whole)
    for index in range(1, len(whole) - 1):
        row = whole[index]
        if row[at] == hashing.link(whole[index - 1][at], hashing.leaf(*leaf_of(row))):
            short[index] = (*row[:at], None, *row[at + 1 :])
    return short


def fill_in(names: Sequence[str], rows: Iterable[sql.Row]) -> list[sql.Row]:
    at, leaf_of = names.index("hash"), itemgetter(*map(names.index, LEAF))
    whole = []
    previous = b""
    for row in sorted(rows, key=itemgetter(names.index("sequence"))):
        previous = hashing.link(previous, hashing.leaf(*leaf_of(row))) if row[at] is None else row[at]
        whole.append((*row[:at], previous, *row[at + 1 :]))
    return whole
