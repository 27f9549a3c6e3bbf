from collections.abc import Collection
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline
from unfold.forms import PaginationInlineFormSet

from apps.core.admin_base import BaseAdmin, link
from apps.core.admin_forms import WeekdaysField
from apps.finance import models


def _add_version_url(tariff: models.Tariff) -> str:
    return reverse("admin:finance_tariffversion_add", query={"tariff": tariff.pk})


class VersionInline(TabularInline):
    model = models.TariffVersion
    max_num = 0  # A version needs its bands, so it is added on its own page.
    can_delete = False
    show_change_link = True
    readonly_fields = ["valid_from", "valid_until"]


@admin.register(models.Tariff)
class TariffAdmin(BaseAdmin):
    list_display = ["name", "currency", "owner"]
    search_fields = ordering = ["name"]
    inlines = [VersionInline]

    def get_readonly_fields(self, request: HttpRequest, obj: models.Tariff | None = None) -> list[str]:
        return ["prices"] if request.user.has_perm("finance.add_tariffversion") else []

    @admin.display(description=_("Prices"))
    def prices(self, tariff: models.Tariff) -> str:
        if not tariff.pk:
            return str(_("You enter them on the next page."))
        return link(_add_version_url(tariff), _("Add a version with its prices"))

    def response_post_save_add(self, request: HttpRequest, obj: models.Tariff) -> HttpResponse:
        if not request.user.has_perm("finance.add_tariffversion"):
            return super().response_post_save_add(request, obj)
        return redirect(_add_version_url(obj))


class BandForm(forms.ModelForm):
    weekdays = WeekdaysField(label=_("Only on"), help_text=_("Tick none for every day."))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.initial.get("weekdays") == models.every_weekday():
            self.initial["weekdays"] = []

    def clean_weekdays(self) -> list[int]:
        return self.cleaned_data["weekdays"] or models.every_weekday()


class BandFormSet(PaginationInlineFormSet):
    def clean(self) -> None:
        super().clean()
        if not any(self.errors):
            kept = [form for form in self.forms if form.cleaned_data and not form.cleaned_data.get("DELETE")]
            models.check_week([form.instance for form in kept])


class BandInline(TabularInline):
    model = models.TariffBand
    form = BandForm
    formset = BandFormSet
    fields = ["name", "start", "price", "weekdays"]
    extra = 3


class TaxInline(TabularInline):
    model = models.TariffTax
    extra = 0


class LimitInline(TabularInline):
    model = models.ReactiveLimit
    extra = 0
    verbose_name_plural = _("reactive limits (a new version without any gets Turkey's)")


@admin.register(models.TariffVersion)
class TariffVersionAdmin(BaseAdmin):
    list_display = ["tariff", "valid_from", "valid_until"]
    inlines = [BandInline, TaxInline, LimitInline]

    def warn_of_deletion(self, rows: Collection[models.TariffVersion]) -> str | None:
        contracts = models.Contract.objects.filter(tariff__in={version.tariff_id for version in rows})
        if not (sites := contracts.values("site").distinct().count()):
            return None
        text = _(
            "This changes past bills. The energy of these dates loses its price, or gets an earlier version's."
            " Sites with a contract for this tariff: {}."
        )
        return text.format(sites)

    def save_related(self, request: HttpRequest, form: forms.ModelForm, formsets: object, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if not change and not form.instance.reactive_limits.exists():
            for limit in models.TURKISH_LIMITS:
                form.instance.reactive_limits.create(**limit)
            if form.instance.reactive_exempt_kw is None:
                form.instance.reactive_exempt_kw = models.TURKISH_EXEMPT_KW
                form.instance.save()


@admin.register(models.Contract)
class ContractAdmin(BaseAdmin):
    list_display = ["site", "tariff", "start", "power_kva"]

    def warn_of_deletion(self, rows: Collection[models.Contract]) -> str:
        return str(_("This changes past bills. The site's energy loses its price, or gets an earlier contract's."))


@admin.register(models.Entry)
class EntryAdmin(BaseAdmin):
    list_display = ["date", "site", "kind", "category", "amount", "currency"]
