from django.contrib import admin
from django.db.models import QuerySet
from django.forms import ModelForm
from django.http import HttpRequest
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import BaseAdmin, RecordAdmin
from apps.wells import quotas
from apps.wells.models import Permit, Trend


@admin.register(Permit)
class PermitAdmin(BaseAdmin):
    list_display = ["site", "name", "start", "end", "m3", "is_used_up", "refuses_starts"]
    list_filter = ["is_used_up", "refuses_starts"]
    search_fields = ["name", "site__name"]
    readonly_once_saved = ["site", "use"]

    def save_model(self, request: HttpRequest, obj: Permit, form: ModelForm, change: bool) -> None:
        quotas.save(obj)

    @admin.display(description=_("Drawn so far"))
    def use(self, permit: Permit) -> str:
        use = quotas.measure(Permit.objects.get(pk=permit.pk), timezone.now())  # An invalid form changes `permit`.
        text = _("{m3} m³ ({percent}%), of which {estimated} m³ are estimated.").format(
            m3=round(use.water.m3), percent=int(use.percent), estimated=round(use.water.estimated_m3)
        )
        if use.runs_out_on:
            text += " " + _("At this pace, the quota runs out on {}.").format(date_format(use.runs_out_on))
        return text


@admin.register(Trend)
class TrendAdmin(RecordAdmin):
    list_display = fields = ["station", "since", "rise", "monthly_cost", "currency"]
    list_select_related = ["station__device"]
    search_fields = ["=station__device__device_id"]
    device_lookup = "station__device"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Trend]:
        return super().get_queryset(request).exclude(since=None)

    @admin.display(description=_("kWh for a m³"))
    def rise(self, row: Trend) -> str:
        decline = row.decline
        return f"{decline.usual_kwh_per_m3:.3f} → {decline.kwh_per_m3:.3f} (+{decline.percent:.0f}%)" if decline else ""
