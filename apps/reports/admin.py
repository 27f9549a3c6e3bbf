"""The pages of a project's report, its members' shares and the devices that need a visit."""

from collections.abc import Callable
from datetime import timedelta

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import URLPattern, path, reverse
from django.utils import timezone
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _

from apps.accounts import staff
from apps.accounts.admin import AdminRequest
from apps.accounts.models import User
from apps.core.admin_base import BaseAdmin, link, render_page
from apps.core.admin_forms import errors_on_form
from apps.devices.models import Device
from apps.reports import pumps, report, shares, tables, visits
from apps.reports.models import ProjectReport
from apps.reports.report import Report
from apps.reports.shares import Shares
from apps.telemetry.admin_forms import PeriodForm

TITLES = {"report": _("Report"), "shares": _("Members' shares"), "visits": _("Devices that need a visit")}
PERMISSIONS = {"report": report.PERMISSIONS, "shares": report.PERMISSIONS, "visits": ["devices.view_device"]}
DEFAULT_PERIOD = timedelta(days=30)
Maker = Callable[[QuerySet[Device], User, pumps.Bounds], Report | Shares]


@admin.register(ProjectReport)
class ProjectReportAdmin(BaseAdmin):
    can_add = can_change = can_delete = False
    list_display = ["name"]
    list_display_links = None
    search_fields = ["name"]

    def get_list_display(self, request: AdminRequest) -> list[object]:  # type: ignore[override]
        names = [name for name in TITLES if staff.has_permissions(request.user, *PERMISSIONS[name])]

        @admin.display(description=_("Reports"))
        def pages(project: ProjectReport) -> str:
            links = [(link(reverse(f"admin:project_{name}", args=[project.pk]), TITLES[name]),) for name in names]
            return format_html_join(" · ", "{}", links)

        return ["name", pages]

    def get_urls(self) -> list[URLPattern]:
        views = {"report": self.show_report, "shares": self.show_shares, "visits": self.show_visits}
        own = [
            path(f"<int:project_id>/{name}/", self.admin_site.admin_view(view), name=f"project_{name}")
            for name, view in views.items()
        ]
        return [*own, *super().get_urls()]

    def show_report(self, request: AdminRequest, project_id: int) -> HttpResponse:
        return self._show_table(request, project_id, "report", report.make, tables.REPORT_COLUMNS)

    def show_shares(self, request: AdminRequest, project_id: int) -> HttpResponse:
        return self._show_table(request, project_id, "shares", shares.make, tables.SHARE_COLUMNS)

    def show_visits(self, request: AdminRequest, project_id: int) -> HttpResponse:
        project = self._get_project(request, project_id, *PERMISSIONS["visits"])
        found = visits.needed(pumps.devices_in(project, request.user), request.user)
        return render_page(request, f"{TITLES['visits']}: {project}", "reports/visits.html", visits=found)

    def _show_table(
        self, request: AdminRequest, project_id: int, name: str, make: Maker, columns: list[str]
    ) -> HttpResponse:
        project = self._get_project(request, project_id, *PERMISSIONS[name])
        form = PeriodForm(request.GET or {"first_day": timezone.localdate() - DEFAULT_PERIOD})
        context: dict[str, object] = {"form": form}
        if form.is_valid():
            with errors_on_form(form):
                made = make(pumps.devices_in(project, request.user), request.user, form.bounds)
                context |= {"notices": made["notices"], "table": tables.for_page(made, columns)}
        return render_page(request, f"{TITLES[name]}: {project}", "reports/table.html", **context)

    def _get_project(self, request: AdminRequest, project_id: int, *permissions: str) -> ProjectReport:
        if not (self.has_view_permission(request) and staff.has_permissions(request.user, *permissions)):
            raise PermissionDenied
        return self.get_object_or_404(request, str(project_id))
