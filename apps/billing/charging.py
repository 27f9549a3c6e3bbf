"""Works out charges from spells and prices alone, so that they are the same for any order of packets and edits."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import dropwhile, pairwise
from typing import NamedTuple

from django.db.models import Q

from apps.billing import accounts, prepaid, prices, standstills
from apps.billing.models import Charge, Price, Unit, sites_billed_by
from apps.billing.prices import Piece, PriceList
from apps.core import sql
from apps.devices.models import Placement, Site
from apps.finance.arithmetic import CENT, WATT_HOUR, WIDE, round_together, rounded
from apps.irrigation import backlog, usage
from apps.irrigation.models import Spell
from apps.irrigation.usage import Usage, Used
from apps.telemetry import periods
from apps.telemetry.history import END
from apps.telemetry.shares import LONGEST_GAP
from apps.telemetry.store import Span

HOUR_PLACES = Decimal("0.0001")
LONGEST_DRY_HOURS = Decimal("0.25")  # A meter that counts nothing for this long is stuck, and the water is not free.
BILLED_DEVICES = """
    SELECT id FROM unnest(%s::varchar[]) k(id)
    WHERE EXISTS (SELECT FROM water_charges WHERE device_id = k.id) OR EXISTS (
        SELECT FROM placements p JOIN sites s ON s.id = p.site_id WHERE p.device_id = k.id
        AND (s.project_id IS NOT NULL OR EXISTS (SELECT FROM billing_site_moves WHERE site_id = s.id))
    )
"""
# It returns the charges of deleted sites too, which stay. After a change of zone, a charge may lie across midnight.
DELETE_CHARGES = """
    WITH old AS (
        SELECT c.*, NOT EXISTS (SELECT FROM sites WHERE id = c.site_id) AS stays
        FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[]) k(id, since, until), LATERAL (
            SELECT id, account_id, site_id, device_id, start_time, end_time FROM water_charges
            WHERE device_id = k.id AND start_time > k.since - interval '2 days' AND start_time < k.until
            AND (start_time >= k.since OR end_time > k.since) OFFSET 0
        ) c
    ), deleted AS (DELETE FROM water_charges WHERE id IN (SELECT id FROM old WHERE NOT stays))
    SELECT account_id, stays, device_id, start_time, end_time FROM old
"""


class Cut(NamedTuple):
    """A spell, cut wherever its price or its site's project changes. Time in no project has the project 0."""

    spell: Spell
    placement: Placement
    pieces: list[Piece]

    @property
    def needs_readings(self) -> bool:
        """Whether its charges depend on when in the spell the water or the energy was used."""
        units = {piece.band.water_price.unit for piece in self.pieces if piece.band}
        may_have_stuck = self.spell.end_time - self.spell.start_time > LONGEST_GAP
        return len(self.pieces) > 1 or (may_have_stuck and bool(units - {Unit.HOUR}))


def billed_devices(device_ids: Collection[str]) -> set[str]:
    return {device_id for (device_id,) in sql.fetch(BILLED_DEVICES, [list(device_ids)])}


def update(spans: Sequence[Span]) -> set[int]:
    """Replace the charges of these whole days, and return the accounts that had or have any of them."""
    old = sql.fetch(DELETE_CHARGES, sql.columns(spans))
    kept = [(device_id, start, end) for _, stays, device_id, start, end in old if stays]
    cuts = list(_cut(_spells(spans), kept))

    measured = [cut.spell for cut in cuts if cut.needs_readings]
    readings = dict(zip(measured, usage.of(measured), strict=True))
    charges = [(cut.spell.user_id, charge) for cut in cuts for charge in _charges(cut, readings.get(cut.spell))]
    account_ids = accounts.open_all({(charge.project_id, user_id) for user_id, charge in charges if user_id})
    for user_id, charge in charges:
        charge.account_id = account_ids[charge.project_id, user_id] if user_id else None
    Charge.objects.bulk_create(charge for _, charge in charges)
    return {*account_ids.values(), *(account_id for account_id, *_ in old if account_id)}


def _spells(spans: Sequence[Span]) -> list[Spell]:
    within = [Q(device=device_id, start_time__gte=start, start_time__lt=end) for device_id, start, end in spans]
    return list(Spell.objects.filter(Q(*within, _connector=Q.OR)).select_related("irrigation").order_by("start_time"))


def _cut(spells: Sequence[Spell], kept: Collection[Span]) -> Iterator[Cut]:
    placements = defaultdict(list)
    rows = Placement.objects.filter(device__in={spell.device_id for spell in spells})
    for row in rows.select_related("site", "device").prefetch_related("site__moves"):
        placements[row.device_id].append(row)
    sites = [row.site for own in placements.values() for row in own]
    price_list = PriceList({project_id for site in sites for project_id, _ in _projects_of(site)})
    for spell in spells:
        own = placements[spell.device_id]
        if placement := next((row for row in own if row.start_time <= spell.start_time < (row.end_time or END)), None):
            pieces: list[Piece] = []
            for project_id, start, end in _by_project(spell, placement.site, kept):
                pieces += price_list.pieces(project_id, placement.site_id, placement.zone, start, end)
            yield Cut(spell, placement, pieces)


def _by_project(spell: Spell, site: Site, kept: Collection[Span]) -> Iterator[tuple[int, datetime, datetime]]:
    """Time that is charged at a deleted site is not charged again if the device is installed elsewhere for it."""
    charged = [(start, end) for device_id, start, end in kept if device_id == spell.device_id]
    projects = _projects_of(site)
    times = {*(until for _, until in projects), *(time for span in charged for time in span)}
    inner = sorted(time for time in times if spell.start_time < time < spell.end_time)
    for start, end in pairwise([spell.start_time, *inner, spell.end_time]):
        is_charged = any(since <= start < until for since, until in charged)
        yield 0 if is_charged else next(project_id for project_id, until in projects if start < until), start, end


def _projects_of(site: Site) -> list[tuple[int, datetime]]:
    """Return each project with its end. The first bills the past too, so that history can be imported at any time."""
    moves = dropwhile(lambda move: not move.old_project_id, site.moves.all())
    return [*((move.old_project_id or 0, move.create_time) for move in moves), (site.project_id or 0, END)]


def _cut_at_standstill(pieces: Sequence[Piece], used: Usage) -> Iterator[Piece]:
    """The time after a meter has stuck gets charges of its own, which then show as not measured."""
    meters = {Unit.M3.value: used.water, Unit.KWH.value: used.energy}
    for piece in pieces:
        meter = meters.get(piece.band.water_price.unit) if piece.band else None
        since = standstills.stuck_since(meter.stretches) if meter else None
        if since and piece.start < since < piece.end:
            yield piece._replace(end=since)
            yield piece._replace(start=since)
        else:
            yield piece


def _charges(cut: Cut, used: Usage | None) -> Iterator[Charge]:
    spell, placement, pieces = cut
    if used:
        pieces = list(_cut_at_standstill(pieces, used))
    run = spell.irrigation
    waters = _share(spell.m3, spell.estimated_m3, pieces, used.water if used else None)
    energies = _share(spell.kwh, spell.estimated_kwh, pieces, used.energy if used else None)
    for piece, (m3, m3_estimated), (kwh, kwh_estimated) in zip(pieces, waters, energies, strict=True):
        if not piece.project_id:
            continue
        has_uncertain_start = run.start_is_uncertain and piece.start == run.start_time
        has_uncertain_end = run.end_is_uncertain and piece.end == run.end_time
        charge = Charge(
            project_id=piece.project_id,
            site_id=placement.site_id,
            device_id=spell.device_id,
            field=spell.field,
            start_time=piece.start,
            end_time=piece.end,
            time_zone=placement.zone.key,
            day=periods.local_day(piece.start, placement.zone),
            hours=rounded(_seconds(piece) / 3600, HOUR_PLACES),
            m3=m3,
            kwh=kwh,
            hours_estimated=has_uncertain_start or has_uncertain_end,
            m3_estimated=m3_estimated,
            kwh_estimated=kwh_estimated,
        )
        _set_price(charge, piece)
        yield charge


def _seconds(piece: Piece) -> Decimal:
    return Decimal(str((piece.end - piece.start).total_seconds()))


def _share(
    total: Decimal | None, estimated: Decimal, pieces: Sequence[Piece], used: Used | None
) -> list[tuple[Decimal | None, bool]]:
    """Share a spell's water or energy among its pieces. Give each its quantity, and whether that is an estimate."""
    if total is None:
        return [(None, False)] * len(pieces)
    if used and usage.total(used.stretches):
        parts = [used.within(piece.start, piece.end) for piece in pieces]
        weights = {index: Decimal(usage.total(part.stretches)) for index, part in enumerate(parts) if part.stretches}
        marks = [bool(part.estimated) for part in parts]
    else:  # There is only one piece, or the readings add up to nothing.
        weights = {index: _seconds(piece) or Decimal(1) for index, piece in enumerate(pieces)}
        marks = [bool(estimated)] * len(pieces)
    whole = sum(weights.values())
    shares = round_together({index: total * (weight / whole) for index, weight in weights.items()}, WATT_HOUR)
    return [(shares.get(index), mark) for index, mark in enumerate(marks)]


def _set_price(charge: Charge, piece: Piece) -> None:
    if not (band := piece.band):
        return
    price = band.water_price
    charge.unit, charge.price, charge.is_site_price = price.unit, band.price, price.site_id is not None
    charge.price_from, charge.price_until = price.valid_from, price.valid_until
    charge.band, charge.band_start, charge.band_end = band.name, band.start, prices.end_of(band)
    charge.quantity = {"hour": charge.hours, "m3": charge.m3, "kwh": charge.kwh}[price.unit]
    if charge.quantity == 0 and charge.hours >= LONGEST_DRY_HOURS:
        charge.quantity = None
    if charge.quantity is not None:
        charge.amount = rounded(WIDE.multiply(charge.quantity, band.price), CENT)


def redo(price: Price) -> None:
    """Have a price's days charged again, in the background. Call it with a price both before and after a change."""
    sites = sites_billed_by(price.project_id)
    placements = Placement.objects.filter(site__in=sites.filter(pk=price.site_id) if price.site_id else sites)
    since = periods.midnight(price.valid_from - timedelta(1), UTC)  # The margin covers every time zone.
    until = periods.midnight(price.valid_until + timedelta(1), UTC) if price.valid_until else END
    backlog.add_history(placements.values_list("device", flat=True), since, until)
    prepaid.review_project(price.project_id)


def redo_site(site_id: int) -> None:
    """Have all of a site's past charged again, in the background."""
    for placement in Placement.objects.filter(site=site_id):
        backlog.add_history([placement.device_id], placement.start_time, placement.end_time or END)
