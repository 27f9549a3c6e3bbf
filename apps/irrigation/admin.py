import re
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import floatformat
from django.utils import timezone
from django.utils.formats import localize, number_format
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _
from unfold.decorators import action
from unfold.widgets import UnfoldAdminSelectWidget, UnfoldAdminTextInputWidget

from apps.accounts import audit
from apps.accounts.admin import AdminRequest
from apps.accounts.models import User
from apps.commands.models import FIELD_LENGTH
from apps.core import locks
from apps.core.admin_base import BaseAdmin, FixedChoicesFilter, RecordAdmin, render_page
from apps.core.admin_forms import errors_on_form
from apps.devices.models import Device, Site
from apps.finance import supplies
from apps.irrigation import assigning, backlog, listing
from apps.irrigation.causes import Turn
from apps.irrigation.listing import Share, Visible
from apps.irrigation.models import Episode, Irrigation, Outage, RunInputFailure, Spell
from apps.telemetry import history


class EpisodeAdmin(RecordAdmin):
    ordering = ["-start_time", "-id"]
    search_help_text = _("A device's name or whole id")

    def search(self, queryset: QuerySet, term: str) -> QuerySet:
        return queryset.filter(device__in=Device.objects.filter(Q(pk=term.upper()) | Q(name__folded__contains=term)))

    @admin.display(description=_("Hours"))
    def hours(self, row: Episode) -> str:
        return floatformat((row.end_time - row.start_time).total_seconds() / 3600, 2)


@admin.register(Outage)
class OutageAdmin(EpisodeAdmin):
    list_display = ["start_time", "device", "kind", "hours", "is_open"]
    list_filter = ["kind", "is_open"]
    fields = [*list_display, "end_time", "start_is_uncertain", "end_is_uncertain"]


@admin.register(RunInputFailure)
class RunInputFailureAdmin(BaseAdmin):
    """An input is noticed only after it broke, so staff correct the times here."""

    list_display = fields = ["device", "start_time", "end_time"]
    search_fields = ["=device__device_id", "device__name"]
    ordering = ["-start_time"]
    readonly_once_saved = ["device"]
    readonly_if_protected = ["end_time"]
    why_protected = _("It has not ended. Take the run input off the device's failed inputs first.")

    def is_protected(self, row: RunInputFailure) -> bool:
        return row.end_time is None

    def save_model(self, request: HttpRequest, obj: RunInputFailure, form: forms.ModelForm, change: bool) -> None:
        if change:
            self._redo(request, RunInputFailure.objects.get(pk=obj.pk))
        obj.save(update_fields=form.changed_data if change else None)  # A repair may just have ended it.
        self._redo(request, obj)

    def delete_model(self, request: HttpRequest, obj: RunInputFailure) -> None:
        self._redo(request, obj)
        obj.delete()

    def _redo(self, request: HttpRequest, failure: RunInputFailure) -> None:
        backlog.add_history([failure.device_id], failure.start_time, failure.end_time or history.END)
        audit.add_devices(request, failure.device_id)


class AssignedFilter(FixedChoicesFilter):
    title = _("For whom")
    parameter_name = "for"
    labels = {"nobody": _("Unassigned")}

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        unassigned = Spell.objects.filter(irrigation=OuterRef("pk"), user=None)
        return queryset.filter(Exists(unassigned)) if self.value() else queryset


class SiteFilter(admin.SimpleListFilter):
    """A site's page links here. There are too many sites to offer them all."""

    title = _("Site")
    parameter_name = "site"

    def lookups(self, request: HttpRequest, model_admin: admin.ModelAdmin) -> list[tuple[str, str]]:
        typed = self.value() or ""
        self.site = Site.objects.filter(pk=typed).first() if re.fullmatch("[0-9]{1,18}", typed) else None
        return [(typed, str(self.site or "-"))] if typed else []

    def queryset(self, request: HttpRequest, queryset: QuerySet) -> QuerySet:
        spans = history.of_site(self.site) if self.site else []
        return queryset & listing.Viewer(spans, spans).listed()


class AssignForm(forms.Form):
    user: "forms.ModelChoiceField[User]" = forms.ModelChoiceField(
        None, label=_("For whom"), required=False, empty_label=_("Unassigned"), widget=UnfoldAdminSelectWidget
    )
    field = forms.CharField(
        label=_("Field"), max_length=FIELD_LENGTH, required=False, widget=UnfoldAdminTextInputWidget
    )
    start = forms.DateTimeField(
        label=_("From"),
        required=False,
        widget=UnfoldAdminTextInputWidget({"placeholder": _("Date and time")}),
        help_text=_("To split the irrigation, give the time at which this person took over. Empty is all of it."),
    )


@admin.register(Irrigation)
class IrrigationAdmin(EpisodeAdmin):
    list_display = ["start_time", "device", "hours", "kwh", "m3", "people", "outcome"]
    list_filter = [SiteFilter, AssignedFilter, "end_reason", "end_is_uncertain"]
    fields = [*list_display[:5], "end_time", "outcome", "starter", "shares"]
    actions_detail = ["assign"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Irrigation]:
        spells = Spell.objects.select_related("user").order_by("start_time")
        return super().get_queryset(request).prefetch_related(Prefetch("spells", spells))

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return [*self.fields, "cost"] if request.user.has_perm("finance.view_contract") else self.fields

    @admin.display(description=_("Energy (kWh)"))
    def kwh(self, irrigation: Irrigation) -> str | None:
        whole = _whole(irrigation)
        return _amount(whole.kwh, is_estimated=whole.is_kwh_estimated)

    @admin.display(description=_("Water (m³)"))
    def m3(self, irrigation: Irrigation) -> str | None:
        whole = _whole(irrigation)
        return _amount(whole.m3, is_estimated=whole.is_m3_estimated)

    @admin.display(description=_("Cost of its energy"))
    def cost(self, irrigation: Irrigation) -> str | None:
        whole = _whole(irrigation)
        devices = Device.objects.filter(pk__in={spell.device_id for spell in whole.spells})
        listing.add_costs([whole], [supply for device in devices for supply in supplies.of_device(device, None)])
        return f"{_amount(whole.cost['amount'], 2)} {whole.cost['currency']}" if whole.cost else None

    @admin.display(description=_("For whom"))
    def people(self, irrigation: Irrigation) -> str:
        return ", ".join(dict.fromkeys(map(_person, _whole(irrigation).shares)))

    @admin.display(description=_("End reason"))
    def outcome(self, irrigation: Irrigation) -> str:
        if irrigation.is_running(timezone.now()):
            return str(_("Running"))
        reason = irrigation.get_end_reason_display()
        return _("{reason}; the end is uncertain").format(reason=reason) if irrigation.end_is_uncertain else reason

    @admin.display(description=_("Started by"))
    def starter(self, irrigation: Irrigation) -> str | None:
        if not irrigation.source:
            return str(_("Someone at the control panel")) if irrigation.started_from else None
        source = irrigation.get_source_display()
        return f"{irrigation.started_by} ({source})" if irrigation.started_by else source

    @admin.display(description=_("Shares"))
    def shares(self, irrigation: Irrigation) -> str:
        lines = (
            (localize(timezone.localtime(share.start)), _person(share), share.field)
            for share in _whole(irrigation).shares
        )
        return format_html_join("", "<div>{}: {} {}</div>", lines)

    @action(description=_("Assign or split"), permissions=["operate"])
    def assign(self, request: AdminRequest, object_id: str) -> HttpResponse:
        if request.method == "POST":
            locks.hold(locks.Lock.IRRIGATIONS)
        whole = _whole(self.get_object_or_404(request, object_id))
        form = AssignForm(request.POST or None)
        form.fields["user"].queryset = assigning.people_for(whole)  # type: ignore[attr-defined]
        if form.is_valid():
            user, start = form.cleaned_data["user"], form.cleaned_data["start"] or whole.start
            earlier = [Turn(each.start, each.user_id, each.field) for each in whole.shares if each.start < start]
            with errors_on_form(form):
                turn = Turn(start, user.pk if user else None, form.cleaned_data["field"])
                assigning.assign(whole, [*earlier, turn], request.user)
                audit.add_devices(request, whole.irrigation.device_id)
                return redirect("admin:irrigation_irrigation_change", object_id)
        return render_page(
            request, _("Assign or split"), intro=whole.irrigation, form=form, buttons=[("save", _("Save"))]
        )


def _whole(irrigation: Irrigation) -> Visible:
    return Visible(list(irrigation.spells.all()), irrigation)


def _person(share: Share) -> str:
    user = share.spells[0].user
    return (user.get_full_name() or user.username) if user else str(_("Unassigned"))


def _amount(amount: Decimal | None, places: int = 1, *, is_estimated: bool = False) -> str | None:
    if amount is None:
        return None
    text = number_format(round(amount, places), places, force_grouping=True)
    return _("{amount} (estimated)").format(amount=text) if is_estimated else text
