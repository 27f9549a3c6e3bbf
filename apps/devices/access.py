"""Who may see and command which device. Staff may do both everywhere; anyone else needs an authority."""

from django.db.models import QuerySet

from apps.accounts.models import SYSTEM_ID, User
from apps.devices.models import Authority, Device

OWNER = [Authority.Role.OWNER]
COMMANDERS = [*OWNER, Authority.Role.OPERATOR]
EVERYONE = [*COMMANDERS, Authority.Role.VIEWER]


def devices_of(user: User, roles: list[Authority.Role] = EVERYONE) -> QuerySet[Device]:
    if user.pk == SYSTEM_ID or (user.is_active and user.is_staff):
        return Device.objects.all()
    if not user.is_active:
        return Device.objects.none()
    return Device.objects.filter(authorities__user=user, authorities__role__in=roles)


def may_see(user: User, device_id: str) -> bool:
    return devices_of(user).filter(pk=device_id).exists()


def may_command(user: User, device_id: str) -> bool:
    return devices_of(user, COMMANDERS).filter(pk=device_id).exists()


def people_of(device_id: str, roles: list[Authority.Role]) -> list[User]:
    return list(User.objects.filter(is_active=True, authorities__device=device_id, authorities__role__in=roles))
