from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import User
from apps.api import base, fields, idempotency, permissions, summaries
from apps.api.lookups import find_device
from apps.api.pagination import NewestFirst
from apps.api.people import NameField
from apps.api.views.devices import PumpSerializer
from apps.commands import lockouts, overview, queueing
from apps.commands.models import LONGEST_RUN, STOP, Command, CommandType, Lockout, Reason, Source
from apps.core import ids
from apps.devices import access, names
from apps.devices.models import Device


class CommandField(serializers.SlugRelatedField):
    default_error_messages = {"does_not_exist": _("There is no command “{value}”; /v1/command-types lists them.")}

    def __init__(self, *, required: bool = True, allow_null: bool = False) -> None:
        super().__init__("name", queryset=CommandType.objects.all(), required=required, allow_null=allow_null)

    def to_internal_value(self, data: object) -> CommandType:
        return super().to_internal_value(serializers.CharField(max_length=40).run_validation(data))


class ForUserField(fields.ReferenceField):
    default_error_messages = {"does_not_exist": Reason.NOT_A_MEMBER.label}

    def __init__(self) -> None:
        help_text = "For a start: whose turn it is. A member's own start is for themself."
        super().__init__(User, required=False, allow_null=True, help_text=help_text)


class CommandTypeSerializer(serializers.ModelSerializer):
    class Meta:
        model = CommandType
        fields = ["name", "parameters", "is_repeatable"]


@extend_schema(summary="List the commands that people may send")
class CommandTypeViewSet(base.View, mixins.ListModelMixin, viewsets.GenericViewSet):
    staff_permissions = permissions.OWN_ROLES_ONLY
    queryset = CommandType.objects.filter(is_system_only=False)
    serializer_class = CommandTypeSerializer


class DeviceRowsViewSet(mixins.ListModelMixin, base.ViewSet):
    pagination_class = NewestFirst
    readers, writers = access.EVERYONE, access.COMMANDERS

    def get_device(self) -> Device:
        roles = self.writers if self.request.method == "POST" else self.readers
        return find_device(self.request, self.kwargs["device_id"], roles)


class CommandSerializer(serializers.ModelSerializer):
    command = CommandField()
    parameters = serializers.DictField(required=False)
    for_user = ForUserField()
    author_name, for_user_name = NameField("author_id"), NameField("for_user_id")

    class Meta:
        model = Command
        read_only_fields = ["status", "reason", "source", "author", "followed", "sends", "sent_time", "expire_time"]
        read_only_fields += ["latest_end"]
        fields = ["id", "command", "parameters", "duration_sec", "for_user", "field", *read_only_fields, "create_time"]
        fields += ["author_name", "for_user_name"]
        validators = ()


def check_for_user(device_id: str, person: User | None) -> None:
    """A stranger gets the same answer as an id that nobody has."""
    if person and not access.irrigators_of(device_id).filter(pk=person.pk).exists():
        raise serializers.ValidationError({"for_user": Reason.NOT_A_MEMBER.label}, "does_not_exist")


@base.summarise("a device's commands")
class CommandViewSet(mixins.RetrieveModelMixin, DeviceRowsViewSet):
    staff_permissions = permissions.for_model("commands.command")
    queryset = Command.objects.select_related("command")
    serializer_class = CommandSerializer
    filterset_fields = ["status"]
    sends_commands = True
    # A command keeps its own idempotency key, which never expires, so that no late retry starts a pump again.
    stores_replies = False
    readers, writers = access.WITH_MEMBERS, access.STARTERS

    def restrict(self, queryset: QuerySet) -> QuerySet:
        device = self.get_device()
        if access.sees_only_own(self.user, device.pk):
            queryset = queryset.filter(Q(author=self.user) | Q(for_user=self.user))
        return access.visible(self.user, queryset.filter(device=device), "create_time", access.WITH_MEMBERS)

    @extend_schema(summary="Send a command")
    def create(self, request: Request, device_id: str) -> Response:
        """A command that motor safety refuses is a 409. A retry gets the first command, with its present status."""
        device = self.get_device()
        body = self.read_body(CommandSerializer)
        check_for_user(device.pk, body.get("for_user"))
        trace_id = ids.new_trace_id()
        command = queueing.request(
            device,
            body["command"],
            self.user,
            Source.API,
            body.get("parameters"),
            duration_sec=body.get("duration_sec"),
            for_user=body.get("for_user"),
            field=body.get("field", ""),
            key=idempotency.read_key(request),
            trace_id=trace_id,
        )
        if str(command.trace_id) == trace_id:
            return Response(self.get_serializer(command).data, 201)
        idempotency.check_devices_visible(self.user, [device.pk], command.create_time)
        return Response(self.get_serializer(command).data, 201, headers=idempotency.REPLAYED)


class EndSerializer(serializers.Serializer):
    stops_at = serializers.DateTimeField(required=False, help_text="Without an offset it is the device's local time.")
    duration_sec = serializers.IntegerField(
        required=False, min_value=1, max_value=LONGEST_RUN // timedelta(seconds=1), help_text="From now."
    )

    def validate(self, attrs: dict[str, object]) -> dict[str, object]:
        if len(attrs) != 1:
            raise serializers.ValidationError(_("Give either stops_at or duration_sec."))
        return attrs


class RunView(base.View):
    staff_permissions = {"patch": [access.SEND_COMMANDS], "delete": [access.SEND_COMMANDS]}
    sends_commands = True

    @extend_schema(summary="Change when the pump's run ends", request=EndSerializer, responses=PumpSerializer)
    def patch(self, request: Request, device_id: str) -> Response:
        """The new end may be earlier or later than the present one. If no run is under way, the answer is a 409."""
        device = find_device(request, device_id, access.STARTERS)
        with timezone.override(device.zone):
            body = self.read_body(EndSerializer)
        end = body.get("stops_at") or timezone.now() + timedelta(seconds=body["duration_sec"])
        queueing.change_end(device, end, self.user, Source.API)
        pump = overview.describe_pumps([device.pk], timezone.now())[device.pk]
        name = names.names_for(self.user, [pump.for_user]).get(pump.for_user) if pump.for_user else None
        return Response(summaries.of_pump(pump, name))

    @extend_schema(summary="End the pump's run now, as a stop does", responses={202: CommandSerializer})
    def delete(self, request: Request, device_id: str) -> Response:
        device = find_device(request, device_id, access.STARTERS)
        stop = queueing.request(device, CommandType.objects.get(pk=STOP), self.user, Source.API)
        return Response(CommandSerializer(stop, context={"request": request}).data, 202)


class LockoutSerializer(serializers.ModelSerializer):
    created_by_name, cleared_by_name = NameField("created_by_id"), NameField("cleared_by_id")

    class Meta:
        model = Lockout
        read_only_fields = ["kind", "clears_itself", "created_by", "clear_time", "cleared_by"]
        fields = ["id", "note", "create_time", *read_only_fields, "created_by_name", "cleared_by_name"]


@base.summarise("the lock-outs that keep a pump from starting")
class LockoutViewSet(DeviceRowsViewSet):
    staff_permissions = permissions.for_model("commands.lockout", clear=["commands.change_lockout"])
    serializer_class = LockoutSerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return lockouts.open_for_device(self.get_device().pk)

    @extend_schema(summary="Lock a pump out for maintenance", description="It does not stop a running pump.")
    def create(self, request: Request, device_id: str) -> Response:
        device = self.get_device()
        lockout = lockouts.add_for_maintenance(device.pk, self.read_body(LockoutSerializer).get("note", ""), self.user)
        return Response(self.get_serializer(lockout).data, 201)

    @extend_schema(summary="Clear a lock-out", request=None)
    @action(["post"], detail=True)
    def clear(self, request: Request, device_id: str, id: int) -> Response:
        lockout = self.get_object()
        lockouts.clear(lockout, self.user)
        lockout.refresh_from_db()
        return Response(self.get_serializer(lockout).data)
