from django.db.models import QuerySet
from django_filters import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.actions import alarms, outcomes
from apps.actions.models import Alarm, StepRun
from apps.api import base, filters, pagination, permissions, ranges
from apps.api.lookups import find_device
from apps.api.people import NameField
from apps.devices import access
from apps.rules.models import RuleEvent


class StepRunSerializer(serializers.ModelSerializer):
    status = serializers.ChoiceField(StepRun.Status.choices, help_text="It follows the step's messages or command.")
    messages = serializers.SerializerMethodField(help_text="The status of each message that it wrote.")

    class Meta:
        model = StepRun
        fields = ["on", "channel", "status", "detail", "messages"]

    def to_representation(self, run: StepRun) -> dict[str, object]:
        status, detail = outcomes.of_run(run)
        return super().to_representation(run) | {"status": status.value, "detail": detail}

    def get_messages(self, run: StepRun) -> list[str]:
        return [message.status for message in run.messages.all()]


class AlarmSerializer(serializers.ModelSerializer):
    device_id = serializers.CharField()
    acknowledged_by_name = NameField("acknowledged_by_id")
    steps = StepRunSerializer(many=True)
    stopped_pump = serializers.BooleanField(help_text="The pump has reported that it followed this alarm's stop.")

    class Meta:
        model = Alarm
        exclude = ["device", "create_time", "update_time"]


class AlarmFilter(FilterSet):
    device_id = filters.DeviceIdFilter()
    open = filters.BooleanFilter(method="filter_open", help_text="If true, only those that have not reset.")

    def filter_open(self, queryset: QuerySet, name: str, only_open: bool) -> QuerySet:
        return queryset.filter(pk__in=alarms.open_alarms(self.request.user)) if only_open else queryset


@base.summarise("the alarms")
class AlarmViewSet(base.ViewSet, viewsets.ReadOnlyModelViewSet):
    staff_permissions = permissions.for_model("actions.alarm", acknowledge=["actions.change_alarm"])
    pagination_class = pagination.NewestFirst
    queryset = Alarm.objects.select_related("stop_command").prefetch_related("steps__messages", "steps__command")
    serializer_class = AlarmSerializer
    filterset_class = AlarmFilter

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return access.visible(self.user, queryset, "create_time")

    @extend_schema(summary="Acknowledge an alarm, so that it is escalated no further", request=None)
    @action(["post"], detail=True)
    def acknowledge(self, request: Request, id: int) -> Response:
        alarm = self.get_object()
        find_device(request, alarm.device_id, access.COMMANDERS)
        alarms.acknowledge(alarm, self.user)
        return Response(self.get_serializer(self.get_object()).data)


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
