"""Keeps members' turns within their credit, in the projects that work prepaid."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.billing import accounts, credit, meter_notices, uncounted
from apps.billing.models import Account, Charge, Unit, sites_billed_by
from apps.billing.prices import PriceList
from apps.commands import turns
from apps.commands.models import LONGEST_RUN, Pump, Reason
from apps.commands.safety import Refused
from apps.commands.turns import Turn
from apps.core import outbox
from apps.core.envelope import Cause
from apps.core.payloads import Payload
from apps.devices.models import Placement

SHORTEST_RUN = timedelta(minutes=1)  # A large motor is not started for a few seconds' worth of credit.
LONGEST_CHARGE = timedelta(days=2)  # A charge lies within one local day.
Plans = Mapping[Placement, tuple[datetime, datetime | None]]  # the running time that is still to be charged


class TurnsToReview(Payload, name="billing.review.v1", service="billing"):
    user: int


class Hold(NamedTuple):
    """What follows from a person's running time that the meters have not counted."""

    cost: Decimal
    dead_meters: Mapping[str, uncounted.Meter]  # by device, where that time cannot even be estimated


def latest_end(device_id: str, user_id: int, now: datetime) -> datetime | None:
    """Refuse a start without credit, or return when the credit runs out if the pump runs from now on."""
    placement = _prepaid_placements().filter(device=device_id).first()
    if not placement or not (project_id := placement.site.project_id):
        return None
    running = turns.of_users([user_id])
    balance = _balance(project_id, user_id, running)
    plans = _plans(project_id, running)
    since, _end = plans.get(placement, (now, None))
    plans = {**plans, placement: (since, None)}
    hold = _hold(project_id, user_id, plans, running, now)
    if meter := hold.dead_meters.get(device_id):
        raise Refused(Reason.CHECK_FAILED, meter_notices.why_dead(meter))
    end = _runs_out_at(project_id, balance - hold.cost, plans, now)
    if not end or end >= now + SHORTEST_RUN:
        return end
    if balance <= 0:
        raise Refused(Reason.NO_CREDIT)
    if hold.cost:
        raise Refused(Reason.NO_CREDIT, _("The balance is held for running time that the meter has not counted."))
    raise Refused(Reason.NO_CREDIT, _("The balance does not pay for another minute."))


def review(job: TurnsToReview) -> None:
    """Plan a person's turns anew from what is true now. The job says nothing else, so it cannot act on old news."""
    running = turns.of_users([job.user])
    projects = dict(_prepaid_placements().filter(device__in=running).values_list("device", "site__project"))
    now = timezone.now()
    ends = {}
    dead_meters: dict[str, uncounted.Meter] = {}
    for project_id in set(projects.values()):
        balance = _balance(project_id, job.user, running)
        plans = _plans(project_id, running)
        hold = _hold(project_id, job.user, plans, running, now)
        ends[project_id] = _runs_out_at(project_id, balance - hold.cost, plans, now)
        dead_meters |= hold.dead_meters
    stopped = []
    for device_id, turn in running.items():
        end = ends[projects[device_id]] if device_id in projects else _end_outside(device_id, turn, now)
        if end and end <= now:
            turns.stop(device_id, turn.id, Reason.NO_CREDIT)
        elif meter := dead_meters.get(device_id):
            if turns.stop(device_id, turn.id, Reason.CHECK_FAILED):
                stopped.append(meter)
        elif end != turn.limit_at and not (turn.is_idle and device_id in projects):
            turns.limit(device_id, turn.id, end)
    for meter in stopped:  # A message that fails must not hold up another pump's stop.
        meter_notices.explain_stop(meter, job.user)


def _end_outside(device_id: str, turn: Turn, now: datetime) -> datetime | None:
    """Return the limit of a turn whose pump is in no prepaid project.

    If the pump has left one, the turn keeps its planned stop. One that only the meter would have stopped ends now.
    """
    if turn.limit_at:
        return None if _has_stayed(device_id, turn.since) else turn.limit_at
    if not turn.ends_at and _was_metered(device_id, turn.since):
        return now
    return None


def _has_stayed(device_id: str, since: datetime) -> bool:
    """Whether the pump has been at its site, and that in its project, for all this time."""
    placements = Placement.objects.filter(device=device_id, start_time__lte=since, end_time=None)
    return placements.exclude(site__moves__create_time__gt=since).exists()


def _was_metered(device_id: str, since: datetime) -> bool:
    """Whether a prepaid project has charged by m³ or kWh in this time. Charges outlast a deleted site."""
    charges = Charge.objects.filter(device=device_id, start_time__gt=since - LONGEST_CHARGE, end_time__gt=since)
    return charges.filter(unit__in=[Unit.M3, Unit.KWH], project__billing__is_prepaid=True).exists()


def _prepaid_placements() -> QuerySet[Placement]:
    placements = Placement.objects.filter(end_time=None, site__project__billing__is_prepaid=True)
    return placements.select_related("site", "device")


def _balance(project_id: int, user_id: int, running: Mapping[str, Turn]) -> Decimal:
    """After a gap in its packets, a turn goes on as an unassigned irrigation. That uses up the credit too."""
    own = accounts.with_balances(Account.objects.filter(project=project_id, user=user_id))
    balance = own.values_list("balance", flat=True).first() or accounts.ZERO
    unassigned = Charge.objects.filter(project=project_id, account=None)
    for device_id, turn in running.items():
        balance -= sum(unassigned.filter(device=device_id, start_time__gte=turn.since).values_list("amount", flat=True))
    return balance


def _hold(
    project_id: int, user_id: int, placements: Iterable[Placement], running: Mapping[str, Turn], now: datetime
) -> Hold:
    """It includes the person's earlier turns on these pumps, so that a new start does not get round a stuck meter."""
    price_list = PriceList([project_id])
    cost, dead_meters = accounts.ZERO, {}
    for placement in placements:
        (piece,) = price_list.pieces(project_id, placement.site_id, placement.zone, now, now)
        if piece.band and piece.band.water_price.unit != Unit.HOUR:
            payer = Q(account__user=user_id)
            if turn := running.get(placement.device_id):
                payer |= Q(account=None, start_time__gte=turn.since)
            meter = uncounted.Meter(placement, piece.band.water_price.unit, now)
            cost += meter.cost(payer)
            if piece.band.price and meter.is_beyond_estimate(payer):
                dead_meters[placement.device_id] = meter
    return Hold(cost, dead_meters)


def _plans(project_id: int, running: Mapping[str, Turn]) -> Plans:
    """Charges reach up to a pump's last report. Read the balance first, so that no time is counted twice."""
    device_ids = [device_id for device_id, turn in running.items() if not turn.is_idle]
    reported = dict(Pump.objects.filter(station__device__in=device_ids).values_list("station__device", "report_time"))
    plans = {}
    for placement in _prepaid_placements().filter(device__in=device_ids, site__project=project_id):
        turn = running[placement.device_id]
        plans[placement] = max(turn.since, reported.get(placement.device_id) or turn.since), turn.ends_at
    return plans


def _runs_out_at(project_id: int, balance: Decimal, plans: Plans, now: datetime) -> datetime | None:
    if balance <= 0:
        return now
    return credit.runs_out_at(balance, _hourly_rates(project_id, plans, now + LONGEST_RUN))


def _hourly_rates(project_id: int, plans: Plans, horizon: datetime) -> Iterator[credit.Rate]:
    price_list = PriceList([project_id])
    for placement, (since, until) in plans.items():
        end = max(since, until or horizon)
        for piece in price_list.pieces(project_id, placement.site_id, placement.zone, since, end):
            if piece.band and piece.band.water_price.unit == Unit.HOUR:
                yield credit.Rate(piece.start, piece.end, piece.band.price)


def review_later(user_ids: Collection[int]) -> None:
    """A worker does it, as it needs stations' locks. One person's jobs run one at a time."""
    jobs = [outbox.Job("action", review, TurnsToReview(Cause(), user=each), f"credit {each}") for each in set(user_ids)]
    outbox.add(*jobs)


def review_changed(account_ids: Collection[int], device_ids: Collection[str] = ()) -> None:
    """Review the turns that these accounts pay for, and those on these pumps."""
    prepaying = Account.objects.filter(pk__in=account_ids, project__billing__is_prepaid=True)
    user_ids = set(prepaying.values_list("user", flat=True))
    running = turns.of_users(user_ids) if user_ids else {}
    others = _prepaid_placements().filter(device__in=set(device_ids) - running.keys())
    running |= turns.under_way(list(others.values_list("device", flat=True)))
    review_later([turn.user_id for turn in running.values() if turn.user_id])


def review_project(project_id: int) -> None:
    """Call this when a project's prices, its sites or its way of billing have changed."""
    placements = Placement.objects.filter(site__in=sites_billed_by(project_id), end_time=None)
    running = turns.under_way(list(placements.values_list("device", flat=True)))
    review_later([turn.user_id for turn in running.values() if turn.user_id])
