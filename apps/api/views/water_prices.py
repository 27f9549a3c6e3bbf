"""How a project bills its water, at what prices, and at which former sites. Its members may read the first two."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers, viewsets
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Project
from apps.api import base, fields, permissions
from apps.api.lookups import find_managed_project, find_row
from apps.billing import accounts, charging, former_sites, models, prepaid
from apps.billing.models import BillingSettings, Price, PriceBand, SiteMove
from apps.devices.models import Site


class BillingView(base.View):
    # Whoever is in the project, or has left an account in it, may read. Only its admins may write.
    def get_project(self) -> Project:
        project = find_row(self.user, accounts.projects_of_holder(self.user), self.kwargs["project_id"])
        return project if self.request.method in SAFE_METHODS else find_managed_project(self.user, project.pk)


class BillingSettingsSerializer(fields.ModelCleanSerializer):
    class Meta:
        model = BillingSettings
        fields = ["currency", "is_prepaid"]


class BillingSettingsView(BillingView):
    staff_permissions = {
        "get": ["billing.view_billingsettings"],
        "patch": ["billing.add_billingsettings", "billing.change_billingsettings"],
    }
    serializer_class = BillingSettingsSerializer

    @extend_schema(summary="A project's currency, and whether it works prepaid")
    def get(self, request: Request, project_id: int) -> Response:
        return Response(BillingSettingsSerializer(BillingSettings.of(self.get_project())).data)

    @extend_schema(summary="Change how a project bills")
    def patch(self, request: Request, project_id: int) -> Response:
        project = self.get_project()
        models.lock(project.pk)
        serializer = BillingSettingsSerializer(BillingSettings.of(project), request.data, partial=True)
        serializer.is_valid(raise_exception=True)
        serializer.save()
        prepaid.review_project(project.pk)
        return Response(serializer.data)


class WaterBandSerializer(serializers.ModelSerializer):
    class Meta:
        model = PriceBand
        fields = ["name", "start", "price"]


class WaterPriceSerializer(fields.ModelCleanSerializer):
    site = fields.ReferenceField(
        Site, required=False, allow_null=True, help_text="Null for every site that has no price of its own."
    )
    bands = fields.list_of(WaterBandSerializer(), help_text="One band, without a start, makes a flat price.")

    class Meta:
        model = Price
        fields = ["id", "site", "unit", "valid_from", "valid_until", "bands"]

    def validate_bands(self, bands: list[dict[str, object]]) -> list[dict[str, object]]:
        if any("price" not in band for band in bands):  # In a PATCH, DRF requires no field, however deep.
            raise serializers.ValidationError(self.error_messages["required"], "required")
        models.check_bands([PriceBand(**band) for band in bands])
        return bands

    def validate(self, attrs: dict[str, Any]) -> dict[str, object]:
        super().validate({name: value for name, value in attrs.items() if name != "bands"})
        return attrs

    def save(self, **kwargs: object) -> Price:
        bands = self.validated_data.pop("bands", None)
        if self.instance:
            charging.redo(self.instance)
        price = super().save(**kwargs)
        if bands:
            price.bands.all().delete()
            PriceBand.objects.bulk_create(PriceBand(water_price=price, **band) for band in bands)
        charging.redo(price)
        return price


READ_PRICES = ["billing.view_price", "billing.view_priceband"]
WRITE_BANDS = permissions.to_write("billing.priceband")


@base.summarise("a project's water prices")
class WaterPriceViewSet(BillingView, base.ViewSet, viewsets.ModelViewSet):
    staff_permissions = {
        "list": READ_PRICES,
        "retrieve": READ_PRICES,
        "create": ["billing.add_price", *WRITE_BANDS],
        "partial_update": ["billing.change_price", *WRITE_BANDS],
        "destroy": ["billing.view_price", "billing.delete_price", *WRITE_BANDS],
    }
    serializer_class = WaterPriceSerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        project = self.get_project()
        if self.request.method not in SAFE_METHODS:
            models.lock(project.pk)  # A change saves the whole row, so it must be read after any other change.
        return queryset.filter(project=project).prefetch_related("bands")

    def get_serializer_context(self) -> dict[str, object]:
        from_path = {} if self.swagger_fake_view else {"project": self.get_project()}
        return {**super().get_serializer_context(), "from_path": from_path}

    def perform_create(self, serializer: serializers.BaseSerializer) -> None:
        serializer.save(project=self.get_project())

    def perform_destroy(self, instance: Price) -> None:
        charging.redo(instance)
        instance.delete()


class FormerSiteSerializer(serializers.ModelSerializer):
    site_name = serializers.CharField(source="site.name")
    left_time = serializers.DateTimeField(source="create_time")

    class Meta:
        model = SiteMove
        fields = ["id", "site", "site_name", "left_time"]


@base.summarise("the sites that have left a project, and whose past it still bills")
class FormerSiteViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, base.ViewSet):
    """Delete one that was in the project by mistake. Its charges go, and the site's next project bills that time."""

    staff_permissions = permissions.for_model("billing.sitemove")
    serializer_class = FormerSiteSerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        project = find_managed_project(self.user, self.kwargs["project_id"])
        return queryset.filter(old_project=project).select_related("site")

    def perform_destroy(self, instance: SiteMove) -> None:
        former_sites.give_up(instance)
