"""Finds the device, site or project that a request names, among those that its caller may see."""

from typing import TypeVar

from django.db.models import Model, QuerySet
from django.http import Http404
from django.utils.translation import gettext as _
from rest_framework import generics
from rest_framework.exceptions import NotFound, PermissionDenied
from rest_framework.request import Request

from apps.accounts import audit
from apps.accounts.models import Project, User
from apps.accounts.projects import projects_of
from apps.api import permissions
from apps.api.authentication import user_of
from apps.devices import access, ownership
from apps.devices.models import Device, Site

M = TypeVar("M", bound=Model)
STAFF_ONLY: list[str] = []  # no role is enough


def find_device(request: Request, device_id: str, roles: list[str] = access.EVERYONE) -> Device:
    """A device that the user may not see is a 404, and one on which they have none of the roles is a 403."""
    user = user_of(request)
    if not device_id.isalnum():
        raise NotFound(_("There is no such device."))
    if device := access.devices_of(user, roles).filter(pk=device_id.upper()).first():
        audit.add_devices(request, device.pk)
        return device
    if not access.may(user, device_id.upper(), access.WITH_MEMBERS):
        permissions.refuse_if_visible(user, Device, device_id.upper())
        raise NotFound(_("There is no such device."))
    if roles == STAFF_ONLY:
        raise PermissionDenied(permissions.IsStaff.message)
    if roles == access.OWNER:
        raise PermissionDenied(_("Only the device's owner may do this."))
    if roles == access.EVERYONE:
        raise PermissionDenied(_("A member sees only the pump's present state and their own turns."))
    raise PermissionDenied(_("Only its owner and operators may do this."))


def find_managed_device(request: Request, device_id: str) -> tuple[Device, list[access.Period]]:
    """Return the device and the times for which the caller manages it, as its owner or through a project's site."""
    device = Device.objects.filter(pk=device_id.upper()).first() if device_id.isalnum() else None
    periods = access.managed_periods(user_of(request), device) if device else []
    if not device or not periods:
        find_device(request, device_id, access.WITH_MEMBERS)
        raise PermissionDenied(_("Only the device's owner, and the admins of its site's project, may do this."))
    audit.add_devices(request, device.pk)
    return device, periods


def lock_device(request: Request, device_id: str, roles: list[str]) -> Device:
    """Like `find_device`, but no handover can come between the check and the end of the request."""
    ownership.lock(find_device(request, device_id, roles))
    return find_device(request, device_id, roles)


def find_row(user: User, visible: QuerySet[M], row_id: int) -> M:
    try:
        return generics.get_object_or_404(visible, pk=row_id)
    except Http404:
        permissions.refuse_if_visible(user, visible.model, row_id)
        raise


def find_site(request: Request, site_id: int) -> Site:
    return find_row(user_of(request), access.sites_of(user_of(request)), site_id)


def find_managed_project(user: User, project_id: int) -> Project:
    project = find_row(user, projects_of(user), project_id)
    if not projects_of(user, to_manage=True).filter(pk=project.pk).exists():
        raise PermissionDenied(_("Only the project's admins may do this."))
    return project
