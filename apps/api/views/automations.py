from datetime import datetime

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.utils.translation import gettext as _
from django_filters import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base, fields, filters, permissions
from apps.api.authentication import user_of
from apps.api.lookups import find_device, find_row
from apps.api.pagination import NewestFirst
from apps.api.views.commands import CommandField
from apps.automation import planning, running
from apps.automation.models import Automation, AutomationRun
from apps.commands import overview
from apps.commands.models import STOP, Command
from apps.devices import access, stations


def find_automation(request: Request, automation_id: int) -> Automation:
    visible = Automation.objects.filter(station__device__in=access.devices_of(user_of(request)))
    automation = find_row(user_of(request), visible, automation_id)
    find_device(request, automation.device_id, access.EVERYONE if request.method in SAFE_METHODS else access.COMMANDERS)
    return automation


class AutomationSerializer(serializers.ModelSerializer):
    device_id = fields.DeviceIdField()
    command = CommandField()
    id = serializers.IntegerField(read_only=True, allow_null=True, help_text="Null in a preview.")
    author = serializers.IntegerField(source="author_id", read_only=True, allow_null=True)
    parameters = serializers.DictField(required=False)
    next_runs = serializers.SerializerMethodField(help_text="The next five due times, in the device's zone.")

    class Meta:
        model = Automation
        exclude = ["station", "create_time", "update_time"]

    def get_next_runs(self, automation: Automation) -> list[datetime]:
        return planning.preview(automation)

    def validate_device_id(self, device_id: str) -> str:
        if self.instance and device_id != self.instance.device_id:
            raise serializers.ValidationError(_("An automation cannot move to another device."), "read_only")
        return find_device(self.context["request"], device_id, access.COMMANDERS).pk

    def build_draft(self) -> Automation:
        self.is_valid(raise_exception=True)
        automation = self.instance or Automation()
        values = dict(self.validated_data)
        if (device_id := values.pop("device_id", None)) and not self.instance:
            (automation.station,) = stations.get_or_create([device_id])
        for name, value in values.items():
            setattr(automation, name, value)
        return automation

    def save(self, **kwargs: object) -> Automation:
        self.instance = automation = self.build_draft()
        planning.save(automation, self.context["request"].user)
        return automation


class AutomationFilter(FilterSet):
    device_id = filters.DeviceIdFilter("station__device")


@base.summarise("the automations")
class AutomationViewSet(base.ViewSet, viewsets.ModelViewSet):
    """One that contradicts another is refused. Each runs with the rights of whoever last changed it."""

    staff_permissions = permissions.for_model(
        "automation.automation",
        create=["automation.add_automation", access.SEND_COMMANDS],
        partial_update=["automation.change_automation", access.SEND_COMMANDS],
        preview=["automation.add_automation"],
    )
    queryset = Automation.objects.select_related("station__device", "command")
    serializer_class = AutomationSerializer
    filterset_class = AutomationFilter
    locks_caller = True

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(station__device__in=access.devices_of(self.user))

    def get_object(self) -> Automation:
        return find_automation(self.request, self.kwargs["id"])

    def perform_destroy(self, instance: Automation) -> None:
        planning.lock(instance)
        self.get_object().delete()  # a handover may have ended the caller's rights during the wait

    @extend_schema(summary="Check an automation and see its next runs, without saving it")
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        draft = AutomationSerializer(data=request.data, context={"request": request}).build_draft()
        draft.clean()
        return Response(AutomationSerializer(draft).data)


class RunSerializer(serializers.ModelSerializer):
    stop_time = serializers.SerializerMethodField(help_text="The pump's planned end, while that is this run's.")
    stop_command = serializers.IntegerField(
        read_only=True, allow_null=True, default=None, help_text="The stop at its planned end, once that has come."
    )

    class Meta:
        model = AutomationRun
        read_only_fields = ["id", "due_time", "status", "reason", "command"]
        fields = [*read_only_fields, "stop_time", "stop_command"]

    def get_stop_time(self, run: AutomationRun) -> datetime | None:
        return self.context["ends"].get(str(run.command.trace_id)) if run.command else None


@base.summarise("an automation's runs")
class AutomationRunViewSet(mixins.ListModelMixin, base.ViewSet):
    staff_permissions = {
        "list": ["automation.view_automationrun"],
        "create": ["automation.change_automation", access.SEND_COMMANDS],
    }
    pagination_class = NewestFirst
    serializer_class = RunSerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        automation = find_automation(self.request, self.kwargs["id"])
        stops = Command.objects.filter(
            Q(device=automation.device_id) | Q(device=OuterRef("device")),  # they differ after a swap
            command=STOP,
            id__gt=OuterRef("command"),
            trace_id=OuterRef("command__trace_id"),
        )
        first_stop = Subquery(stops.order_by("id").values("id")[:1])
        return automation.runs.select_related("command").annotate(stop_command=first_stop)

    def get_serializer_context(self) -> dict[str, object]:
        if self.swagger_fake_view:
            return {}
        return {"ends": overview.planned_ends(find_automation(self.request, self.kwargs["id"]).device_id)}

    @extend_schema(summary="Run an automation now", description="`status` says whether it was refused.", request=None)
    def create(self, request: Request, id: int) -> Response:
        run = running.run_now(find_automation(request, id), self.user)
        return Response(self.get_serializer(run).data, 201)
