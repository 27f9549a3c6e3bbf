"""Reads which rows have changed since the last look.

The writers call nobody, so neither Redis nor a slow web server can hold up a stop, and a change is noted if and only if
it commits. Transactions do not commit in the order of their ids, so a reader's place is a snapshot and not a number.
"""

from collections import defaultdict
from typing import NamedTuple

from django.db.models import Q

from apps.core import sql
from apps.live.models import Change

Changes = dict[str, set[str]]  # the keys of the changed rows, by subject


class Position(NamedTuple):
    """Every transaction below `horizon` had ended, apart from those that were `running`."""

    horizon: int
    running: list[int]


def position() -> Position:
    _oldest, horizon, running = sql.fetch("SELECT pg_current_snapshot()::text")[0][0].split(":")
    return Position(int(horizon), [int(each) for each in running.split(",") if each])


def read(before: Position) -> tuple[Position, Changes]:
    """Return the present position, and what has been committed between `before` and it."""
    now = position()
    changes: Changes = defaultdict(set)
    if now != before:
        was_unfinished = Q(transaction_id__in=before.running) | Q(transaction_id__gte=before.horizon)
        rows = Change.objects.filter(was_unfinished, transaction_id__lt=now.horizon)
        for subject, keys in rows.exclude(transaction_id__in=now.running).values_list("subject", "keys"):
            changes[subject].update(keys)
    return now, changes
