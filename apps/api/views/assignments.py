from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django_filters import FilterSet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import audit
from apps.api import base, fields, filters, permissions
from apps.api.lookups import find_managed_project
from apps.api.people import NameField
from apps.devices.models import Placement, PumpAssignment
from apps.handovers import assignments


class NewAssignmentSerializer(serializers.Serializer):
    user = fields.GranteeField()
    device_id = fields.DeviceIdField()


class PumpAssignmentSerializer(serializers.ModelSerializer):
    user = serializers.IntegerField(source="membership.user_id")
    user_name = NameField("membership.user_id")
    device_id = serializers.CharField()
    is_billed = serializers.SerializerMethodField(
        help_text="False unless the pump is at one of the project's sites. Its water is then free, and needs no credit."
    )

    class Meta:
        model = PumpAssignment
        fields = ["id", "user", "user_name", "device_id", "is_billed", "create_time"]

    def get_is_billed(self, assignment: PumpAssignment) -> bool:
        if "billed" not in self.context:  # A reply's assignments are all of one project.
            placed = Placement.objects.filter(site__project=assignment.membership.project_id, end_time=None)
            self.context["billed"] = set(placed.values_list("device", flat=True))  # type: ignore[index]
        return assignment.device_id in self.context["billed"]


class AssignmentFilter(FilterSet):
    user = filters.IdFilter("membership__user")
    device_id = filters.DeviceIdFilter("station__device")


@base.summarise("the pumps that a project's members may use")
class AssignmentViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, base.ViewSet):
    """When one is deleted, the member's waiting starts and schedules on that pump end. A planned stop stays."""

    staff_permissions = permissions.for_model("devices.pumpassignment")
    queryset = PumpAssignment.objects.select_related("membership", "station")
    serializer_class = PumpAssignmentSerializer
    filterset_class = AssignmentFilter

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(membership__project=find_managed_project(self.user, self.kwargs["project_id"]))

    @extend_schema(summary="Assign a pump to a member", description="409 if it is.", request=NewAssignmentSerializer)
    def create(self, request: Request, project_id: int) -> Response:
        project = find_managed_project(self.user, project_id)
        body = self.read_body(NewAssignmentSerializer)
        if not (device := project.devices.filter(pk=body["device_id"]).first()):
            raise serializers.ValidationError({"device_id": _("This device is not in the project.")}, "not_in_project")
        assignment = assignments.add(project, body["user"], device)
        audit.add_devices(request, device.pk)
        return Response(self.get_serializer(assignment).data, 201)

    def perform_destroy(self, instance: PumpAssignment) -> None:
        audit.add_devices(self.request, instance.device_id)
        assignments.remove(instance)
