"""Staff read and correct since when each owner and each site has had a device."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import base, permissions, ranges
from apps.api.lookups import STAFF_ONLY, find_device
from apps.devices import installation_dates
from apps.devices.models import Ownership, Placement


class SinceSerializer(serializers.Serializer):
    since = ranges.MomentField()


class OwnershipSerializer(serializers.ModelSerializer):
    class Meta:
        model = Ownership
        fields = ["id", "owner", "start_time", "end_time"]


class DevicePlacementSerializer(serializers.ModelSerializer):
    class Meta:
        model = Placement
        fields = ["id", "site", "start_time", "end_time"]


class DatesViewSet(mixins.ListModelMixin, base.ViewSet):
    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(device=find_device(self.request, self.kwargs["device_id"], STAFF_ONLY))

    @extend_schema(summary="Correct since when an owner or a site has had the device (staff)", request=SinceSerializer)
    def partial_update(self, request: Request, device_id: str, id: int) -> Response:
        row = self.get_object()
        since = ranges.to_datetime(self.read_body(SinceSerializer)["since"], row.device.zone)
        assert since
        if isinstance(row, Ownership):
            installation_dates.correct_ownership(row, since)
        else:
            installation_dates.correct_placement(row, since)
        return Response(self.get_serializer(row).data)


@base.summarise("a device's owners, past and present (staff)")
class OwnershipViewSet(DatesViewSet):
    staff_permissions = {
        "list": [permissions.VIEW_DEVICE, "devices.view_ownership"],
        "partial_update": [permissions.VIEW_DEVICE, "devices.change_ownership"],
    }
    queryset = Ownership.objects.all()
    serializer_class = OwnershipSerializer


@base.summarise("a device's sites, past and present (staff)")
class PlacementViewSet(DatesViewSet):
    staff_permissions = {
        "list": [permissions.VIEW_DEVICE, "devices.view_placement"],
        "partial_update": [permissions.VIEW_DEVICE, "devices.change_placement"],
    }
    queryset = Placement.objects.all()
    serializer_class = DevicePlacementSerializer
