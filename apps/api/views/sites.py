from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from rest_framework import serializers, viewsets
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS

from apps.accounts.models import Project, User
from apps.api import base, fields, permissions
from apps.api.lookups import find_site
from apps.api.people import NameField
from apps.billing import meter_settings
from apps.core.envelope import Conflict
from apps.devices import access, sites
from apps.devices.models import Device, District, Equipment, EquipmentType, ManufacturerModel, Placement, Province, Site


class PlacementSerializer(serializers.ModelSerializer):
    device_id = serializers.CharField()

    class Meta:
        model = Placement
        fields = ["device_id", "start_time", "end_time"]


def possible_owners(caller: User) -> QuerySet[User]:
    people = fields.active_people(caller)
    return people if access.has_unlimited_access(caller) else people.filter(pk=caller.pk)


class SiteSerializer(fields.ModelCleanSerializer):
    owner = fields.ReferenceField(User, possible_owners, required=False, help_text="Only staff may name another.")
    owner_name = NameField("owner_id")
    project = fields.ReferenceField(
        Project,
        sites.possible_projects,
        required=False,
        allow_null=True,
        help_text="Its admins see and manage the site. The owner may set it, and those admins may also clear it.",
    )
    province = fields.ReferenceField(Province, required=False, allow_null=True)
    district = fields.ReferenceField(District, required=False, allow_null=True)
    placements = PlacementSerializer(many=True, read_only=True, help_text="Its devices, past and present.")

    class Meta:
        model = Site
        exclude = ["create_time", "update_time"]

    def validate_owner(self, owner: User) -> User:
        if self.instance and owner != self.instance.owner:
            raise serializers.ValidationError(_("A site's owner cannot be changed."), "read_only")
        return owner

    def validate_project(self, project: Project | None) -> Project | None:
        site, caller = self.instance, self.context["request"].user
        if site and project and project != site.project and not access.may_change(caller, site.owner_id):
            raise PermissionDenied(_("Only the site's owner may put it into another project."))
        return project

    def create(self, validated_data: dict[str, object]) -> Site:
        return self.update(Site(), validated_data)

    def update(self, site: Site, validated_data: dict[str, object]) -> Site:
        for name, value in validated_data.items():
            setattr(site, name, value)
        sites.save(site)
        return site


@base.summarise("my sites, and those of the projects whose admin I am")
class SiteViewSet(base.ViewSet, viewsets.ModelViewSet):
    staff_permissions = permissions.for_model("devices.site")
    permission_classes = [permissions.IsPerson]
    serializer_class = SiteSerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        visible = access.sites_of(self.user).prefetch_related("placements")
        # A change saves every column, and must not put back a project that the site has just left.
        return visible if self.request.method in SAFE_METHODS else visible.select_for_update(no_key=True, of=["self"])

    def perform_create(self, serializer: serializers.BaseSerializer) -> None:
        serializer.save(owner=serializer.validated_data.get("owner", self.user))

    def perform_destroy(self, instance: Site) -> None:
        if not access.may_change(self.user, instance.owner_id):
            raise PermissionDenied(_("Only the site's owner may delete it."))
        if instance.placements.filter(end_time=None).exists():
            raise Conflict("HAS_DEVICES", _("Take its devices away from it first."))
        instance.delete()


class SiteRowsViewSet(base.ViewSet, viewsets.ModelViewSet):
    def get_site(self) -> Site:
        return find_site(self.request, self.kwargs["site_id"])

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(site=self.get_site())

    def get_serializer_context(self) -> dict[str, object]:
        from_path = {} if self.swagger_fake_view else {"site": self.get_site()}
        return {**super().get_serializer_context(), "from_path": from_path}

    def perform_create(self, serializer: serializers.BaseSerializer) -> None:
        serializer.save(site=self.get_site())


def possible_devices(caller: User) -> QuerySet[Device]:
    placed = Placement.objects.filter(site__in=access.sites_managed_by(caller), end_time=None).values("device")
    return Device.objects.filter(Q(pk__in=access.devices_of(caller, access.OWNER)) | Q(pk__in=placed))


class EquipmentSerializer(fields.ModelCleanSerializer):
    type = fields.ReferenceField(EquipmentType)
    model = fields.ReferenceField(ManufacturerModel, required=False, allow_null=True)
    nameplate = serializers.DictField(child=serializers.FloatField(), required=False)
    device = fields.ReferenceField(
        Device,
        possible_devices,
        required=False,
        allow_null=True,
        help_text="The device that measures it. A current transformer sets that device's `ct_ratio`.",
    )

    class Meta:
        model = Equipment
        fields = ["id", "type", "model", "name", "nameplate", "device", "since"]
        validators = ()


@base.summarise("a site's equipment")
class EquipmentViewSet(SiteRowsViewSet):
    staff_permissions = permissions.for_model("devices.equipment")
    serializer_class = EquipmentSerializer

    def perform_update(self, serializer: serializers.BaseSerializer) -> None:
        site = self.get_site()
        with meter_settings.guarding_equipment(site, self.user):
            serializer.save(site=site)

    perform_create = perform_update

    def perform_destroy(self, instance: Equipment) -> None:
        with meter_settings.guarding_equipment(instance.site, self.user):
            instance.delete()
