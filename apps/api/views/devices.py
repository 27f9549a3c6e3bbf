from typing import Any

from django.db.models import QuerySet
from django.http import Http404
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers, viewsets
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.validators import UniqueValidator

from apps.api.authentication import user_of
from apps.devices import access
from apps.devices.models import Device
from apps.devices.models.device import validate_serial


def find_device(request: Request, device_id: str, to_command: bool = False) -> Device:
    """What a user may not see is a 404, and what they may see but not do a 403."""
    visible = access.devices_of(user_of(request)).select_related("contact")
    if not device_id.isalnum() or not (device := visible.filter(pk=device_id.upper()).first()):
        raise Http404("There is no such device.")
    if to_command and not access.may_command(user_of(request), device.pk):
        raise PermissionDenied("Only the device's owner and operators may do this.")
    return device


class DeviceIdField(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(data).upper()


class DeviceFilter(serializers.Serializer):
    device_id = DeviceIdField(max_length=21, required=False)

    @staticmethod
    def devices(request: Request) -> QuerySet[Device]:
        """The devices that the user may see, or the one of them that the query names."""
        query = DeviceFilter(data=request.query_params)
        query.is_valid(raise_exception=True)
        return access.devices_of(user_of(request)).filter(**query.validated_data)


class DeviceSerializer(serializers.ModelSerializer):
    device_id = DeviceIdField(max_length=21, help_text="A DS28C serial: 16 hexadecimal digits.")
    last_seen = serializers.DateTimeField(source="contact.last_seen", read_only=True, allow_null=True)

    class Meta:
        model = Device
        fields = [
            "device_id",
            "name",
            "project",
            "time_zone",
            "ct_ratio",
            "energy_mode",
            "rest_sec",
            "rules_may_start",
            "is_active",
            "last_seen",
        ]

    def validate_device_id(self, device_id: str) -> str:
        validate_serial(device_id)
        if not self.instance:
            Device().clean()
            UniqueValidator(Device.objects.all(), "This device is registered already.")(
                device_id, self.fields["device_id"]
            )
        elif device_id != self.instance.pk:
            raise serializers.ValidationError("A device's id cannot be changed.")
        return device_id


@extend_schema_view(
    list=extend_schema(summary="List devices"),
    create=extend_schema(summary="Register a device", description="It has no token until one is issued."),
    retrieve=extend_schema(summary="Read a device"),
    partial_update=extend_schema(summary="Change a device", description="A change holds from the next packet on."),
)
class Devices(
    mixins.ListModelMixin,
    mixins.CreateModelMixin,
    mixins.RetrieveModelMixin,
    mixins.UpdateModelMixin,
    viewsets.GenericViewSet,
):
    queryset = Device.objects.select_related("contact")
    serializer_class = DeviceSerializer
    lookup_field = "device_id"

    def get_object(self) -> Device:
        return find_device(self.request, self.kwargs["device_id"])
