"""Finds the energy prices that a request's caller may see."""

from collections.abc import Collection

from apps.accounts import staff
from apps.accounts.models import User
from apps.devices import access
from apps.finance import supplies
from apps.finance.supplies import Supply


def visible_supplies(user: User, device_ids: Collection[str]) -> list[Supply]:
    """Return the supplies of the user's sites that have had one of these devices."""
    sites = access.sites_of(user)
    if staff.has_unlimited_access(user) and not staff.has_permissions(user, "finance.view_contract"):
        sites = access.sites_managed_by(user)
    served = sites.filter(placements__device__in=device_ids).distinct()
    return [supply for site in served for supply in supplies.of_site(site)]
