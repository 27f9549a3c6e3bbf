from typing import Any

from django.http import Http404
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers, viewsets
from rest_framework.validators import UniqueValidator

from apps.devices.models import Device
from apps.devices.models.device import validate_serial


def find_device(device_id: str) -> Device:
    device = (
        Device.objects.select_related("contact").filter(pk=device_id.upper()).first() if device_id.isalnum() else None
    )
    if not device:
        raise Http404("There is no such device.")
    return device


class DeviceIdField(serializers.CharField):
    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(data).upper()


class DeviceSerializer(serializers.ModelSerializer):
    device_id = DeviceIdField(max_length=21, help_text="A DS28C serial: 16 hexadecimal digits.")
    last_seen = serializers.DateTimeField(source="contact.last_seen", read_only=True, allow_null=True)

    class Meta:
        model = Device
        fields = ["device_id", "name", "project", "time_zone", "ct_ratio", "energy_mode", "is_active", "last_seen"]

    def validate_device_id(self, device_id: str) -> str:
        validate_serial(device_id)
        if not self.instance:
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
        return find_device(self.kwargs["device_id"])
