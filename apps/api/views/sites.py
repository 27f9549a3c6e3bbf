from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import generics, serializers, viewsets
from rest_framework.request import Request

from apps.accounts.models import User
from apps.api import base
from apps.api.authentication import user_of
from apps.core.envelope import Conflict
from apps.devices import access
from apps.devices.models import Device, District, Equipment, EquipmentType, ManufacturerModel, Placement, Province, Site


def find_site(request: Request, site_id: int) -> Site:
    return generics.get_object_or_404(access.sites_of(user_of(request)), pk=site_id)


def described(things: str) -> Any:
    """Summaries for the five usual operations."""
    verbs = {
        "list": "List",
        "create": "Add to",
        "retrieve": "Read one of",
        "partial_update": "Change one of",
        "destroy": "Delete one of",
    }
    return extend_schema_view(**{action: extend_schema(summary=f"{verb} {things}") for action, verb in verbs.items()})


class PlacementSerializer(serializers.ModelSerializer):
    device_id = serializers.CharField()

    class Meta:
        model = Placement
        fields = ["device_id", "start_time", "end_time"]


class SiteSerializer(base.Checked):
    owner = base.Reference(
        User,
        lambda user: base.people(user).filter(**{} if user.is_staff else {"pk": user.pk}),
        required=False,
        help_text="Me; staff may name another when they create it.",
    )
    province = base.Reference(Province, required=False, allow_null=True)
    district = base.Reference(District, required=False, allow_null=True)
    placements = PlacementSerializer(many=True, read_only=True, help_text="Its devices, past and present.")

    class Meta:
        model = Site
        exclude = ["create_time", "update_time"]


@described("my sites")
class Sites(base.Rows, viewsets.ModelViewSet):
    permission_classes = [base.IsPerson]
    queryset = Site.objects.all()
    serializer_class = SiteSerializer

    def rows(self, everything: QuerySet) -> QuerySet:
        return access.sites_of(self.user).prefetch_related("placements")

    def perform_create(self, serializer: Any) -> None:
        serializer.save(owner=serializer.validated_data.get("owner", self.user))

    def perform_update(self, serializer: Any) -> None:
        serializer.save(owner=serializer.instance.owner)

    def perform_destroy(self, instance: Any) -> None:
        if instance.placements.filter(end_time=None).exists():
            raise Conflict("HAS_DEVICES", "Take its devices away from it first.")
        instance.delete()


class OfSite(base.Rows, viewsets.ModelViewSet):
    """Rows of the site in the path."""

    def rows(self, everything: QuerySet) -> QuerySet:
        return everything.filter(site=find_site(self.request, self.kwargs["site_id"]))

    def get_serializer_context(self) -> dict[str, Any]:
        given = (
            {}
            if getattr(self, "swagger_fake_view", False)
            else {"site": find_site(self.request, self.kwargs["site_id"])}
        )
        return {**super().get_serializer_context(), "given": given}

    def perform_create(self, serializer: Any) -> None:
        serializer.save(**serializer.context["given"])


class EquipmentSerializer(base.Checked):
    type = base.Reference(EquipmentType)
    model = base.Reference(ManufacturerModel, required=False, allow_null=True)
    nameplate = serializers.DictField(child=serializers.FloatField(), required=False)
    device = base.Reference(
        Device,
        lambda user: access.devices_of(user, access.OWNER),
        required=False,
        allow_null=True,
        help_text="The device that measures it. A current transformer sets that device's `ct_ratio`.",
    )

    class Meta:
        model = Equipment
        fields = ["id", "type", "model", "name", "nameplate", "device"]
        validators: list[Any] = []


@described("a site's equipment")
class SiteEquipment(OfSite):
    queryset = Equipment.objects.all()
    serializer_class = EquipmentSerializer
