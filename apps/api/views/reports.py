import codecs
from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from functools import cache
from zoneinfo import ZoneInfo

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.translation import gettext as _
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import staff
from apps.accounts.models import Membership, Project
from apps.accounts.projects import projects_of
from apps.api import base, fields, pagination, permissions, ranges
from apps.api.lookups import find_device, find_managed_project, find_row
from apps.api.views.costs import TotalSerializer, money
from apps.api.views.history import CSV, ExplanationSerializer, ExportQuery
from apps.devices.models import Device
from apps.reports import pumps, report, shares, tables, visits
from apps.reports.report import PERMISSIONS, Report
from apps.reports.shares import Shares
from apps.spreadsheets import sheets

XLSX = {(200, sheets.XLSX_TYPE): OpenApiTypes.BINARY}
MONEY = ("cost", "cost_per_m3")
number = serializers.FloatField


class PumpCostSerializer(serializers.Serializer):
    cost = money(allow_null=True, help_text="Of the energy, with taxes. Null without a price, or in two currencies.")
    currency = serializers.CharField(allow_null=True)
    costs = TotalSerializer(many=True, help_text="The cost in each currency.")


class FiguresSerializer(PumpCostSerializer):
    hours, outage_hours = number(), number()
    starts = serializers.IntegerField()
    kwh, lagging_kvarh, leading_kvarh = number(), number(), number()
    estimated_kwh = number(help_text="The part of `kwh` that was spread over more than 65 minutes.")
    unpriced_kwh = number(help_text="The part of `kwh` that has no price, or one that the caller may not see.")
    m3 = number(allow_null=True, help_text="Null if no water was measured or estimated.")
    estimated_m3 = number(help_text="The part of `m3` from the nameplate, or spread over more than 65 minutes.")
    kwh_per_m3, cost_per_m3 = number(allow_null=True), money(allow_null=True)


class ReportRowSerializer(FiguresSerializer):
    device_id = serializers.CharField(help_text="The pump's newest device.")
    name = serializers.CharField(allow_blank=True)
    site = serializers.IntegerField(allow_null=True)
    site_name = serializers.CharField(allow_null=True)


class ProjectReportSerializer(serializers.Serializer):
    results = ReportRowSerializer(many=True)
    next = serializers.URLField(allow_null=True, help_text="Always null, since a report is never split.")
    totals = FiguresSerializer()
    notices = ExplanationSerializer(many=True)


class WellShareSerializer(PumpCostSerializer):
    device_id = serializers.CharField()
    name = serializers.CharField(allow_blank=True)
    user = serializers.IntegerField(allow_null=True, help_text="Null for the unassigned rest.")
    user_name = serializers.CharField(allow_null=True)
    hours, kwh, m3 = number(), number(), number(allow_null=True)
    estimated_m3 = number(help_text="The part of `m3` from the nameplate, or spread over more than 65 minutes.")


class WellSharesSerializer(serializers.Serializer):
    results = WellShareSerializer(many=True)
    next = serializers.URLField(allow_null=True, help_text="Always null, since a report is never split.")
    notices = ExplanationSerializer(many=True)


class VisitReasonSerializer(serializers.Serializer):
    code = serializers.CharField(help_text=f"One of {', '.join(visits.CODES)}.")
    message = serializers.CharField()
    since = serializers.DateTimeField()


class VisitSerializer(serializers.Serializer):
    device_id = serializers.CharField()
    name = serializers.CharField(allow_blank=True)
    reasons = VisitReasonSerializer(many=True)


class SharesQuery(ranges.RangeQuery):
    device_id = fields.DeviceIdField(required=False, help_text="Only this pump.")


class SharesExportQuery(SharesQuery, ExportQuery):
    pass


def _with_numbers(row: Mapping[str, object]) -> dict[str, object]:
    """Only money is sent as a decimal string."""
    numbers = {name: float(value) for name, value in row.items() if isinstance(value, Decimal) and name not in MONEY}
    return {**row, **numbers}


class ReportViewSet(base.View, viewsets.ViewSet):
    is_heavy = True
    staff_permissions = {
        **dict.fromkeys(("report", "report_csv", "report_xlsx", "shares", "shares_csv", "shares_xlsx"), PERMISSIONS),
        "visits": [permissions.VIEW_DEVICE],
    }

    @extend_schema(
        summary="A project's report, a row a pump", parameters=[ranges.RangeQuery], responses=ProjectReportSerializer
    )
    @action(detail=False)
    def report(self, request: Request, project_id: int) -> Response:
        made = self._make_report()
        rows = [_with_numbers(row) for row in made["results"]]
        return Response({**made, "results": rows, "next": None, "totals": _with_numbers(made["totals"])})

    @extend_schema(summary="A project's report as CSV", parameters=[ExportQuery], responses=CSV)
    @action(detail=False, url_path="report.csv")
    def report_csv(self, request: Request, project_id: int) -> HttpResponse:
        return self._as_csv("report", tables.of_report(self._make_report()))

    @extend_schema(summary="A project's report as xlsx", parameters=[ranges.RangeQuery], responses=XLSX)
    @action(detail=False, url_path="report.xlsx")
    def report_xlsx(self, request: Request, project_id: int) -> HttpResponse:
        return self._as_xlsx("report", tables.of_report(self._make_report()))

    @extend_schema(summary="Members' shares of each well", parameters=[SharesQuery], responses=WellSharesSerializer)
    @action(detail=False)
    def shares(self, request: Request, project_id: int) -> Response:
        made = self._make_shares()
        return Response({**made, "results": [_with_numbers(row) for row in made["results"]], "next": None})

    @extend_schema(summary="Members' shares as CSV", parameters=[SharesExportQuery], responses=CSV)
    @action(detail=False, url_path="shares.csv")
    def shares_csv(self, request: Request, project_id: int) -> HttpResponse:
        return self._as_csv("shares", tables.of_shares(self._make_shares()))

    @extend_schema(summary="Members' shares as xlsx", parameters=[SharesQuery], responses=XLSX)
    @action(detail=False, url_path="shares.xlsx")
    def shares_xlsx(self, request: Request, project_id: int) -> HttpResponse:
        return self._as_xlsx("shares", tables.of_shares(self._make_shares()))

    @extend_schema(summary="The devices that need a visit", responses=pagination.page_of(VisitSerializer))
    @action(detail=False)
    def visits(self, request: Request, project_id: int) -> Response:
        return pagination.page(request, visits.needed(self._find_devices(), self.user))

    def _find_devices(self) -> QuerySet[Device]:
        project = find_row(self.user, projects_of(self.user), self.kwargs["project_id"])
        is_plain_member = project.members.filter(user=self.user, role=Membership.Role.MEMBER).exists()
        if is_plain_member and not staff.sees_all(self.user, Project):
            raise PermissionDenied(_("Only the project's admins, operators and viewers may see this."))
        return pumps.devices_in(project, self.user)

    def _make_report(self) -> Report:
        return report.make(self._find_devices(), self.user, self._read_bounds())

    def _make_shares(self) -> Shares:
        devices = pumps.devices_in(find_managed_project(self.user, self.kwargs["project_id"]), self.user)
        if device_id := self.read_query(SharesQuery, zone=ZoneInfo(settings.QAPU_TIME_ZONE)).get("device_id"):
            devices = devices.filter(pk=find_device(self.request, device_id).pk)
        return shares.make(devices, self.user, self._read_bounds())

    def _read_bounds(self) -> pumps.Bounds:
        @cache
        def bounds(zone: ZoneInfo) -> tuple[datetime | None, datetime | None]:
            query = self.read_query(ranges.RangeQuery, zone=zone)
            return query["start"], query["end"]

        bounds(ZoneInfo(settings.QAPU_TIME_ZONE))  # This refuses a bad range even for a project without pumps.
        return bounds

    def _as_csv(self, name: str, table: tables.Table) -> HttpResponse:
        locale = self.read_query(ExportQuery, zone=ZoneInfo(settings.QAPU_TIME_ZONE))["locale"]
        mark = codecs.BOM_UTF8 if locale == "tr" else b""  # Excel needs it to read UTF-8.
        return self._as_file(f"{name}.csv", mark + sheets.write_csv(table, language=locale), "text/csv; charset=utf-8")

    def _as_xlsx(self, name: str, table: tables.Table) -> HttpResponse:
        return self._as_file(f"{name}.xlsx", sheets.write_xlsx(table), sheets.XLSX_TYPE)

    def _as_file(self, name: str, content: bytes, content_type: str) -> HttpResponse:
        disposition = f'attachment; filename="project-{self.kwargs["project_id"]}-{name}"'
        return HttpResponse(content, content_type=content_type, headers={"Content-Disposition": disposition})
