"""The demo's cooperative: its members and their turns, the price of water, payments, permits and statements."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from django.db import connection

from apps.accounts import projects
from apps.accounts.models import Membership, Project, User
from apps.billing import payments
from apps.billing.models import Price, Statement
from apps.billing.statements import issuing
from apps.billing.statements.content import Period
from apps.core.envelope import Conflict
from apps.devices import sites
from apps.devices.models import Device
from apps.handovers import assignments
from apps.irrigation.models import Assignment
from apps.ops.simulator import physics, story
from apps.pipeline import backlog
from apps.wells import quotas
from apps.wells.models import Permit

# For each well, the members who take turns in a night, by number, each with their field
TURNS = [[(1, "Cotton")], [(2, "Maize"), (3, "Orchard")], [(3, "Vegetables")], [(2, "Wheat")]]
UNASSIGNED_EVERY = 5  # nights
NAMEPLATES = {
    "motor": {"rated_current_a": physics.RATED_AMPS, "rated_power_kw": 70},
    "pump": {"rated_flow_m3h": physics.RATED_FLOW, "rated_head_m": 85},
    "well": {"total_head_m": 85},
}
PERMITS_M3 = [38_000, 150_000, 150_000, 150_000]  # The first well has used over four fifths of its permit.
PAYMENTS = [Decimal(25_000), Decimal(30_000), Decimal(45_000)]
STATED_DAYS = 21


def add(project: Project, manager: User, pumps: Sequence[Device], end: datetime) -> None:
    """Call this before the history is processed, which then is charged as it comes."""
    first_day = story.start_of(end).date()
    projects.add_member(project, manager, Membership.Role.ADMIN)
    members = [_add_member(project, number) for number in range(1, len(PAYMENTS) + 1)]
    for number, (device, turns, m3) in enumerate(zip(pumps, TURNS, PERMITS_M3, strict=True), start=1):
        site = device.placements.get().site
        site.project = project
        sites.save(site)
        for kind, nameplate in NAMEPLATES.items():
            site.equipment.create(type_id=kind, device=device, nameplate=nameplate)
        quotas.save(Permit(site=site, start=first_day, end=first_day + timedelta(180), m3=Decimal(m3)))
        holders = [(members[position - 1], field) for position, field in turns]
        for member, _field in holders:
            assignments.add(project, member, device)
        _assign_turns(device, number, holders, end)
    _add_prices(project, first_day)
    for member, amount in zip(members, PAYMENTS, strict=True):
        payments.enter(project, member, by=manager, amount=amount, currency="TRY", date=first_day + timedelta(10))


def _add_member(project: Project, number: int) -> User:
    member = User.objects.create_user(f"demo-member-{number}", first_name=f"Member {number}", language="en")
    projects.add_member(project, member, Membership.Role.MEMBER)
    return member


def _assign_turns(device: Device, well: int, turns: Sequence[tuple[User, str]], end: datetime) -> None:
    """The past runs were started at the panel, and the manager has assigned most of them since."""
    for night, run in enumerate(story.runs(well, end), start=well):
        length = (run.end - run.start) / len(turns)
        for position, (member, field) in enumerate(turns if night % UNASSIGNED_EVERY else ()):
            start = run.start + position * length
            Assignment.objects.create(
                device=device, user=member, field=field, start_time=start, end_time=start + length
            )


def _add_prices(project: Project, first_day: date) -> None:
    rise = first_day + timedelta(14)
    for valid_from, valid_until, extra in ((first_day, rise, 0), (rise, None, 20)):
        price = Price.objects.create(project=project, unit="hour", valid_from=valid_from, valid_until=valid_until)
        price.bands.create(name="day", start=time(6), price=300 + extra)
        price.bands.create(name="night", start=time(22), price=180 + extra)


async def issue_statements(project_name: str, log: Callable[[str], object]) -> None:
    """Issue the members' first statements, as soon as Qapu has worked through the history."""
    while not await asyncio.to_thread(_try_to_issue, project_name, log):
        await asyncio.sleep(3)


def _try_to_issue(project_name: str, log: Callable[[str], object]) -> bool:
    try:
        project = Project.objects.filter(name=project_name).first()
        price = Price.objects.filter(project=project).order_by("valid_from").first()
        manager = User.objects.filter(memberships__project=project, memberships__role=Membership.Role.ADMIN).first()
        if not (project and price and manager) or Statement.objects.exists():
            return True
        if backlog.unfinished().exists():
            return False
        period = Period(price.valid_from, price.valid_from + timedelta(STATED_DAYS))
        log(f"the manager has issued {len(issuing.issue_all(project, period, by=manager))} statements")
        return True
    except Conflict as conflict:
        return not conflict.error.retryable
    finally:
        connection.close()
