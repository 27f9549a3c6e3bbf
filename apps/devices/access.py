"""Who may see and do what with a device or site. Every other check builds on these, and fails closed.

A person needs an authority on the device, or a role in its project, and sees what happened since the device came to
its present owner. Staff reach further as far as their Django permissions go (see `apps.accounts.staff`).
"""

from datetime import datetime
from typing import TypeVar

from django.db.models import Exists, F, Model, OuterRef, Q, QuerySet, Subquery

from apps.accounts import staff
from apps.accounts.models import SYSTEM_ID, Membership, User
from apps.accounts.staff import has_unlimited_access
from apps.devices.models import Authority, Device, Site

M = TypeVar("M", bound=Model)

# A project's admin is an operator of its devices. Nobody owns a device through a project.
OWNER = ["owner"]
COMMANDERS = [*OWNER, "admin", "operator"]
EVERYONE = [*COMMANDERS, "viewer"]

SEND_COMMANDS = "commands.add_command"


def devices_of(user: User, roles: list[str] = EVERYONE) -> QuerySet[Device]:
    """Outside an API request, no permission makes staff the equal of an owner."""
    if roles == EVERYONE:
        reaches_all = staff.sees_all(user, Device)
    elif roles == COMMANDERS:
        reaches_all = has_unlimited_access(user, SEND_COMMANDS)
    else:
        reaches_all = has_unlimited_access(user)
    return Device.objects.all() if reaches_all else _by_role(user, roles)


def _by_role(user: User, roles: list[str]) -> QuerySet[Device]:
    if not user.is_active:
        return Device.objects.none()
    own = Authority.objects.filter(user=user, role__in=roles).values("device")
    projects = Membership.objects.filter(user=user, role__in=roles).values("project")
    return Device.objects.filter(pk__in=own.union(Device.objects.filter(project__in=projects).values("pk").order_by()))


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


def may_change(user: User, maker_id: int | None) -> bool:
    """Whether the user may edit a rule group, note or tariff that `maker_id` made."""
    return user.pk == maker_id or has_unlimited_access(user)


def with_roles(devices: QuerySet[Device], user: User) -> QuerySet[Device]:
    """Annotate the devices with the two roles that `role_of` takes."""
    own = Authority.objects.filter(user=user, device=OuterRef("pk")).values("role")
    member = Membership.objects.filter(user=user, project=OuterRef("project")).values("role")
    return devices.annotate(own_role=Subquery(own), project_role=Subquery(member))


def role_of(user: User, own_role: str | None, project_role: str | None) -> str:
    strongest = next((role for role in EVERYONE if role in (own_role, project_role)), None)
    if has_unlimited_access(user) and strongest != "owner":
        return "staff"
    return "operator" if strongest == "admin" else str(strongest)


def since(user: User, device: Device) -> datetime | None:
    """From when on the user may see the device's past."""
    return None if staff.sees_all(user, Device) else device.owned_since


def visible(user: User, rows: QuerySet[M], time_field: str) -> QuerySet[M]:
    """The rows, of a model with a `device`, that the user may see."""
    if staff.may_view(user, rows.model):
        return rows
    in_time = Q(device__owned_since=None) | Q(**{f"{time_field}__gte": F("device__owned_since")})
    return rows.filter(in_time, device__in=_by_role(user, EVERYONE))


def sites_of(user: User) -> QuerySet[Site]:
    """A site, with its money and its past devices, is its owner's alone."""
    return Site.objects.all() if staff.sees_all(user, Site) else Site.objects.filter(owner=user, owner__is_active=True)


def people_of(device_id: str, roles: list[str]) -> list[User]:
    own = Authority.objects.filter(device=device_id, role__in=roles).values("user")
    members = Membership.objects.filter(project__devices=device_id, role__in=roles).values("user")
    return list(User.objects.filter(pk__in=own.union(members), is_active=True, is_program=False).order_by("pk"))
