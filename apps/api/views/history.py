"""The values of a device, or of a site across its devices."""

from datetime import date, datetime, timedelta
from typing import Any

from django.http import Http404, StreamingHttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound, PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import User
from apps.api import base, exports, pagination, permissions, ranges, summaries
from apps.api.lookups import find_device
from apps.api.subjects import Subject, SubjectView
from apps.api.variables import VariableField, VariablesField
from apps.api.views.devices import LatestValueSerializer, PointSerializer
from apps.commands import overview
from apps.devices import access
from apps.telemetry import dictionary, history, latest, notices, periods, statistics
from apps.telemetry.models import Variable

CSV = {(200, "text/csv"): str}


class ExplanationSerializer(serializers.Serializer):
    code = serializers.CharField()
    message = serializers.CharField(help_text="Why something is left out or has no price, and how to correct that.")


class LatestSerializer(serializers.Serializer):
    values = serializers.DictField(child=LatestValueSerializer())
    status = serializers.ListField(child=serializers.CharField(), help_text="The names of the set bits of `STATUS`.")
    sensor_faults = serializers.DictField(child=PointSerializer(), help_text="Each broken sensor's fault code.")


class LatestView(base.View):
    staff_permissions = {"get": [permissions.VIEW_DEVICE]}

    @extend_schema(summary="A device's newest values", responses=LatestSerializer)
    def get(self, request: Request, device_id: str) -> Response:
        device = find_device(request, device_id, access.WITH_MEMBERS)
        since = access.since(self.user, device) or history.BEGINNING
        entries = latest.load([device.pk])[device.pk]
        now = timezone.now()
        pump = overview.describe_pumps([device.pk], now).get(device.pk)
        values = summaries.describe_values(summaries.entries_since(entries, since), None, device.zone, pump, now)
        bits = dictionary.set_bits(device, int(entries["STATUS"][1])) if "STATUS" in values else []
        faults = {
            fault.variable: {"value": fault.code, "time": fault.device_time.astimezone(device.zone)}
            for fault in latest.current_faults(device.pk, entries)
            if fault.device_time >= since
        }
        return Response({"values": values, "status": [_(name) for name in bits], "sensor_faults": faults})


class SeriesQuery(ranges.TimelineQuery):
    variable = VariableField()


class ExportQuery(ranges.RangeQuery):
    locale = serializers.ChoiceField(
        ["en", "tr"], default="en", help_text="`tr` is for Turkish Excel: semicolons, decimal commas and the day first."
    )


class SeriesExportQuery(ExportQuery):
    variable = VariableField()


class PeriodsQuery(ranges.RangeQuery):
    variable = VariableField()
    period = serializers.ChoiceField(periods.LENGTHS, default=periods.DAY)

    def validate(self, attrs: dict[str, Any]) -> dict[str, object]:
        for bound in (attrs.get("start"), attrs.get("end")):
            if type(bound) is date:  # a date names a period; a time is only a limit
                periods.Period(attrs["period"], bound)
        return super().validate(attrs)


class WindowsQuery(PeriodsQuery, ranges.PagedRangeQuery):
    pass


class WindowSerializer(serializers.Serializer):
    start = serializers.DateField(help_text="In the device's local calendar.")
    start_time = serializers.DateTimeField()
    end_time = serializers.DateTimeField()
    count = serializers.IntegerField(help_text="0 where the period has only a share of a later amount.")
    min = serializers.FloatField(allow_null=True)
    min_time = serializers.DateTimeField(allow_null=True)
    max = serializers.FloatField(allow_null=True)
    max_time = serializers.DateTimeField(allow_null=True)
    mean = serializers.FloatField(allow_null=True, help_text="Weighted by time. Null for directions that cancel out.")
    sum = serializers.FloatField(help_text="For an amount, the share that belongs to the period's time.")
    first = serializers.FloatField(allow_null=True)
    last = serializers.FloatField(allow_null=True)
    finalized = serializers.BooleanField()
    revision = serializers.IntegerField()


class WindowsExportQuery(PeriodsQuery, ExportQuery):
    pass


class ChartQuery(ranges.RangeQuery):
    variables = VariablesField()
    points = serializers.IntegerField(min_value=2, max_value=2000, default=500, help_text="At most, for each variable.")


class LineSerializer(serializers.Serializer):
    variable = serializers.CharField()
    meaning = serializers.CharField(allow_blank=True)
    unit = serializers.CharField(allow_blank=True)
    points = PointSerializer(many=True)


class ChartSerializer(serializers.Serializer):
    start = serializers.DateTimeField()
    end = serializers.DateTimeField()
    lines = LineSerializer(many=True)
    notices = ExplanationSerializer(many=True)


class HistoryViewSet(SubjectView, viewsets.ViewSet):
    staff_permissions = dict.fromkeys(
        ["series", "series_csv", "windows", "windows_csv", "chart"],
        (permissions.VIEW_DEVICE, permissions.if_given("site_id", "devices.view_site")),
    )

    @extend_schema(
        summary="A variable's values", parameters=[SeriesQuery], responses=pagination.page_of(PointSerializer)
    )
    @action(detail=False)
    def series(self, request: Request, **path: object) -> Response:
        subject, query = self._read_request(SeriesQuery)
        spans = history.clip(subject.spans, query["start"], query["end"])

        def fetch(count: int) -> list[dict[str, object]]:
            points = history.series(spans, query["variable"], count)
            return [{"time": time.astimezone(subject.zone), "value": value} for time, value in points]

        return ranges.timeline(request, query, fetch)

    @extend_schema(summary="A variable's values as CSV", parameters=[SeriesExportQuery], responses=CSV)
    @action(detail=False, url_path="series.csv")
    def series_csv(self, request: Request, **path: object) -> StreamingHttpResponse:
        subject, query = self._read_request(SeriesExportQuery)
        pages = exports.series(self._recheck_spans, query["variable"], query["start"], query["end"], subject.zone)
        header = ["time", "variable", "value"]
        return exports.stream(f"{subject.name}-series", header, pages, locale=query["locale"], user_id=self.user.pk)

    @extend_schema(
        summary="A variable's days, weeks or months",
        parameters=[WindowsQuery],
        responses=pagination.page_of(WindowSerializer),
    )
    @action(detail=False)
    def windows(self, request: Request, **path: object) -> Response:
        """A `start` or `end` that is a date must be the first day of a period."""
        subject, query = self._read_request(WindowsQuery)
        zone = subject.zone
        limit = min(query["limit"], exports.WINDOWS_PER_PAGE)
        found, next_day = history.periods_of(
            subject.spans, query["period"], query["variable"], query["start"], query["end"], limit
        )
        results = [
            {
                "start": window.start,
                "start_time": window.start_time.astimezone(zone),
                "end_time": window.end_time.astimezone(zone),
                **window.summary.figures,
                "min_time": datetime.fromtimestamp(window.summary.min_time, zone) if window.summary.count else None,
                "max_time": datetime.fromtimestamp(window.summary.max_time, zone) if window.summary.count else None,
                "finalized": window.finalized,
                "revision": window.revision,
            }
            for window in found
        ]
        return pagination.page(request, results, {"start": next_day} if next_day else None)

    @extend_schema(summary="A variable's days, weeks or months as CSV", parameters=[WindowsExportQuery], responses=CSV)
    @action(detail=False, url_path="windows.csv")
    def windows_csv(self, request: Request, **path: object) -> StreamingHttpResponse:
        subject, query = self._read_request(WindowsExportQuery)
        period = query["period"]
        pages = exports.windows(
            self._recheck_spans, period, query["variable"], query["start"], query["end"], subject.zone
        )
        header = ["start", "variable", *statistics.NAMES]
        return exports.stream(f"{subject.name}-{period}", header, pages, locale=query["locale"], user_id=self.user.pk)

    def _read_request(self, query_class: type[ranges.RangeQuery]) -> tuple[Subject, dict[str, Any]]:
        subject = self.find_subject()
        return subject, self.read_query(query_class, zone=subject.zone, get_spans=lambda: subject.spans)

    def _recheck_spans(self) -> list[history.Span]:
        """Return what the caller may see now, which can be less than when the export began."""
        self.request.user = User.objects.get(pk=self.user.pk)
        permissions.apply_staff_permissions(self.request)
        try:
            return self.find_subject().spans
        except (Http404, NotFound, PermissionDenied):
            return []

    @extend_schema(summary="Several variables for a chart", parameters=[ChartQuery], responses=ChartSerializer)
    @action(detail=False)
    def chart(self, request: Request, **path: object) -> Response:
        """Each part of the range gives its lowest and highest value. The default is the last day."""
        subject, query = self._read_request(ChartQuery)
        end = query["end"] or timezone.now() + timedelta(seconds=1)
        start = query["start"] or end - timedelta(days=1)
        if start.timestamp() >= end.timestamp():
            raise serializers.ValidationError({"start": _("The range is empty.")}, "empty_range")
        variables = Variable.objects.in_bulk(query["variables"])
        lines = []
        for name in query["variables"]:
            variable = variables.get(name, Variable())
            pairs = history.chart(subject.spans, name, start, end, query["points"])
            points = [{"time": datetime.fromtimestamp(time, subject.zone), "value": value} for time, value in pairs]
            lines.append({"variable": name, "meaning": _(variable.meaning), "unit": variable.unit, "points": points})
        reasons = subject.explain_hidden(start)
        if not reasons and not any(line["points"] for line in lines):
            reasons = [notices.of_empty_chart(subject.spans, query["variables"], start)]
        bounds = {"start": start.astimezone(subject.zone), "end": end.astimezone(subject.zone)}
        return Response(bounds | {"lines": lines, "notices": reasons})
