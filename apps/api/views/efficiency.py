"""The efficiency of a device's or a site's pumps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime, timedelta

from django.utils import timezone
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import pagination, ranges
from apps.api.prices import visible_supplies
from apps.api.subjects import Subject, SubjectView
from apps.api.views.history import ExplanationSerializer
from apps.core import sql
from apps.finance.supplies import Supply
from apps.irrigation.listing import Viewer, starting_in
from apps.irrigation.models import Spell
from apps.telemetry import history
from apps.wells import figures, pumping
from apps.wells.head import Source
from apps.wells.models import Trend

DEFAULT_RANGE = timedelta(days=30)
LONGEST_RANGE = timedelta(days=366)
VIEW_IRRIGATION = "irrigation.view_irrigation"


class FiguresSerializer(serializers.Serializer):
    hours = serializers.FloatField(help_text="The running time in which both energy and water were measured.")
    unmeasured_hours = serializers.FloatField(help_text="The other running time, which is in no figure here.")
    kwh = serializers.FloatField()
    m3 = serializers.FloatField()
    kwh_per_m3 = serializers.FloatField(allow_null=True)
    cost_per_m3 = serializers.DecimalField(
        None, None, allow_null=True, help_text="Of the energy. Null without a price, or if I may not see prices."
    )
    currency = serializers.CharField(allow_null=True)
    head_m = serializers.FloatField(allow_null=True, help_text="The mean, weighted by the water.")
    head_source = serializers.ChoiceField([*map(str, Source)], allow_null=True, help_text="The least exact one used.")
    efficiency_pct = serializers.FloatField(allow_null=True, help_text="Wire to water. If null, `notices` say why.")
    notices = ExplanationSerializer(many=True)


class DeclineSerializer(serializers.Serializer):
    device_id = serializers.CharField()
    since = serializers.DateTimeField()
    percent = serializers.FloatField(help_text="How much more energy a m³ takes than before.")
    kwh_per_m3 = serializers.FloatField()
    usual_kwh_per_m3 = serializers.FloatField()
    monthly_kwh = serializers.FloatField(help_text="The extra energy in 30 days.")
    monthly_cost = serializers.DecimalField(None, None, allow_null=True)
    currency = serializers.CharField(allow_null=True)


class EfficiencySerializer(FiguresSerializer):
    start = serializers.DateTimeField()
    end = serializers.DateTimeField()
    falling = DeclineSerializer(many=True, help_text="The pumps whose efficiency is falling now, whatever the range.")


class IrrigationEfficiencySerializer(FiguresSerializer):
    id = serializers.IntegerField(help_text="The irrigation's.")
    device_id = serializers.CharField()
    start = serializers.DateTimeField()


class IrrigationsQuery(ranges.TimelineQuery):
    limit = serializers.IntegerField(min_value=1, max_value=500, default=100)


class EfficiencyViewSet(SubjectView, viewsets.ViewSet):
    staff_permissions = {"efficiency": [VIEW_IRRIGATION], "irrigations": [VIEW_IRRIGATION]}

    @extend_schema(
        summary="The efficiency of each irrigation that began in a range",
        parameters=[IrrigationsQuery],
        responses=pagination.page_of(IrrigationEfficiencySerializer),
    )
    @action(detail=False, url_path="efficiency/irrigations")
    def irrigations(self, request: Request, **path: object) -> Response:
        subject = self.find_subject()
        query = self.read_query(IrrigationsQuery, zone=subject.zone)
        with sql.snapshot():  # The tick replaces spells.
            viewer = Viewer(subject.spans, subject.spans)
            found = viewer.irrigations(query["start"], query["end"], query["skip"] + query["limit"] + 1)
            irrigations, next_query = ranges.cut_page(found, query, lambda each: each.start)
            spells = [spell for each in irrigations for spell in each.spells]
            pumped = defaultdict(list)
            for each in pumping.read(spells, with_head=True):
                pumped[each.spell.irrigation_id].append(each)
        priced = visible_supplies(self.user, {span.device_id for span in subject.spans})
        rows = [
            asdict(figures.of(pumped[each.irrigation.pk], float(each.hours), priced))
            | {"id": each.irrigation.pk, "device_id": each.spells[0].device_id, "start": each.start}
            for each in irrigations
        ]
        with timezone.override(subject.zone):
            return pagination.page(request, IrrigationEfficiencySerializer(rows, many=True).data, next_query)

    @extend_schema(
        summary="Energy and cost for a m³, and efficiency",
        parameters=[ranges.RangeQuery],
        responses=EfficiencySerializer,
    )
    @action(detail=False)
    def efficiency(self, request: Request, **path: object) -> Response:
        """It covers the last 30 days unless a range is given, which may be up to 366 days long."""
        subject = self.find_subject()
        start, end = self._read_range(subject)
        with sql.snapshot():
            near = history.clip(subject.spans, start - timedelta(days=2), end)  # A spell lasts at most a local day.
            spells = list(Spell.objects.filter(starting_in(near), end_time__gt=start).order_by("start_time"))
            pumped = list(pumping.within(pumping.read(spells, with_head=True), start, end))
        running = sum((min(each.end_time, end) - max(each.start_time, start) for each in spells), timedelta(0))
        priced = visible_supplies(self.user, {span.device_id for span in subject.spans})
        found = figures.of(pumped, running / timedelta(hours=1), priced)
        found.notices += subject.explain_hidden(start)
        reply = asdict(found) | {"start": start, "end": end, "falling": _describe_declines(subject, priced)}
        with timezone.override(subject.zone):
            return Response(EfficiencySerializer(reply).data)

    def _read_range(self, subject: Subject) -> tuple[datetime, datetime]:
        query = self.read_query(ranges.RangeQuery, zone=subject.zone)
        end = query["end"] or max(timezone.now(), query["start"] or history.BEGINNING)
        start = query["start"] or end - DEFAULT_RANGE
        if end - start > LONGEST_RANGE:
            message = _("The range may be at most {} days long.").format(LONGEST_RANGE.days)
            raise serializers.ValidationError({"start": message}, "too_long")
        return start.astimezone(UTC), end.astimezone(UTC)


def _describe_declines(subject: Subject, priced: Sequence[Supply]) -> list[dict[str, object]]:
    present = [span.device_id for span in subject.spans if span.end == history.END]
    with_prices = {supply.span.device_id for supply in priced if supply.span.end == history.END}
    rows: list[dict[str, object]] = []
    for row in Trend.objects.filter(station__device__in=present).select_related("station").order_by("id"):
        if decline := row.decline:
            shows_cost = row.monthly_cost is not None and row.station.device_id in with_prices
            rows.append(
                {
                    "device_id": row.station.device_id,
                    "since": decline.since,
                    "percent": round(decline.percent, 1),
                    "kwh_per_m3": round(decline.kwh_per_m3, 4),
                    "usual_kwh_per_m3": round(decline.usual_kwh_per_m3, 4),
                    "monthly_kwh": round(decline.monthly_kwh),
                    "monthly_cost": row.monthly_cost if shows_cost else None,
                    "currency": row.currency if shows_cost else None,
                }
            )
    return rows
