from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin, TabularInline

from apps.finance import models


@admin.register(models.Tariff)
class TariffAdmin(ModelAdmin):
    list_display = ["name", "currency", "owner"]
    search_fields = ["name"]
    autocomplete_fields = ["owner"]


class BandInline(TabularInline):
    model = models.TariffBand
    min_num = 1
    extra = 2


class LimitInline(TabularInline):
    model = models.ReactiveLimit
    extra = 0
    verbose_name_plural = _("reactive limits (a new version without any gets Turkey's)")


@admin.register(models.TariffVersion)
class TariffVersionAdmin(ModelAdmin):
    list_display = ["tariff", "valid_from", "valid_until"]
    autocomplete_fields = ["tariff"]
    inlines = [BandInline, LimitInline]

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if not change and not form.instance.reactive_limits.exists():
            for limit in models.TURKISH_LIMITS:
                form.instance.reactive_limits.create(**limit)


@admin.register(models.Contract)
class ContractAdmin(ModelAdmin):
    list_display = ["site", "tariff", "start", "power_kva"]
    autocomplete_fields = ["site", "tariff"]


@admin.register(models.Entry)
class EntryAdmin(ModelAdmin):
    list_display = ["date", "site", "kind", "category", "amount", "currency"]
    autocomplete_fields = ["site"]
