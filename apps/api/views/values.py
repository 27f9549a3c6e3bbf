from datetime import date, datetime
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.api import pagination, ranges
from apps.api.views.devices import find_device
from apps.telemetry import dictionary, latest, periods, statistics, store, windows
from apps.telemetry.models import WINDOW_MODELS

WINDOWS_A_PAGE = 400


class VariableField(serializers.CharField):
    def __init__(self) -> None:
        super().__init__(max_length=64, help_text="In any letter case, or by an alias.")

    def to_internal_value(self, data: Any) -> str:
        return dictionary.cached().name_of(super().to_internal_value(data))


class PointSerializer(serializers.Serializer):
    time = serializers.DateTimeField()
    value = serializers.FloatField()


class LatestSerializer(serializers.Serializer):
    values = serializers.DictField(child=PointSerializer())
    status = serializers.ListField(child=serializers.CharField(), help_text="The names of the set bits of `STATUS`.")
    sensor_faults = serializers.DictField(child=PointSerializer(), help_text="Each broken sensor's fault code.")


class Latest(APIView):
    @extend_schema(summary="A device's newest values", responses=LatestSerializer)
    def get(self, request: Request, device_id: str) -> Response:
        device = find_device(request, device_id)
        newest = latest.load([device.pk])[device.pk]
        return Response(
            {
                "values": {
                    variable: {"value": entry[1], "time": datetime.fromtimestamp(entry[0], device.zone)}
                    for variable, entry in sorted(newest.items())
                },
                "status": dictionary.set_bits(device, int(newest["STATUS"][1])) if "STATUS" in newest else [],
                "sensor_faults": {
                    fault.variable: {"value": fault.code, "time": fault.device_time.astimezone(device.zone)}
                    for fault in latest.standing_faults(device.pk, newest)
                },
            }
        )


class SeriesQuery(ranges.TimelineQuery):
    variable = VariableField()


class Series(APIView):
    @extend_schema(
        summary="A variable's values", parameters=[SeriesQuery], responses=pagination.page_of(PointSerializer)
    )
    def get(self, request: Request, device_id: str) -> Response:
        device = find_device(request, device_id)
        query = SeriesQuery.read(request, device.zone)

        def fetch(count: int) -> list[dict[str, Any]]:
            points = store.series(device.pk, query["variable"], query["since"], query["until"], count)
            return [{"time": time.astimezone(device.zone), "value": value} for time, value in points]

        return ranges.timeline(request, query, fetch)


class WindowsQuery(ranges.RangeQuery):
    variable = VariableField()
    period = serializers.ChoiceField(periods.LENGTHS, default=periods.DAY)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        for bound in (attrs.get("start"), attrs.get("end")):
            if type(bound) is date:  # a date names a period; a time is only a limit
                periods.Period(attrs["period"], bound)
        return super().validate(attrs)


class WindowSerializer(serializers.Serializer):
    start = serializers.DateField(help_text="In the device's local calendar.")
    start_time = serializers.DateTimeField()
    end_time = serializers.DateTimeField()
    count = serializers.IntegerField()
    min = serializers.FloatField()
    min_time = serializers.DateTimeField()
    max = serializers.FloatField()
    max_time = serializers.DateTimeField()
    mean = serializers.FloatField(allow_null=True, help_text="Null for directions that cancel out.")
    sum = serializers.FloatField()
    first = serializers.FloatField()
    last = serializers.FloatField()
    finalized = serializers.BooleanField()
    revision = serializers.IntegerField()


class Windows(APIView):
    @extend_schema(
        summary="A variable's days, weeks or months",
        description="A `start` or `end` that is a date must be the first day of a period.",
        parameters=[WindowsQuery],
        responses=pagination.page_of(WindowSerializer),
    )
    def get(self, request: Request, device_id: str) -> Response:
        device = find_device(request, device_id)
        query, zone = WindowsQuery.read(request, device.zone), device.zone
        within = {"start_time__gte": query["since"], "start_time__lt": query["until"]}
        rows = WINDOW_MODELS[query["period"]].objects.filter(device=device, **{k: v for k, v in within.items() if v})
        limit = min(query["limit"], WINDOWS_A_PAGE)
        found = list(rows.order_by("start")[: limit + 1])
        results = [
            {
                "start": window.start,
                "start_time": window.start_time.astimezone(zone),
                "end_time": window.end_time.astimezone(zone),
                **{name: getattr(summary, name) for name in statistics.NAMES},
                "min_time": datetime.fromtimestamp(summary.min_time, zone),
                "max_time": datetime.fromtimestamp(summary.max_time, zone),
                "finalized": window.finalized,
                "revision": window.revision,
            }
            for window, summary in windows.summaries(query["period"], found[:limit], query["variable"])
        ]
        return pagination.page(request, results, {"start": found[limit].start} if len(found) > limit else None)
