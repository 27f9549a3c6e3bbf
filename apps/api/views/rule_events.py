"""When rule groups fired on a device, and when one would have."""

from dataclasses import asdict

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base, fields, pagination, permissions, ranges
from apps.api.lookups import find_device, find_row
from apps.api.views import rules
from apps.devices import access
from apps.rules import backtest
from apps.rules.models import RuleEvent


class RuleEventSerializer(serializers.ModelSerializer):
    class Meta:
        model = RuleEvent
        fields = ["id", "type", "time", "group", "group_name", "historical", "rules"]


class RuleEventsView(base.View):
    staff_permissions = {"get": ["rules.view_ruleevent"]}

    @extend_schema(
        summary="A device's triggers and resets",
        parameters=[ranges.TimelineQuery],
        responses=pagination.page_of(RuleEventSerializer),
    )
    def get(self, request: Request, device_id: str) -> Response:
        device = find_device(request, device_id)
        query = self.read_query(ranges.TimelineQuery, zone=device.zone)
        events = RuleEvent.objects.filter(ranges.within("time", query["start"], query["end"]), device=device)
        rows = access.visible(self.user, events, "time").order_by("time", "id").values(*RuleEventSerializer.Meta.fields)

        def fetch(count: int) -> list[dict[str, object]]:
            return [row | {"time": row["time"].astimezone(device.zone)} for row in rows[:count]]

        return ranges.timeline(request, query, fetch)


class BacktestQuery(serializers.Serializer):
    device_id = fields.DeviceIdField()
    start = ranges.MomentField(required=False)
    end = ranges.MomentField(required=False)


class BacktestEventSerializer(serializers.Serializer):
    type = serializers.CharField()
    time = serializers.DateTimeField()
    rules = serializers.JSONField()


class BacktestSerializer(serializers.Serializer):
    start = serializers.DateTimeField()
    end = serializers.DateTimeField()
    packets = serializers.IntegerField()
    events = BacktestEventSerializer(many=True)
    truncated = serializers.BooleanField(help_text="There were over 1,000 events.")


class BacktestView(base.View):
    staff_permissions = {"get": ["rules.view_rulegroup", permissions.VIEW_DEVICE]}
    is_heavy = True

    @extend_schema(
        summary="See when a group would have fired", parameters=[BacktestQuery], responses=BacktestSerializer
    )
    def get(self, request: Request, id: int) -> Response:
        """It covers the last 30 days unless a range is given, and causes no action."""
        group = find_row(self.user, rules.groups_of(self.user), id)
        query = self.read_query(BacktestQuery)
        device = find_device(request, query["device_id"])
        start, end = (ranges.to_datetime(query.get(name), device.zone) for name in ("start", "end"))
        return Response(asdict(backtest.run(group, device, start, end, access.since(self.user, device))))
