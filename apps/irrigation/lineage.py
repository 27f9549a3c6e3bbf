"""Follows a pump through the swaps of its device."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model, Q

from apps.core import sql
from apps.devices.models import Swap
from apps.telemetry.history import BEGINNING, END
from apps.telemetry.store import Span

M = TypeVar("M", bound=Model)
# A row belongs to the pump that its device served when the row began. A device's rows never overlap, so the first
# that lies after the range ends the search. Each OFFSET 0 hides the start times from the planner, which would else use
# their index and read the whole fleet's rows for each device.
OVERLAPPING = """
    SELECT k.n, {columns} FROM unnest(%s::int4[], %s::varchar[], %s::timestamptz[], %s::timestamptz[],
        %s::timestamptz[], %s::timestamptz[]) k(n, id, fitted, removed, since, until), LATERAL (
        SELECT * FROM {table} WHERE device_id = k.id AND end_time >= k.since AND end_time <= coalesce((
            SELECT end_time FROM (
                SELECT start_time, end_time FROM {table} WHERE device_id = k.id AND end_time > k.until
                ORDER BY end_time OFFSET 0
            ) later WHERE start_time > k.until ORDER BY end_time LIMIT 1
        ), 'infinity') OFFSET 0
    ) r WHERE r.start_time <= k.until AND r.start_time >= k.fitted AND r.start_time < k.removed
    ORDER BY r.start_time, r.end_time
"""


class Lineage(NamedTuple):
    """The devices that one pump has had, oldest first, each with its time there."""

    spans: tuple[Span, ...]

    def within(self, start: datetime, end: datetime) -> list[Span]:
        clipped = [(device_id, max(since, start), min(until, end)) for device_id, since, until in self.spans]
        return [span for span in clipped if span[1] < span[2]]

    def device_at(self, time: datetime) -> str:
        """Return the pump's device then, or its nearest if it had none."""
        return next((device_id for device_id, _, until in self.spans if time < until), self.spans[-1][0])


class Range(NamedTuple):
    """A range of one pump's time."""

    lineage: Lineage
    start: datetime
    end: datetime


class Lineages:
    """The swaps that some devices and their predecessors and successors took part in."""

    def __init__(self, device_ids: Collection[str]) -> None:
        self.device_ids: set[str] = set()
        self._swaps: set[Swap] = set()
        wanted = set(device_ids)
        while wanted:
            self.device_ids |= wanted
            self._swaps |= set(Swap.objects.filter(Q(old__in=wanted) | Q(new__in=wanted)))
            wanted = {device_id for swap in self._swaps for device_id in (swap.old_id, swap.new_id)} - self.device_ids
        self._predecessors = {(swap.new_id, swap.time): swap.old_id for swap in self._swaps}
        self._successors = {(swap.old_id, swap.time): swap.new_id for swap in self._swaps}
        self._times: dict[str, list[datetime]] = {device_id: [] for device_id in self.device_ids}
        for device_id, time in sorted(self._predecessors.keys() | self._successors.keys()):
            self._times[device_id].append(time)

    def at(self, device_id: str, time: datetime) -> Lineage:
        """Return the lineage of the pump that the device served at this time."""
        spans = [next(span for span in self._spans_of(device_id) if time < span[2])]
        while old := self._predecessors.get((spans[0][0], spans[0][1])):
            spans.insert(0, next(span for span in self._spans_of(old) if span[2] == spans[0][1]))
        while new := self._successors.get((spans[-1][0], spans[-1][2])):
            spans.append(next(span for span in self._spans_of(new) if span[1] == spans[-1][2]))
        return Lineage(tuple(spans))

    def ranges(self, span: Span) -> list[Range]:
        """Cut a device's span wherever the device came to another pump."""
        device_id, start, end = span
        clipped = [(max(since, start), min(until, end)) for _, since, until in self._spans_of(device_id)]
        return [Range(self.at(device_id, since), since, until) for since, until in clipped if since < until]

    def _spans_of(self, device_id: str) -> Iterator[Span]:
        for since, until in pairwise([BEGINNING, *self._times[device_id], END]):
            yield device_id, since, until


def overlapping(model: type[M], ranges: Sequence[Range]) -> list[list[M]]:
    """Return, for each range, the pump's rows that overlap or touch it, oldest first."""
    found: list[list[M]] = [[] for _ in ranges]
    keys = [(number, *span, each.start, each.end) for number, each in enumerate(ranges) for span in each.lineage.spans]
    if keys:
        fields = model._meta.concrete_fields
        names = [field.attname for field in fields]
        columns = ", ".join(f'r."{field.column}"' for field in fields)
        query = OVERLAPPING.format(table=model._meta.db_table, columns=columns)
        for number, *values in sql.fetch(query, sql.columns(keys)):
            found[number].append(model.from_db(DEFAULT_DB_ALIAS, names, values))
    return found
