from django.utils import timezone
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from apps.api import base, fields, permissions
from apps.api.authentication import user_of
from apps.api.views.sites import SiteRowsViewSet
from apps.devices import access
from apps.wells import quotas
from apps.wells.models import Permit


class UseSerializer(serializers.Serializer):
    m3 = serializers.FloatField()
    estimated_m3 = serializers.FloatField(help_text="The part of `m3` that is from the nameplate or a long gap.")
    unknown_hours = serializers.FloatField(help_text="Running time without a reading or a nameplate; it is left out.")
    percent = serializers.FloatField()
    remaining_m3 = serializers.FloatField()
    is_used_up = serializers.BooleanField()
    m3_a_day = serializers.FloatField(allow_null=True, help_text="Over the last 14 days. Null outside its period.")
    runs_out_on = serializers.DateField(allow_null=True, help_text="Null if it is used up, or lasts to its end.")


class PermitSerializer(fields.ModelCleanSerializer):
    use = serializers.SerializerMethodField()

    class Meta:
        model = Permit
        fields = ["id", "name", "start", "end", "m3", "refuses_starts", "use"]

    @extend_schema_field(UseSerializer)
    def get_use(self, permit: Permit) -> dict[str, object]:
        use = quotas.measure(permit, timezone.now())
        return {
            **{name: round(getattr(use.water, name), 3) for name in ("m3", "estimated_m3", "unknown_hours")},
            "percent": round(use.percent, 1),
            "remaining_m3": round(use.remaining_m3, 3),
            "is_used_up": use.is_used_up,
            "m3_a_day": None if use.m3_a_day is None else round(use.m3_a_day, 3),
            "runs_out_on": use.runs_out_on,
        }

    def validate_refuses_starts(self, refuses: bool) -> bool:
        if refuses != bool(self.instance and self.instance.refuses_starts):
            check_is_owner(self.context["request"], self.context["from_path"]["site"].owner_id)
        return refuses

    def create(self, validated_data: dict[str, object]) -> Permit:
        return self.update(Permit(), validated_data)

    def update(self, permit: Permit, validated_data: dict[str, object]) -> Permit:
        for name, value in validated_data.items():
            setattr(permit, name, value)
        quotas.save(permit)
        return permit


def check_is_owner(request: Request, owner_id: int) -> None:
    if not access.may_change(user_of(request), owner_id):
        raise PermissionDenied(_("Only the site's owner may make or change a permit that refuses starts."))


@base.summarise("a site's permits")
class PermitViewSet(SiteRowsViewSet):
    staff_permissions = permissions.for_model("wells.permit")
    serializer_class = PermitSerializer

    @property
    def is_heavy(self) -> bool:  # type: ignore[override]
        return self.request.method in SAFE_METHODS

    def check_object_permissions(self, request: Request, permit: Permit) -> None:
        if request.method not in SAFE_METHODS and permit.refuses_starts:
            check_is_owner(request, permit.site.owner_id)
