"""Modems, equipment and the dictionaries. The pages of devices, sites and SIMs are in the console app."""

from django.contrib import admin
from django.db.models import Model, OuterRef, Subquery
from django.forms import ModelForm
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import BaseAdmin
from apps.core.admin_devices import DeviceColumn
from apps.core.admin_values import rounded
from apps.devices import models
from apps.devices.nameplate_fields import NAMEPLATE_FIELDS


@admin.register(models.Modem)
class ModemAdmin(DeviceColumn, BaseAdmin):
    can_add = False
    list_display = readonly_fields = ["imei", "device_link", "firmware"]
    search_fields = ["imei"]

    def device_of_row(self) -> Subquery:
        return Subquery(models.ModemAssignment.objects.filter(modem=OuterRef("pk"), end_time=None).values("device"))


@admin.register(models.Equipment)
class EquipmentAdmin(BaseAdmin):
    list_display = ["site", "type", "name", "model", "nameplate_in_words", "device", "since"]
    autocomplete_fields = ["model"]

    @admin.display(description=_("nameplate"))
    def nameplate_in_words(self, equipment: models.Equipment) -> str:
        lines = []
        for name, value in equipment.nameplate.items():
            label, unit = NAMEPLATE_FIELDS.get(name, (name, ""))
            lines.append(f"{label} {rounded(value)} {unit}".strip())
        return "; ".join(lines)


@admin.register(
    models.Country,
    models.Province,
    models.District,
    models.MobileOperator,
    models.Manufacturer,
    models.ManufacturerModel,
    models.EquipmentType,
)
class DictionaryAdmin(BaseAdmin):
    search_fields = ordering = ["name"]

    def save_model(self, request: HttpRequest, obj: Model, form: ModelForm, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if isinstance(obj, models.ManufacturerModel) and "specs" in form.changed_data:
            for equipment in obj.equipment_set.all():
                equipment.announce_change()
