from collections.abc import Sequence

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts import audit
from apps.api import base, device_filters, fields, pagination, permissions, summaries
from apps.api.authentication import user_of
from apps.api.lookups import find_device, lock_device
from apps.api.variables import VariablesField
from apps.billing import meter_settings
from apps.devices import access, inventory
from apps.devices.models import Device, DeviceKind, MobileOperator, Site
from apps.devices.models.device import validate_serial
from apps.handovers import devices as handovers
from apps.telemetry import history

STAFF_SETTINGS = ", ".join(sorted(summaries.STAFF_SETTINGS))


class SettingsSerializer(serializers.ModelSerializer):
    site = fields.ReferenceField(Site, access.sites_of, required=False, allow_null=True)

    class Meta:
        model = Device
        fields = [*summaries.OWNER_SETTINGS, *summaries.STAFF_SETTINGS, "site"]


class NewDeviceSerializer(serializers.ModelSerializer):
    device_id = fields.DeviceIdField(help_text="A DS28C serial: 16 hexadecimal digits.")

    class Meta:
        model = Device
        fields = summaries.DEVICE_FIELDS

    def validate_device_id(self, device_id: str) -> str:
        validate_serial(device_id)
        if Device.objects.filter(pk=device_id).exists():
            raise serializers.ValidationError(_("This device is registered already."), "unique")
        return device_id


class PointSerializer(serializers.Serializer):
    time = serializers.DateTimeField()
    value = serializers.FloatField()


class LatestValueSerializer(PointSerializer):
    stale = serializers.BooleanField(help_text="It is over 65 minutes old, or the pump has since started or stopped.")


class OpenAlarmSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    time = serializers.DateTimeField()
    acknowledge_time = serializers.DateTimeField(allow_null=True)


class ObstacleSerializer(serializers.Serializer):
    code = serializers.CharField(help_text="As in the 409 that a start would get.")
    message = serializers.CharField()
    details = serializers.DictField()


class PumpSerializer(serializers.Serializer):
    state = serializers.ChoiceField(["running", "off", "unknown"], help_text="As reported within 65 minutes.")
    report_time = serializers.DateTimeField(allow_null=True)
    start_pending = serializers.BooleanField(help_text="A start is queued, or is being sent.")
    stop_pending = serializers.BooleanField(help_text="A stop is due, and the pump has not reported that it is off.")
    stop_delivered = serializers.BooleanField(help_text="The device has acknowledged that stop.")
    stops_at = serializers.DateTimeField(allow_null=True, help_text="The planned end of its run.")
    may_start_at = serializers.DateTimeField(
        allow_null=True, help_text="When its rest ends, or a lock-out that clears itself; otherwise null."
    )
    for_user = serializers.IntegerField(allow_null=True, help_text="Whose turn is under way.")
    for_user_name = serializers.CharField(allow_null=True)
    field = serializers.CharField(allow_blank=True, help_text="Which field that turn waters.")
    blocked_by = ObstacleSerializer(many=True, help_text="Why it may not start; empty if it may.")


class DeviceSerializer(serializers.ModelSerializer):
    # This only describes the rows of `summaries.complete` for the schema.
    role = serializers.CharField(help_text="My role: owner, operator, viewer, member or staff.")
    state = serializers.CharField(help_text="online; silent, after 65 minutes; or never_seen.")
    last_seen = serializers.DateTimeField(allow_null=True)
    site = serializers.IntegerField(allow_null=True)
    latitude = serializers.FloatField(allow_null=True, help_text="Its site's, or else the last that it reported.")
    longitude = serializers.FloatField(allow_null=True)
    kind = serializers.ChoiceField(DeviceKind.choices, allow_null=True, help_text="Null until a packet shows it.")
    pump = PumpSerializer(allow_null=True, help_text="Null for a weather station.")
    pump_running = serializers.BooleanField(allow_null=True)
    locked_out = serializers.BooleanField()
    values = serializers.DictField(child=LatestValueSerializer())
    open_alarm_count = serializers.IntegerField()
    open_alarms = OpenAlarmSerializer(many=True, help_text="The newest five.")

    class Meta:
        model = Device
        fields = [*summaries.DEVICE_FIELDS, "owned_since", "role", "state", "last_seen", "site", "kind", "pump"]
        fields += ["latitude", "longitude", "pump_running", "locked_out", "values", "open_alarm_count", "open_alarms"]


class DeviceDetailSerializer(DeviceSerializer):
    firmware = serializers.CharField(allow_null=True)
    operator = serializers.CharField(allow_null=True, help_text="The cellular network that it last reported.")

    class Meta(DeviceSerializer.Meta):
        fields = [*DeviceSerializer.Meta.fields, "firmware", "operator"]


class DevicesQuery(serializers.Serializer):
    variables = VariablesField(required=False)
    ordering = serializers.ChoiceField(list(device_filters.ORDERINGS), default="device_id")


class DeviceViewSet(base.ViewSet):
    staff_permissions = permissions.for_model(
        "devices.device",
        partial_update=["devices.change_device", permissions.if_given("site", "devices.add_placement")],
    )
    serializer_class = DeviceSerializer
    filterset_class = device_filters.DeviceFilter
    pagination_class = pagination.ByDeviceId
    lookup_field = "device_id"
    lookup_value_converter = "str"

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return access.devices_of(self.user, access.WITH_MEMBERS)

    @extend_schema(summary="My devices, with state, last values and open alarms", parameters=[DevicesQuery])
    def list(self, request: Request) -> Response:
        query = self.read_query(DevicesQuery, get_spans=self._get_spans)
        rows = summaries.select_rows(self.filter_queryset(self.get_queryset()), self.user)
        if query["ordering"] != "device_id":
            rows = device_filters.with_name_key(rows)
        paginator = self.pagination_class()
        paginator.ordering = device_filters.ORDERINGS[query["ordering"]]
        page = paginator.paginate_queryset(rows, request) or []
        variables = query.get("variables", summaries.DEFAULT_VARIABLES)
        response = paginator.get_paginated_response(summaries.complete(page, self.user, variables))
        for row in page:
            row.pop("name_key", None)  # Only the link to the next page needed it.
        return response

    def _get_spans(self) -> Sequence[history.Span]:
        return [history.Span(device.pk, device.zone) for device in self.get_queryset().only("time_zone")]

    @extend_schema(summary="A device, with all its last values", responses=DeviceDetailSerializer)
    def retrieve(self, request: Request, device_id: str) -> Response:
        return reply_with_device(request, find_device(request, device_id, access.WITH_MEMBERS))

    @extend_schema(
        summary="Register a device (staff)", request=NewDeviceSerializer, responses={201: DeviceDetailSerializer}
    )
    def create(self, request: Request) -> Response:
        """It has no token until one is issued."""
        if not access.has_unlimited_access(self.user):
            raise PermissionDenied(permissions.IsStaff.message)
        return reply_with_device(request, Device.objects.create(**self.read_body(NewDeviceSerializer)), status=201)

    @extend_schema(
        summary="Change a device",
        description=f"Its owner may, and it holds from the next packet on. Only staff may change {STAFF_SETTINGS}.",
        request=SettingsSerializer,
        responses=DeviceDetailSerializer,
    )
    def partial_update(self, request: Request, device_id: str) -> Response:
        device = lock_device(request, device_id, access.OWNER)
        if isinstance(request.data, dict):
            self._check_fixed_fields(device, request.data)
        serializer = SettingsSerializer(device, data=request.data, partial=True, context={"request": request})
        serializer.is_valid(raise_exception=True)
        if "site" in serializer.validated_data:
            handovers.move(device, serializer.validated_data.pop("site"))
        changed = [name for name, value in serializer.validated_data.items() if value != getattr(device, name)]
        meter_settings.check_device_settings(device, self.user, changed)
        for name, value in serializer.validated_data.items():
            setattr(device, name, value)
        handovers.save(device)
        return reply_with_device(request, device)

    def _check_fixed_fields(self, device: Device, body: dict[str, object]) -> None:
        """A field that the caller may not change can still be sent back with the value that it has."""
        if str(body.get("device_id", device.pk)).upper() != device.pk:
            raise serializers.ValidationError({"device_id": _("A device's id cannot be changed.")}, "read_only")
        stored = SettingsSerializer(device).data
        is_changed = any(name in body and body[name] != stored[name] for name in summaries.STAFF_SETTINGS)
        if is_changed and not access.has_unlimited_access(self.user):
            raise PermissionDenied(_("Only staff may change {}.").format(STAFF_SETTINGS))


def reply_with_device(request: Request, device: Device, status: int = 200) -> Response:
    user = user_of(request)
    audit.add_devices(request, device.pk)
    (row,) = summaries.complete(list(summaries.select_rows(Device.objects.filter(pk=device.pk), user)), user, None)
    row["firmware"] = inventory.firmware_of(device.pk)
    row["operator"] = None
    if "MCC" in row["values"] and "MNC" in row["values"]:
        mcc, mnc = (int(row["values"][name]["value"]) for name in ("MCC", "MNC"))
        row["operator"] = MobileOperator.objects.filter(mcc=mcc, mnc=mnc).values_list("name", flat=True).first()
    return Response(row, status)
