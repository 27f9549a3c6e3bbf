"""Brings the stored irrigations and outages of some ranges up to date with their packets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Generic, TypeVar

from django.db.models import Model
from django.utils import timezone

from apps.irrigation import episodes, lineage, models, sightings
from apps.irrigation.episodes import Edge, End, Episode, Sighting, Start
from apps.irrigation.lineage import Lineage, Range
from apps.irrigation.models import Irrigation, Outage
from apps.irrigation.sightings import Reader, Search
from apps.telemetry.history import BEGINNING, END

R = TypeVar("R", bound=models.Episode)


@dataclass(frozen=True)
class Kind(Generic[R]):
    """One kind of episode, and how it is found."""

    model: type[R]
    shows: Callable[[Sighting], bool]  # whether a sighting says anything about it
    is_inside: Callable[[Sighting], bool]
    find: Callable[[Sequence[Sighting]], list[Episode]]
    outage: str = ""

    def own(self, rows: Sequence[R]) -> list[R]:
        return [row for row in rows if not isinstance(row, Outage) or row.kind == self.outage]


def _outages(kind: str) -> Kind[Outage]:
    find = partial(episodes.outages, kind=kind)
    return Kind(Outage, sightings.shows_supply, lambda sighting: sighting.outage == kind, find, kind)


IRRIGATIONS = Kind(Irrigation, sightings.shows_motor, lambda each: bool(each.is_running), episodes.irrigations)
OUTAGES = [_outages(kind) for kind in Outage.Kind.values]


def update(ranges: Sequence[Range], reader: Reader) -> list[Range]:
    """Return the ranges, each widened to all the time in which its pump's records may have changed."""
    searches = reader.begin(ranges)
    changed = [[each.start, each.end] for each in ranges]
    _update(searches, reader, [IRRIGATIONS], changed)
    _update(searches, reader, OUTAGES, changed)
    return [Range(each.lineage, min(times), max(times)) for each, times in zip(ranges, changed, strict=True)]


def _update(searches: list[Search], reader: Reader, kinds: list[Kind[R]], changed: list[list[datetime]]) -> None:
    model, shows = kinds[0].model, kinds[0].shows
    # Without this check, each packet of a device that never shows its state would have all its history searched.
    blank = [search for search in searches if not search.finds(shows)]
    stored = lineage.overlapping(model, [search.range for search in blank])
    unchanged = {id(search) for search, rows in zip(blank, stored, strict=True) if not rows and not _is_between(search)}
    work = [(search, times) for search, times in zip(searches, changed, strict=True) if id(search) not in unchanged]
    work = [(search, times) for search, times in work if search.range.end > reader.floor]
    reader.widen([search for search, _ in work], shows)

    bounds = [_bounds(search, shows, reader.floor) for search, _ in work]
    ranges = [
        Range(search.range.lineage, first.time if first else reader.floor, last.time if last else END)
        for (search, _), (first, last) in zip(work, bounds, strict=True)
    ]
    writes: Writes[R] = Writes(model)
    for (search, times), (first, last), window, rows in zip(
        work, bounds, ranges, lineage.overlapping(model, ranges), strict=True
    ):
        inside = [each for each in search.sightings if window.start <= each.time <= window.end]
        for kind in kinds:
            edges = (
                Edge(window.start, bool(first and kind.is_inside(first))),
                Edge(window.end, bool(last and kind.is_inside(last))),
            )
            old = kind.own(rows)
            new = episodes.splice([_episode(row) for row in old], kind.find(inside), *edges)
            times += writes.replace(old, new, window.lineage, kind.outage)
    writes.save()


def _is_between(search: Search) -> bool:
    """Whether the range has a T_Pump that counts towards a later packet which shows the pump's state."""
    return search.finds(lambda each: each.minutes is not None) and all(search.nearest(sightings.shows_motor))


def _bounds(
    search: Search, shows: Callable[[Sighting], bool], floor: datetime
) -> tuple[Sighting | None, Sighting | None]:
    first, last = search.nearest(shows)
    if not first and floor > BEGINNING:  # Earlier packets were purged, and what they showed must stay.
        first = next(filter(shows, search.sightings), None)
    return first, last


def _episode(row: models.Episode) -> Episode:
    phases = tuple(row.phases) if isinstance(row, Outage) else ()
    ending = row.ending if isinstance(row, Irrigation) else ""
    start = Start(row.start_time, row.start_is_uncertain, phases)
    return Episode(start, End(row.end_time, row.end_is_uncertain, row.last_seen, ending, row.is_open))


class Writes(Generic[R]):
    """Collects the changes to one table, to save them together."""

    def __init__(self, model: type[R]) -> None:
        self.model = model
        self.saved: list[R] = []
        self.deleted: list[R] = []

    def replace(self, old: list[R], new: list[Episode], pump: Lineage, outage: str) -> list[datetime]:
        """Return the times between which something has changed. A record that only grows or shrinks keeps its id."""
        stored = {_episode(row): row for row in old}
        unused = [row for episode, row in stored.items() if episode not in new]
        times = []
        for episode in new:
            if episode in stored:
                continue
            start, end = episode
            row = next((row for row in unused if row.start_time <= end.time and start.time <= row.end_time), None)
            if row:
                unused.remove(row)
                times += [row.end_time, end.time]
            if not row or row.start_time != start.time:  # Whom it was for depends on its start.
                times += [start.time, end.time, *([row.start_time] if row else [])]
            row = row or self.model()
            _fill(row, episode, pump.device_at(start.time), outage)
            self.saved.append(row)
        self.deleted += unused
        return [*times, *(time for row in unused for time in (row.start_time, row.end_time))]

    def save(self) -> None:
        manager = self.model._default_manager
        if self.deleted:
            manager.filter(pk__in=[row.pk for row in self.deleted]).delete()
        save_all(self.model, self.saved)


def save_all(model: type[Model], rows: Sequence[Model]) -> None:
    """Insert or update rows. It is much quicker than `bulk_update`."""
    fields = [field.name for field in model._meta.concrete_fields if field.name not in ("id", "create_time")]
    model._default_manager.bulk_create(rows, update_conflicts=True, update_fields=fields, unique_fields=["id"])


def _fill(row: models.Episode, episode: Episode, device_id: str, outage: str) -> None:
    start, end = episode
    row.device_id = device_id
    row.start_time, row.start_is_uncertain = start.time, start.is_uncertain
    row.end_time, row.end_is_uncertain = end.time, end.is_uncertain
    row.last_seen, row.is_open = end.last_seen, end.is_open
    row.update_time = timezone.now()
    if isinstance(row, Outage):
        row.kind, row.phases = outage, list(start.phases)
    elif isinstance(row, Irrigation):
        row.ending = end.ending
        row.end_reason = row.end_reason or models.EndReason.LOST_CONTACT  # `spells.update` finds the real one.
