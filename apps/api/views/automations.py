from datetime import datetime
from typing import Any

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
from apps.api.people import NameField
from apps.api.views.commands import CommandField, ForUserField
from apps.api.views.rules import require
from apps.automation import planning, running, weather, wording
from apps.automation.models import MAX_CONDITIONS, Automation, AutomationRun, SkipCondition
from apps.commands import overview
from apps.commands.models import STOP, Command
from apps.devices import access, stations


def find_automation(request: Request, automation_id: int) -> Automation:
    automation = find_row(user_of(request), planning.automations_of(user_of(request)), automation_id)
    writers = access.STARTERS if automation.for_user_id == request.user.pk else access.COMMANDERS
    find_device(request, automation.device_id, access.WITH_MEMBERS if request.method in SAFE_METHODS else writers)
    return automation


class SkipConditionSerializer(serializers.ModelSerializer):
    device_id = fields.DeviceIdField(help_text="The weather station, or any other device that I may see.")

    class Meta:
        model = SkipCondition
        fields = ["device_id", "variable", "statistic", "hours", "operator", "threshold"]

    def validate(self, attrs: dict[str, Any]) -> SkipCondition:
        require(attrs, self.Meta.fields)
        device_id = attrs.pop("device_id")
        if not access.may_see(self.context["request"].user, device_id):
            raise serializers.ValidationError({"device_id": _("There is no such device.")}, "does_not_exist")
        condition = SkipCondition(station=stations.get_or_create([device_id])[0], **attrs)
        condition.clean()
        return condition


class AutomationSerializer(serializers.ModelSerializer):
    device_id = fields.DeviceIdField()
    command = CommandField()
    id = serializers.IntegerField(read_only=True, allow_null=True, help_text="Null in a preview.")
    author = serializers.IntegerField(source="author_id", read_only=True, allow_null=True)
    for_user = ForUserField()
    author_name, for_user_name = NameField("author_id"), NameField("for_user_id")
    parameters = serializers.DictField(required=False)
    skip_if = fields.list_of(
        SkipConditionSerializer(),
        required=False,
        max_length=MAX_CONDITIONS,
        help_text="A start is skipped if any of these is true. A change replaces them all.",
    )
    next_runs = serializers.SerializerMethodField(
        help_text="The next five due times, in the device's zone, but for those that are paused or to be skipped."
    )

    class Meta:
        model = Automation
        exclude = ["station", "create_time", "update_time"]

    @property
    def conditions(self) -> list[SkipCondition] | None:
        return self.validated_data.get("skip_if")

    def get_next_runs(self, automation: Automation) -> list[datetime]:
        return planning.preview(automation)

    def validate_device_id(self, device_id: str) -> str:
        if self.instance and device_id != self.instance.device_id:
            raise serializers.ValidationError(_("An automation cannot move to another device."), "read_only")
        return find_device(self.context["request"], device_id, access.STARTERS).pk

    def build_draft(self) -> Automation:
        self.is_valid(raise_exception=True)
        automation = self.instance or Automation()
        values = {name: value for name, value in self.validated_data.items() if name != "skip_if"}
        if (device_id := values.pop("device_id", None)) and not self.instance:
            (automation.station,) = stations.get_or_create([device_id])
        for name, value in values.items():
            setattr(automation, name, value)
        planning.complete_for_member(automation, self.context["request"].user)
        return automation

    def save(self, **kwargs: object) -> Automation:
        automation, user = self.build_draft(), self.context["request"].user
        if automation.pk:
            planning.save(automation, user, self.conditions)
        else:
            self.instance = automation = planning.create(automation, user, self.conditions)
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
    queryset = Automation.objects.select_related("station__device", "command").prefetch_related("skip_if__station")
    serializer_class = AutomationSerializer
    filterset_class = AutomationFilter
    locks_caller = True

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset & planning.automations_of(self.user)

    def get_object(self) -> Automation:
        return find_automation(self.request, self.kwargs["id"])

    def perform_destroy(self, instance: Automation) -> None:
        planning.lock(instance)
        self.get_object().delete()  # a handover may have ended the caller's rights during the wait

    @extend_schema(summary="Check an automation and see its next runs, without saving it")
    @action(["post"], detail=False)
    def preview(self, request: Request) -> Response:
        given = AutomationSerializer(data=request.data, context={"request": request})
        draft = given.build_draft()
        if not planning.find_repeated(draft, self.user, given.conditions):
            draft.clean(has_conditions=bool(given.conditions))
        reply = AutomationSerializer(draft, context={"request": request})
        del reply.fields["skip_if"]  # Django reads no related rows of what is not saved.
        return Response(reply.data | {"skip_if": SkipConditionSerializer(given.conditions or [], many=True).data})


class FindingSerializer(serializers.Serializer):
    device_id = serializers.CharField(allow_null=True)
    variable = serializers.CharField()
    statistic = serializers.CharField()
    hours = serializers.IntegerField()
    operator = serializers.CharField()
    threshold = serializers.FloatField()
    value = serializers.FloatField(allow_null=True, help_text="Null if it is not known, which skips nothing.")
    outcome = serializers.ChoiceField(weather.Outcome.choices)
    message = serializers.SerializerMethodField()

    def get_message(self, finding: weather.Finding) -> str:
        return wording.of_finding(finding)


class RunSerializer(serializers.ModelSerializer):
    weather = FindingSerializer(many=True, read_only=True, help_text="What each of `skip_if` found.")
    stop_time = serializers.SerializerMethodField(help_text="The pump's planned end, while that is this run's.")
    stop_command = serializers.IntegerField(
        read_only=True, allow_null=True, default=None, help_text="The stop at its planned end, once that has come."
    )

    class Meta:
        model = AutomationRun
        read_only_fields = ["id", "due_time", "status", "reason", "command"]
        fields = [*read_only_fields, "weather", "stop_time", "stop_command"]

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
