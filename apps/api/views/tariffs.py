from functools import partial
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from rest_framework import serializers, viewsets
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from apps.accounts.models import User
from apps.api import base, fields, permissions
from apps.api.people import NameField
from apps.api.views.sites import SiteRowsViewSet
from apps.core.envelope import Conflict
from apps.devices import access
from apps.finance import models

PARTS = ("tariffversion", "tariffband", "tarifftax", "reactivelimit")
READ_PRICES = [f"finance.view_{name}" for name in ("tariff", *PARTS)]
WRITE_PRICES = permissions.to_write(*(f"finance.{name}" for name in PARTS))


def tariffs_of(user: User) -> QuerySet[models.Tariff]:
    """The shared tariffs, the user's own, and those with which a site of theirs has a contract."""
    if access.has_unlimited_access(user):
        return models.Tariff.objects.all()
    contracted = models.Contract.objects.filter(site__in=access.sites_managed_by(user)).values("tariff")
    return models.Tariff.objects.filter(Q(owner=None) | Q(owner=user) | Q(pk__in=contracted))


def check_may_change(user: User, tariff: models.Tariff) -> None:
    """A tariff sets the costs of every site that uses it, so whoever changes it must manage them all."""
    if access.has_unlimited_access(user):
        return
    if not tariff.owner_id:
        raise PermissionDenied(_("Only staff may change this tariff."))
    if tariff.contracts.exclude(site__in=access.sites_managed_by(user)).exists():
        raise PermissionDenied(_("A site that you do not manage has a contract with this tariff."))


def check_distinct(name: str, items: list[dict[str, object]]) -> None:
    if len({item[name] for item in items}) < len(items):
        raise serializers.ValidationError(_("Two have the same {}.").format(name), "unique")


class BandSerializer(serializers.ModelSerializer):
    class Meta:
        model = models.TariffBand
        fields = ["name", "start", "price", "weekdays"]


class TaxSerializer(serializers.ModelSerializer):
    class Meta:
        model = models.TariffTax
        fields = ["name", "percent", "is_compound"]


class LimitSerializer(serializers.ModelSerializer):
    class Meta:
        model = models.ReactiveLimit
        fields = ["from_kva", "lagging_pct", "leading_pct"]


class VersionSerializer(serializers.ModelSerializer):
    bands = fields.list_of(
        BandSerializer(), min_length=1, max_length=72, help_text="In Turkey from 06:00, 17:00 and 22:00."
    )
    taxes = fields.list_of(TaxSerializer(), required=False, max_length=10, validators=[partial(check_distinct, "name")])
    reactive_limits = fields.list_of(
        LimitSerializer(),
        required=False,
        max_length=10,
        validators=[partial(check_distinct, "from_kva")],
        help_text="Turkey's, if left out.",
    )

    class Meta:
        model = models.TariffVersion
        fields = ["valid_from", "valid_until", "bands", "taxes", "reactive_limits"]
        fields += ["reactive_exempt_kw", "reactive_price", "reactive_charges_all"]

    def validate_bands(self, bands: list[dict[str, object]]) -> list[dict[str, object]]:
        models.check_week([models.TariffBand(**band) for band in bands])
        return bands

    def validate(self, attrs: dict[str, Any]) -> dict[str, object]:
        models.TariffVersion(valid_from=attrs["valid_from"], valid_until=attrs.get("valid_until")).clean()
        if attrs.setdefault("reactive_limits", models.TURKISH_LIMITS) == models.TURKISH_LIMITS:
            attrs.setdefault("reactive_exempt_kw", models.TURKISH_EXEMPT_KW)
        return attrs


class TariffSerializer(serializers.ModelSerializer):
    owner_name = NameField("owner_id")
    versions = fields.list_of(
        VersionSerializer(), min_length=1, max_length=200, validators=[partial(check_distinct, "valid_from")]
    )

    class Meta:
        model = models.Tariff
        read_only_fields = ["owner"]
        fields = ["id", "name", "currency", "owner", "owner_name", "versions"]

    def save(self, **kwargs: object) -> models.Tariff:
        versions = self.validated_data.pop("versions")
        tariff = super().save(**kwargs)
        tariff.versions.all().delete()
        for values in versions:
            bands = values.pop("bands")
            taxes = values.pop("taxes", [])
            limits = values.pop("reactive_limits")
            version = tariff.versions.create(**values)
            models.TariffBand.objects.bulk_create(models.TariffBand(version=version, **band) for band in bands)
            models.TariffTax.objects.bulk_create(models.TariffTax(version=version, **tax) for tax in taxes)
            models.ReactiveLimit.objects.bulk_create(models.ReactiveLimit(version=version, **each) for each in limits)
        return tariff


@base.summarise("the tariffs: my own, those of my sites, and the shared ones that staff have made")
class TariffViewSet(base.ViewSet, viewsets.ModelViewSet):
    staff_permissions = permissions.for_model(
        "finance.tariff",
        list=READ_PRICES,
        retrieve=READ_PRICES,
        create=["finance.add_tariff", *WRITE_PRICES],
        update=["finance.change_tariff", *WRITE_PRICES],
        destroy=["finance.view_tariff", "finance.delete_tariff", *WRITE_PRICES],
    )
    permission_classes = [permissions.IsPerson]
    http_method_names = ["get", "head", "post", "put", "delete"]
    serializer_class = TariffSerializer

    def restrict(self, queryset: QuerySet) -> QuerySet:
        return tariffs_of(self.user).prefetch_related("versions__bands", "versions__taxes", "versions__reactive_limits")

    def check_object_permissions(self, request: Request, tariff: models.Tariff) -> None:
        if request.method not in SAFE_METHODS:
            check_may_change(self.user, tariff)

    def perform_create(self, serializer: serializers.BaseSerializer) -> None:
        serializer.save(owner=None if access.has_unlimited_access(self.user) else self.user)

    def perform_destroy(self, instance: models.Tariff) -> None:
        if instance.contracts.exists():
            raise Conflict("IN_USE", _("A site has a contract with this tariff."))
        instance.delete()


class ContractSerializer(serializers.ModelSerializer):
    tariff = fields.ReferenceField(models.Tariff, tariffs_of)

    class Meta:
        model = models.Contract
        fields = ["id", "tariff", "start", "power_kva", "installed_kva", "connection_kw"]

    def validate_tariff(self, tariff: models.Tariff) -> models.Tariff:
        """A farmer's tariff at a stranger's site would show their prices there, and keep them from changing it."""
        site = self.context["from_path"]["site"]
        is_known = not tariff.owner or site.contracts.filter(tariff=tariff).exists()
        if is_known or access.has_unlimited_access(self.context["request"].user):
            return tariff
        if tariff.owner and access.sites_managed_by(tariff.owner).filter(pk=site.pk).exists():
            return tariff
        raise serializers.ValidationError(
            _("This tariff belongs to someone who does not manage the site."), "other_owner"
        )

    def validate(self, attrs: dict[str, object]) -> dict[str, object]:
        contract = self.instance or models.Contract()
        others = self.context["from_path"]["site"].contracts.exclude(pk=contract.pk)
        if others.filter(start=attrs.get("start", contract.start)).exists():
            raise serializers.ValidationError({"start": _("The site has another contract from that day.")}, "unique")
        return attrs


@base.summarise("a site's contracts")
class ContractViewSet(SiteRowsViewSet):
    staff_permissions = permissions.for_model("finance.contract")
    serializer_class = ContractSerializer
