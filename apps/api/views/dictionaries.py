"""Reference rows, which anyone who is logged in may read, and which staff maintain in the admin."""

from collections.abc import Sequence

from django.db.models import Model, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers

from apps.api import base, fields, permissions
from apps.devices import models as devices
from apps.notifications.models import MessageTemplate
from apps.telemetry import models as telemetry


def _make_viewset(
    model: type[Model], *, filter_by: Sequence[str] = (), **labels: fields.TranslatedField
) -> type[base.ViewSet]:
    meta = type("Meta", (), {"model": model, "exclude": ["create_time", "update_time"]})

    @extend_schema(summary=f"List the {model._meta.db_table.replace('_', ' ')}", tags=["dictionaries"])
    class DictionaryViewSet(mixins.ListModelMixin, base.ViewSet):
        staff_permissions = permissions.OWN_ROLES_ONLY
        serializer_class = type(f"{model.__name__}Serializer", (serializers.ModelSerializer,), {"Meta": meta, **labels})
        filterset_fields = filter_by

        def restrict(self, queryset: QuerySet) -> QuerySet:
            return queryset

    return DictionaryViewSet


VIEWSETS = {
    "variables": _make_viewset(telemetry.Variable, filter_by=["segment"], meaning=fields.TranslatedField()),
    "message-types": _make_viewset(telemetry.MessageType),
    "register-bits": _make_viewset(telemetry.RegisterBit, name=fields.TranslatedField()),
    "message-templates": _make_viewset(MessageTemplate, filter_by=["language"]),
    "operators": _make_viewset(devices.MobileOperator),
    "manufacturers": _make_viewset(devices.Manufacturer),
    "equipment-types": _make_viewset(devices.EquipmentType, label=fields.TranslatedField(source="__str__")),
    "manufacturer-models": _make_viewset(devices.ManufacturerModel, filter_by=["equipment_type"]),
    "countries": _make_viewset(devices.Country, name=fields.TranslatedField()),
    "provinces": _make_viewset(devices.Province, filter_by=["country"]),
    "districts": _make_viewset(devices.District, filter_by=["province"]),
}
