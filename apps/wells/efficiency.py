"""Keeps a verdict on each pump whose water is measured: whether its efficiency is falling."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial

from django.db.models import Max

from apps.core import sql, ticks
from apps.devices import sites
from apps.devices.models import Device, Site
from apps.devices.models.equipment import MOTOR, PUMP
from apps.finance import supplies
from apps.finance.arithmetic import CENT, rounded
from apps.irrigation.events import Updated
from apps.irrigation.lineage import Lineages
from apps.irrigation.listing import starting_in
from apps.irrigation.models import Spell
from apps.telemetry import history, periods
from apps.wells import pumping, trend
from apps.wells.models import Trend
from apps.wells.pumping import Pumped
from apps.wells.trend import Decline, Run

DELAY = timedelta(hours=6)  # A verdict reads weeks of values, so new packets cause one at most this often.
NEW_DAYS = timedelta(days=2)
MARK_DUE = """
    INSERT INTO efficiency_trends (station_id, due_time)
    SELECT s.id, min(k.due_time)
    FROM unnest(%s::varchar[], %s::timestamptz[], %s::timestamptz[], %s::timestamptz[]) k(id, since, until, due_time)
    JOIN stations s ON s.device_id = k.id
    WHERE EXISTS (
        SELECT FROM irrigation_spells
        WHERE device_id = k.id AND start_time >= k.since AND start_time < k.until AND m3 > estimated_m3
    )
    GROUP BY s.id ORDER BY s.id
    ON CONFLICT (station_id) DO UPDATE SET due_time = excluded.due_time
    WHERE efficiency_trends.due_time IS NULL OR efficiency_trends.due_time > excluded.due_time
"""


def falling(device_ids: Collection[str]) -> dict[str, Decline]:
    """Return those of these pumps whose efficiency is falling, in one query."""
    rows = Trend.objects.filter(station__device__in=device_ids).exclude(since=None).select_related("station")
    return {row.station.device_id: decline for row in rows if (decline := row.decline)}


def mark_due(events: Sequence[Updated]) -> None:
    """A change to older days, such as an import or a recompute, is judged at once."""
    rows = []
    for event in events:
        now = event.produced_at
        rows.append((event.device_id, event.start, event.end, now if event.start < now - NEW_DAYS else now + DELAY))
    sql.execute(MARK_DUE, sql.columns(rows))


def judge_due(now: datetime) -> bool:
    """Return whether time ran out."""
    due = Trend.objects.filter(due_time__lte=now).order_by("due_time")
    return ticks.process_due("efficiency", due.values_list("pk", flat=True)[:1000], partial(_judge, now))


def _judge(now: datetime, trend_id: int) -> None:
    """No lock is held while the values are read, since the irrigations' tick writes to this row too."""
    own = Trend.objects.filter(pk=trend_id)
    retry_time = now + timedelta(hours=1)  # It stays if this fails.
    if not own.filter(due_time__lte=now).update(due_time=retry_time):
        return
    row = own.select_related("station__device").get()
    device = row.station.device
    site = sites.of_device(device)
    with sql.snapshot():
        spans = _comparable_spans(device, site, trend.reach(now, row.decline), now)
        spells = Spell.objects.filter(starting_in(spans)).select_related("irrigation").order_by("start_time")
        pumped = pumping.read(list(spells), with_head=False)
    decline = trend.judge(_runs(pumped), now, row.decline)
    cost, currency = _monthly_cost(decline, pumped, site) if decline and site else (None, "")
    figures = decline._asdict() if decline else dict.fromkeys(Decline._fields)
    own.update(**figures, monthly_cost=cost, currency=currency, update_time=now)
    own.filter(due_time=retry_time).update(due_time=now + timedelta(days=1) if decline else None)


def _comparable_spans(device: Device, site: Site | None, start: datetime, now: datetime) -> list[history.Span]:
    """Return the time in which the present pump and motor have been where they are, through swaps of the device."""
    if replaced := device.equipment.filter(type__in=[MOTOR, PUMP]).aggregate(day=Max("since"))["day"]:
        start = max(start, periods.midnight(replaced + timedelta(1), device.zone))  # That day had both.
    if not site:
        left = device.placements.aggregate(time=Max("end_time"))["time"]
        return history.clip(history.of_device(device, device.owned_since), max(start, left or start), None)
    at_pump = Lineages([device.pk]).at(device.pk, now).within(start, history.END)
    return [
        part
        for device_id, since, until in at_pump
        for part in history.clip([span for span in history.of_site(site) if span.device_id == device_id], since, until)
    ]


def _runs(pumped: Sequence[Pumped]) -> list[Run]:
    """An irrigation's first 24 hours count for the day on which it began, so that midnight does not make two of it."""
    groups = defaultdict(list)
    for each in pumped:
        began = each.spell.irrigation.start_time
        day = (began + timedelta((each.start - began).days)).date()
        groups[day, each.spell.user_id, each.spell.field].append(each)
    runs = [
        Run(
            own[0].start,
            (user_id, field),
            hours=sum(each.hours for each in own),
            kwh=sum(each.kwh for each in own),
            m3=sum(each.m3 for each in own),
        )
        for (_, user_id, field), own in groups.items()
    ]
    return sorted(runs, key=lambda run: run.time)


def _monthly_cost(decline: Decline, pumped: Sequence[Pumped], site: Site) -> tuple[Decimal | None, str]:
    """The wasted energy is priced as the last week's was on average, with its taxes."""
    recent = [each for each in pumped if each.start >= pumped[-1].start - trend.RECENT]
    kwh = sum(each.kwh for each in recent)
    if not kwh or not (cost := pumping.cost_of(recent, supplies.of_site(site))):
        return None, ""
    return rounded(cost["amount"] * Decimal(decline.monthly_kwh / kwh), CENT), cost["currency"]
