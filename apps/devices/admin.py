"""Sites, modems, equipment and the dictionaries. The pages of devices and SIMs are in the console app."""

from django.contrib import admin
from django.db.models import Model
from django.forms import ModelForm
from django.http import HttpRequest
from unfold.admin import TabularInline

from apps.core.admin_base import BaseAdmin, LockingAdmin
from apps.devices import models, sites


class PlacementInline(TabularInline):
    model = models.Placement
    tab = hide_title = True
    ordering = ["-start_time"]

    def has_add_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission


@admin.register(models.Site)
class SiteAdmin(LockingAdmin):
    list_display = ["name", "owner", "project", "province", "district"]
    search_fields = ["name", "owner__username"]
    ordering = ["name"]
    autocomplete_fields = ["province", "district"]
    inlines = [PlacementInline]
    readonly_once_saved = ["owner"]

    def lock(self, row: models.Site) -> None:
        models.Site.objects.select_for_update(no_key=True).get(pk=row.pk)

    def save_model(self, request: HttpRequest, obj: models.Site, *args: object) -> None:
        sites.save(obj)


@admin.register(models.Modem)
class ModemAdmin(BaseAdmin):
    can_add = False
    list_display = readonly_fields = ["imei", "firmware"]
    search_fields = ["imei"]


@admin.register(models.Equipment)
class EquipmentAdmin(BaseAdmin):
    list_display = ["site", "type", "name", "model", "nameplate", "device", "since"]
    autocomplete_fields = ["model"]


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
