"""Reads irrigations and outages, clipped to the time that the reader may see."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import reduce
from operator import or_
from typing import TypeVar

from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.devices.models import Ownership, Swap
from apps.finance import costs
from apps.finance.costs import Money
from apps.finance.supplies import Supply
from apps.irrigation import usage
from apps.irrigation.lineage import Lineages
from apps.irrigation.models import Episode, Irrigation, Outage, Spell
from apps.telemetry.history import END, Span
from apps.telemetry.shares import Stretch

E = TypeVar("E", bound=Episode)


@dataclass
class Share:
    """Spells of one irrigation, oldest first."""

    spells: list[Spell]

    @property
    def start(self) -> datetime:
        return self.spells[0].start_time

    @property
    def end(self) -> datetime:
        return self.spells[-1].end_time

    @property
    def hours(self) -> Decimal:
        return sum(spell.seconds for spell in self.spells) / Decimal(3600)

    @property
    def kwh(self) -> Decimal | None:
        return _sum_of_known(spell.kwh for spell in self.spells)

    @property
    def m3(self) -> Decimal | None:
        return _sum_of_known(spell.m3 for spell in self.spells)

    @property
    def is_kwh_estimated(self) -> bool:
        return any(spell.estimated_kwh for spell in self.spells)

    @property
    def is_m3_estimated(self) -> bool:
        return any(spell.estimated_m3 for spell in self.spells)

    @property
    def user_id(self) -> int | None:
        """None if it is unassigned, or for several people."""
        first, *others = {spell.user_id for spell in self.spells}
        return None if others else first

    @property
    def field(self) -> str:
        first, *others = {spell.field for spell in self.spells}
        return "" if others else first


@dataclass
class Visible(Share):
    """What a reader may see of an irrigation. That is all of it, unless it ran on through a sale or a move."""

    irrigation: Irrigation
    cost: Money | None = None

    @property
    def has_start(self) -> bool:
        return self.start <= self.irrigation.start_time

    @property
    def has_end(self) -> bool:
        return self.end >= self.irrigation.end_time

    @property
    def shares(self) -> list[Share]:
        """A member does not see the spells between two of their shares, and those stay two."""
        shares: list[Share] = []
        turn_and_end = None
        for spell in self.spells:
            if turn_and_end != (spell.user_id, spell.field, spell.start_time):
                shares.append(Share([]))
            shares[-1].spells.append(spell)
            turn_and_end = spell.user_id, spell.field, spell.end_time
        return shares


def _sum_of_known(amounts: Iterable[Decimal | None]) -> Decimal | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known, Decimal(0)) if known else None


def across_swaps(span: Span) -> list[Span]:
    """Add to a device's span the time of the devices before and after it, for as long as their owner was the same."""
    spans = [span]
    swaps = Swap.objects.filter(Q(old=span.device_id) | Q(new=span.device_id), time__gte=span.start)
    for swap in swaps:
        is_successor = swap.new_id == span.device_id
        other = swap.old_id if is_successor else swap.new_id
        if owned := Ownership.objects.filter(device=other, start_time__lte=swap.time).last():
            start, end = (owned.start_time, swap.time) if is_successor else (swap.time, owned.end_time or END)
            spans.append(replace(span, device_id=other, start=start, end=end))
    return spans


def starting_in(spans: Sequence[Span]) -> Q:
    within = (Q(device=span.device_id, start_time__gte=span.start, start_time__lt=span.end) for span in spans)
    return reduce(or_, within, Q(pk__in=[]))


def _near(rows: QuerySet[E], spans: Sequence[Span], start: datetime | None, end: datetime | None) -> QuerySet[E]:
    rows = rows.filter(device__in=Lineages({span.device_id for span in spans}).device_ids)
    if start:
        rows = rows.filter(end_time__gte=start)
    return rows.filter(start_time__lt=end or END).order_by("start_time", "device")


@dataclass
class Viewer:
    spans: Sequence[Span]  # An irrigation is listed if it ran in these,
    readable: Sequence[Span]  # and shown as far as it ran in these.
    only_user: int | None = None  # for a member, who sees only their own shares

    def irrigations(self, start: datetime | None, end: datetime | None, limit: int) -> list[Visible]:
        """Return the first irrigations that began in a range."""
        # For each device, one irrigation may be under way at the range's start.
        rows = _near(self.listed(), self.spans, start, end)[: limit + len(self.spans)]
        shown = (each for each in self._show(list(rows)) if (start or each.start) <= each.start < (end or END))
        return sorted(shown, key=lambda each: each.start)[:limit]

    def newest(self, limit: int) -> list[Visible]:
        return self._show(list(_near(self.listed(), self.spans, None, None).reverse()[:limit]))

    def irrigation(self, irrigation_id: int) -> Visible | None:
        return next(iter(self._show(list(self.listed().filter(pk=irrigation_id)))), None)

    def _spells(self, spans: Sequence[Span]) -> QuerySet[Spell]:
        spells = Spell.objects.filter(starting_in(spans))
        return spells.filter(user=self.only_user) if self.only_user else spells

    def listed(self) -> QuerySet[Irrigation]:
        return Irrigation.objects.filter(Exists(self._spells(self.spans).filter(irrigation=OuterRef("pk"))))

    def _show(self, irrigations: list[Irrigation]) -> list[Visible]:
        spells = defaultdict(list)
        for spell in self._spells(self.readable).filter(irrigation__in=irrigations).order_by("start_time"):
            spells[spell.irrigation_id].append(spell)
        return [Visible(spells[each.pk], each) for each in irrigations if spells[each.pk]]


def add_costs(irrigations: Sequence[Visible], supplies: Sequence[Supply]) -> None:
    """Give each irrigation its cost, if all of its energy has a price at these supplies, in one currency."""

    def supply_of(spell: Spell) -> Supply | None:
        own = (each for each in supplies if each.span.device_id == spell.device_id)
        return next((each for each in own if each.span.start <= spell.start_time < each.span.end), None)

    priced = [each for each in irrigations if each.kwh is not None and all(map(supply_of, each.spells))]
    used = iter(usage.of([spell for each in priced for spell in each.spells]))
    for irrigation in priced:
        parts: list[tuple[Supply, list[Stretch]]] = []
        for spell in irrigation.spells:
            supply = supply_of(spell)
            assert supply
            parts.append((supply, next(used).energy.stretches))
        cost = costs.of_stretches(parts)
        if len(cost["totals"]) == 1 and not cost["unpriced_kwh"]:
            irrigation.cost = cost["totals"][0]


def outages(spans: Sequence[Span], start: datetime | None, end: datetime | None, limit: int) -> list[Outage]:
    """Return the first outages that began in a range. One that reaches past the spans is cut, and not saved."""
    found = []
    for outage in _near(Outage.objects.filter(starting_in(spans)), spans, start, end)[: limit + len(spans)]:
        if start and outage.start_time < start:
            continue
        visible_until = _end_of_spans(spans, outage.start_time)
        if outage.end_time > visible_until:
            outage.end_time, outage.end_is_uncertain, outage.is_open = visible_until, True, False
        found.append(outage)
    return found[:limit]


def _end_of_spans(spans: Sequence[Span], time: datetime) -> datetime:
    """At a swap, the old device's placement ends a moment before the new one's begins."""
    for span in sorted(spans, key=lambda span: span.start):
        if span.start <= time + timedelta(seconds=10):
            time = max(time, span.end)
    return time
