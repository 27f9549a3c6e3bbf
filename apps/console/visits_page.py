"""The devices of the whole fleet that someone should go and look at."""

from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.utils.translation import gettext as _

from apps.accounts import staff
from apps.accounts.admin import AdminRequest
from apps.accounts.models import User
from apps.core.admin_base import render_page
from apps.devices.models import Device
from apps.reports import visits

PAGE_SIZE = 100


def due(user: User) -> list[visits.Visit]:
    return visits.needed(Device.objects.all(), user)


def show(request: AdminRequest) -> HttpResponse:
    if not staff.has_view_permission(request.user, Device):
        raise PermissionDenied
    page = Paginator(due(request.user), PAGE_SIZE).get_page(request.GET.get("page"))
    return render_page(request, _("Visits that are due"), "console/visits.html", page=page)
