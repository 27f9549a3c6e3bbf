"""Who has a device, since when, and with whom they share it."""

from django.db.models import BigIntegerField, Case, QuerySet, When
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.events import Changed
from apps.api import base, fields, pagination, permissions, ranges
from apps.api.lookups import STAFF_ONLY, find_device, lock_device
from apps.api.people import NameField
from apps.api.phone_fields import PhoneField
from apps.api.views.devices import DeviceDetailSerializer, reply_with_device
from apps.claims import installing
from apps.codes.limits import DAY, Limit
from apps.core.models import LoggedEvent, Topic
from apps.devices import access, installation_dates, names, ownership
from apps.devices.models import Authority, Ownership, Placement, Site
from apps.handovers import devices as handovers
from apps.handovers import people, swaps

HANDOVER_EVENTS = ("device.transferred.v1", "access.ended.v1")
# A role lets the owner's rules send its holder SMS. Anyone can count through the users' ids.
STRANGERS_BY_DEVICE = Limit("roles for strangers by device", 20, DAY)


class GrantSerializer(serializers.Serializer):
    user = fields.GranteeField()
    role = serializers.ChoiceField(["operator", "viewer"])


class AuthoritySerializer(serializers.ModelSerializer):
    device_id = serializers.CharField()
    user_name = NameField("user_id")

    class Meta:
        model = Authority
        fields = ["id", "device_id", "user", "user_name", "role", "is_accepted", "email", "create_time"]


@base.summarise("the roles on a device")
class AuthorityViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, base.ViewSet):
    """Its owner sees all, and others their own. When one ends, its protections and stop schedules pass to the owner."""

    staff_permissions = permissions.for_model("devices.authority", accept=[])
    serializer_class = AuthoritySerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        device = find_device(self.request, self.kwargs["device_id"])
        if access.may(self.user, device.pk, access.OWNER):
            return queryset.filter(device=device)
        return queryset.filter(device=device, user=self.user)

    @extend_schema(summary="Give a user a role", description="409 if they have one.", request=GrantSerializer)
    def create(self, request: Request, device_id: str) -> Response:
        device = lock_device(request, device_id, access.OWNER)
        body = self.read_body(GrantSerializer)
        is_known = names.is_known_to(self.user, body["user"])
        if not is_known:
            STRANGERS_BY_DEVICE.spend(device.pk)
        authority = ownership.grant(device, **body, is_accepted=is_known)
        return Response(self.get_serializer(authority).data, 201)

    @extend_schema(summary="Accept the role that I was given", request=None, responses={204: None})
    @action(["post"], detail=False)
    def accept(self, request: Request, device_id: str) -> Response:
        """The device's other people then see my name, and the pump can run for me."""
        device = lock_device(request, device_id, access.EVERYONE)
        device.authorities.filter(user=self.user).update(is_accepted=True)
        return Response(status=204)

    def perform_destroy(self, instance: Authority) -> None:
        people.revoke(instance)


class TransferSerializer(serializers.Serializer):
    user = fields.GranteeField()


class InstallationSerializer(serializers.Serializer):
    user = fields.GranteeField(required=False)
    phone = PhoneField(required=False, help_text="Give this or `user`.")
    site = fields.ReferenceField(Site, required=False, allow_null=True)
    since = ranges.MomentField(required=False, allow_null=True)

    def validate(self, attrs: dict[str, object]) -> dict[str, object]:
        if ("user" in attrs) == ("phone" in attrs):
            message = _("Give either a user or a phone number.")
            raise serializers.ValidationError({"user": message, "phone": message}, "required")
        return attrs


class ReplacementSerializer(serializers.Serializer):
    new_device_id = fields.DeviceIdField()


class HandoverViewSet(base.View, viewsets.ViewSet):
    staff_permissions = {
        "install": [
            permissions.VIEW_DEVICE,
            "devices.add_authority",
            permissions.if_given("site", "devices.add_placement"),
        ],
        "transfer": [permissions.VIEW_DEVICE, "devices.add_authority", "devices.delete_authority"],
        "replace": [permissions.VIEW_DEVICE, "devices.add_placement"],
    }
    serializer_class = DeviceDetailSerializer

    @extend_schema(
        summary="Install a device for its first owner (staff)",
        request=InstallationSerializer,
        responses={200: DeviceDetailSerializer, 202: DeviceDetailSerializer},
    )
    @action(["post"], detail=False)
    def install(self, request: Request, device_id: str) -> Response:
        """The owner and the site get its history from `since` on, or from now if that is left out.

        A 202 means that the number has no account yet. It gets an SMS, and the device when it registers.
        """
        device = find_device(request, device_id, STAFF_ONLY)
        body = self.read_body(InstallationSerializer)
        since = ranges.to_datetime(body.get("since"), device.zone)
        if "phone" in body:
            is_owned = installing.install(device, body["phone"], self.user, body.get("site"), since)
            return reply_with_device(request, device, status=200 if is_owned else 202)
        installation_dates.install_since(device, body["user"], body.get("site"), since)
        return reply_with_device(request, device)

    @extend_schema(summary="Transfer a device (staff)", request=TransferSerializer)
    @action(["post"], detail=False)
    def transfer(self, request: Request, device_id: str) -> Response:
        """An owner instead invites the new owner, who then has to agree."""
        device = find_device(request, device_id, STAFF_ONLY)
        handovers.transfer(device, self.read_body(TransferSerializer)["user"])
        return reply_with_device(request, device)

    @extend_schema(summary="Swap a broken device for a new one (staff)", request=ReplacementSerializer)
    @action(["post"], detail=False)
    def replace(self, request: Request, device_id: str) -> Response:
        old = find_device(request, device_id, STAFF_ONLY)
        new = find_device(request, self.read_body(ReplacementSerializer)["new_device_id"], STAFF_ONLY)
        swaps.swap(old, new)
        return reply_with_device(request, new)


class SinceSerializer(serializers.Serializer):
    since = ranges.MomentField()


class OwnershipSerializer(serializers.ModelSerializer):
    owner_name = NameField("owner_id")

    class Meta:
        model = Ownership
        fields = ["id", "owner", "owner_name", "start_time", "end_time"]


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
    serializer_class = OwnershipSerializer


@base.summarise("a device's sites, past and present (staff)")
class PlacementViewSet(DatesViewSet):
    staff_permissions = {
        "list": [permissions.VIEW_DEVICE, "devices.view_placement"],
        "partial_update": [permissions.VIEW_DEVICE, "devices.change_placement"],
    }
    serializer_class = DevicePlacementSerializer


class AuditSerializer(serializers.ModelSerializer):
    facts = serializers.JSONField(source="envelope.data")
    by_name = NameField("by_id")

    class Meta:
        model = LoggedEvent
        fields = ["id", "create_time", "event", "facts", "by_name"]


@base.summarise("who changed or commanded what on a device, for its owner")
class AuditViewSet(mixins.ListModelMixin, base.ViewSet):
    staff_permissions = permissions.for_model("core.loggedevent")
    queryset = LoggedEvent.objects.filter(topic=Topic.AUDIT)
    serializer_class = AuditSerializer
    pagination_class = pagination.NewestFirst

    def restrict(self, queryset: QuerySet) -> QuerySet:
        device = find_device(self.request, self.kwargs["device_id"], access.OWNER)
        by_id = Case(When(event=Changed.name, then=Cast(KT("envelope__data__by"), BigIntegerField())))
        rows = queryset.filter(device_id=device.pk).annotate(by_id=by_id)
        since = access.since(self.user, device)
        # The events of the handover itself name the former owner's people.
        return rows.filter(create_time__gte=since).exclude(event__in=HANDOVER_EVENTS) if since else rows
