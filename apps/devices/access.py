"""Who may see and do what with a device or site. Every other check builds on these, and fails closed.

A person needs an authority on the device, or a role in its project, and sees what happened since the device came to
its present owner. A project's plain member has only the pumps that are assigned to them, and only where a check names
their role. Staff reach further as far as their Django permissions go (see `apps.accounts.staff`).
"""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple, TypeVar

from django.db.models import Exists, F, Model, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from apps.accounts import staff
from apps.accounts.models import SYSTEM_ID, Membership, User
from apps.accounts.staff import has_unlimited_access
from apps.devices.models import Authority, Device, Placement, PumpAssignment, Site

M = TypeVar("M", bound=Model)

# A project's admin is an operator of its devices. Nobody owns a device through a project.
OWNER = ["owner"]
COMMANDERS = [*OWNER, "admin", "operator"]
EVERYONE = [*COMMANDERS, "viewer"]
MEMBER = "member"
STARTERS = [*COMMANDERS, MEMBER]
WITH_MEMBERS = [*EVERYONE, MEMBER]

SEND_COMMANDS = "commands.add_command"


def devices_of(user: User, roles: list[str] = EVERYONE) -> QuerySet[Device]:
    """Outside an API request, no permission makes staff the equal of an owner."""
    if roles in (EVERYONE, WITH_MEMBERS):
        reaches_all = staff.sees_all(user, Device)
    elif roles in (COMMANDERS, STARTERS):
        reaches_all = has_unlimited_access(user, SEND_COMMANDS)
    else:
        reaches_all = has_unlimited_access(user)
    return Device.objects.all() if reaches_all else _by_role(user, roles)


def _by_role(user: User, roles: list[str]) -> QuerySet[Device]:
    if not user.is_active:
        return Device.objects.none()
    own = Authority.objects.filter(user=user, role__in=roles).values("device")
    projects = _project_roles(roles).filter(user=user).values("project")
    by_project = Device.objects.filter(project__in=projects).values("pk").order_by()
    assigned = _assignments(roles).filter(membership__user=user).values("station__device")
    return Device.objects.filter(pk__in=own.union(by_project, assigned))


def _project_roles(roles: list[str]) -> QuerySet[Membership]:
    """Of these roles, the memberships that reach all of their project's devices."""
    return Membership.objects.filter(role__in=[role for role in roles if role != MEMBER])


def _assignments(roles: list[str]) -> QuerySet[PumpAssignment]:
    """The assignments that count. Handovers delete stale ones, but a role can also be changed in the database."""
    if MEMBER not in roles:
        return PumpAssignment.objects.none()
    return PumpAssignment.objects.filter(
        membership__role=MEMBER, membership__user__is_active=True, membership__project=F("station__device__project")
    )


def not_commanded_by(user: User) -> QuerySet[Device]:
    return Device.objects.exclude(pk__in=devices_of(user, COMMANDERS))


def may(user: User, device_id: str, roles: list[str]) -> bool:
    return devices_of(user, roles).filter(pk=device_id).exists()


def may_see(user: User, device_id: str) -> bool:
    return may(user, device_id, EVERYONE)


def may_command(user: User, device_id: str) -> bool:
    """Staff need the permission to add commands, whatever else the route that they call lets them do."""
    devices = Device.objects.all() if staff.may(user, SEND_COMMANDS) else _by_role(user, COMMANDERS)
    # The user may have been deactivated while this request waited for a lock.
    is_still_active = Exists(User.objects.filter(Q(is_active=True) | Q(pk=SYSTEM_ID), pk=user.pk))
    return devices.filter(is_still_active, pk=device_id).exists()


def is_assigned(user: User, device_id: str) -> bool:
    return _assignments([MEMBER]).filter(membership__user=user, station__device=device_id).exists()


def is_mere_member(user: User, device_id: str) -> bool:
    """Whether the user may start this pump only for themself."""
    return is_assigned(user, device_id) and not may_command(user, device_id)


def sees_only_own(user: User, device_id: str) -> bool:
    """Whether the user sees no irrigations, commands and schedules of this pump but their own."""
    return not may_see(user, device_id)


def may_change(user: User, maker_id: int | None) -> bool:
    """Whether the user may edit or give away what `maker_id` made or owns."""
    return user.pk == maker_id or has_unlimited_access(user)


def with_roles(devices: QuerySet[Device], user: User) -> QuerySet[Device]:
    """Annotate the devices with the two roles that `role_of` takes."""
    # The sum hides the index of users. With old statistics, the planner would read all the user's roles for each row.
    own = Authority.objects.alias(holder=F("user") + 0).filter(holder=user.pk, device=OuterRef("pk")).values("role")
    member = Membership.objects.filter(user=user, project=OuterRef("project")).values("role")
    return devices.annotate(own_role=Subquery(own), project_role=Subquery(member))


def role_of(user: User, own_role: str | None, project_role: str | None) -> str:
    strongest = next((role for role in WITH_MEMBERS if role in (own_role, project_role)), None)
    if has_unlimited_access(user) and strongest != "owner":
        return "staff"
    return "operator" if strongest == "admin" else str(strongest)


def since(user: User, device: Device) -> datetime | None:
    """From when on the user may see the device's past."""
    return None if staff.sees_all(user, Device) else device.owned_since


def visible(user: User, rows: QuerySet[M], time_field: str, roles: list[str] = EVERYONE) -> QuerySet[M]:
    """The rows, of a model with a `device`, that the user may see."""
    if staff.may_view(user, rows.model):
        return rows
    in_time = Q(device__owned_since=None) | Q(**{f"{time_field}__gte": F("device__owned_since")})
    return rows.filter(in_time, device__in=_by_role(user, roles))


def sites_of(user: User) -> QuerySet[Site]:
    """A site, with its money and its past devices, is its owner's alone, unless it belongs to a project."""
    return Site.objects.all() if staff.sees_all(user, Site) else sites_managed_by(user)


def sites_managed_by(user: User) -> QuerySet[Site]:
    """The user's own sites, and those of the projects whose admin they are. Staff permissions do not count here."""
    return Site.objects.filter(Q(owner=user, owner__is_active=True) | Q(project__in=_administered(user)))


def _administered(user: User) -> QuerySet:
    roles = Membership.objects.filter(user=user, role=Membership.Role.ADMIN)
    return roles.filter(user__is_active=True, user__is_program=False).values("project")


class Period(NamedTuple):
    """None leaves that side open."""

    start: datetime | None
    end: datetime | None

    def covers(self, time: datetime) -> bool:
        return (not self.start or self.start <= time) and (not self.end or time < self.end)


def managed_periods(user: User, device: Device) -> list[Period]:
    """The times for which the user may see a device's costs, and assign its irrigations. They may overlap."""
    if has_unlimited_access(user):
        return [Period(None, None)]
    placements = Placement.objects.filter(device=device, site__project__in=_administered(user))
    periods = [Period(*times) for times in placements.values_list("start_time", "end_time")]
    if may(user, device.pk, OWNER):
        periods.append(Period(device.owned_since, None))
    return periods


def may_manage(user: User, device: Device) -> bool:
    """Whether the user may see the device's present costs."""
    return any(period.covers(timezone.now()) for period in managed_periods(user, device))


def irrigators_of(device_id: str) -> QuerySet[User]:
    """The people for whom this pump may run: those who have accepted a role on it, and all of its project."""
    own = Authority.objects.filter(device=device_id, is_accepted=True).values("user")
    members = Membership.objects.filter(project__devices=device_id).values("user")
    return User.objects.filter(pk__in=own.union(members), is_active=True, is_program=False)


def people_of(device_id: str, roles: list[str]) -> list[User]:
    own = Authority.objects.filter(device=device_id, role__in=roles).values("user")
    members = _project_roles(roles).filter(project__devices=device_id).values("user")
    assigned = _assignments(roles).filter(station__device=device_id)
    people = own.union(members, assigned.values("membership__user"))
    return list(User.objects.filter(pk__in=people, is_active=True, is_program=False).order_by("pk"))


def viewers_of(device_ids: Collection[str], roles: list[str] = EVERYONE) -> dict[str, set[int]]:
    """The ids of the active users and API keys who have one of these roles on each device."""
    own = Authority.objects.filter(device__in=device_ids, role__in=roles, user__is_active=True)
    members = _project_roles(roles).filter(project__devices__in=device_ids, user__is_active=True)
    pairs = [*own.values_list("device", "user"), *members.values_list("project__devices", "user")]
    assigned = _assignments(roles).filter(station__device__in=device_ids)
    pairs += assigned.values_list("station__device", "membership__user")
    viewers = defaultdict(set)
    for device_id, user_id in pairs:
        viewers[device_id].add(user_id)
    return viewers
