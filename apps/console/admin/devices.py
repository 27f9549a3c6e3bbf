"""The pages of devices and SIMs, and what an operator does from a device's page."""

from datetime import UTC, datetime, timedelta
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, Model, OuterRef, QuerySet, Subquery
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from apps.accounts.admin import AdminRequest
from apps.claims import admin as claims_admin
from apps.commands import lockouts, queueing
from apps.commands.models import REPORT, START, STOP, CommandType, Source
from apps.console import chart_query, device_page, tables
from apps.console.admin import device_tokens
from apps.console.admin.import_export import ImportExportAdmin
from apps.console.admin.overviews import OverviewAdmin
from apps.console.admin.run_forms import DurationForm, StartForm
from apps.console.chart_query import Subject
from apps.core.admin_base import FixedChoicesFilter, ask_to_confirm, faults_as_messages, render_page
from apps.core.admin_devices import DeviceColumn
from apps.core.admin_fields import RatioField
from apps.core.admin_forms import DayField
from apps.devices import addresses, ownership, tokens
from apps.devices.models import Device, Input, Sim, SimAssignment
from apps.finance import supplies
from apps.finance.supplies import Supply
from apps.handovers import devices as handovers
from apps.observer import replay
from apps.telemetry import history
from apps.telemetry.admin_forms import PeriodForm

CONFIRMATIONS = {
    START: (_("Start the pump"), _("This starts the real motor of %s. Is everyone clear of it?")),
    STOP: (_("Stop the pump"), _("This stops the real motor of %s.")),
    REPORT: (_("Ask for a packet"), _("%s will be asked to report now.")),
}


def filter_by_state(devices: QuerySet[Device], state: str | None) -> QuerySet[Device]:
    recently = timezone.now() - addresses.MAX_ADDRESS_AGE
    active = devices.filter(is_active=True)
    return {
        "reporting": active.filter(contact__last_seen__gte=recently),
        "running": active.filter(station__pump__is_running=True, station__pump__report_time__gte=recently),
        "silent": active.filter(contact__last_seen__lt=recently),
        "never": active.filter(contact=None),
    }.get(state or "", devices)


class StateFilter(FixedChoicesFilter):
    title = _("State")
    parameter_name = "state"
    labels = {
        "reporting": _("Reporting"),
        "running": _("Pumps running"),
        "silent": _("Silent"),
        "never": _("Never seen"),
    }

    def queryset(self, request: HttpRequest, queryset: QuerySet[Device]) -> QuerySet[Device]:
        return filter_by_state(queryset, self.value())


class RecomputeForm(PeriodForm):
    first_day = DayField(label=_("First day"), required=False, help_text=_("Leave it empty for the whole history."))


class DeviceForm(forms.ModelForm):
    failed_inputs = forms.MultipleChoiceField(
        label=capfirst(Device._meta.get_field("failed_inputs").verbose_name),
        help_text=Device._meta.get_field("failed_inputs").help_text,
        choices=Input.choices,
        required=False,
        widget=widgets.UnfoldAdminCheckboxSelectMultipleWidget,
    )

    class Meta:
        field_classes = {"ct_ratio": RatioField}
        help_texts = {"ct_ratio": _("Such as 200/5, or 40. It multiplies current, power and energy. Empty is 1.")}

    def clean(self) -> None:
        """A stale form would restore settings that a transfer or a swap has cleared, such as the project."""
        super().clean()
        shown = self.data.get("shown_version")
        if shown and not self.instance._state.adding and shown != self.instance.update_time.isoformat():
            raise forms.ValidationError(_("This device was changed while this form was open. Open it again."))

    def clean_device_id(self) -> str:
        return self.cleaned_data["device_id"].upper()  # The check for uniqueness must see the stored spelling.


@admin.register(Device)
class DeviceAdmin(ImportExportAdmin, OverviewAdmin):
    table = tables.DEVICES
    list_filter = [StateFilter, "is_active", "kind", "energy_mode", "model", "project"]
    show_full_result_count = False
    can_delete = False  # Its history would be orphaned. It can be made inactive.
    form = DeviceForm
    readonly_once_saved = ["device_id", "kind", "last_seen", "has_token", "owned_since"]
    change_form_before_template = "devices/shown_version.html"
    costs_template = "console/costs.html"
    list_display = ["device_id", "name", "project", "time_zone", "ct_ratio", "last_seen", "has_token", "is_active"]
    list_select_related = ["contact"]
    search_fields = ["device_id", "name"]
    actions = ["issue_tokens", "revoke_tokens", "print_labels"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Device]:
        return Device.objects.annotate(has_token=Exists(tokens.valid().filter(device=OuterRef("pk"))))

    def lock(self, row: Device) -> None:
        ownership.lock(row)

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> list[str]:
        return list(dict.fromkeys(["device_id", *super().get_fields(request, obj)]))

    @admin.display(description=_("Last seen"), ordering="contact__last_seen")
    def last_seen(self, device: Device) -> object:
        return device.contact.last_seen if hasattr(device, "contact") else None

    @admin.display(description=_("Has token"), boolean=True)
    def has_token(self, device: Any) -> bool:
        return bool(device.has_token)

    @admin.action(description=_("Issue a new token (revokes the old one)"), permissions=["change"])
    def issue_tokens(self, request: HttpRequest, devices: QuerySet[Device]) -> HttpResponse | None:
        return device_tokens.issue_for_selected(request, devices)

    @admin.action(description=_("Revoke tokens"), permissions=["change"])
    def revoke_tokens(self, request: HttpRequest, devices: QuerySet[Device]) -> HttpResponse | None:
        return device_tokens.revoke_for_selected(request, devices)

    def has_label_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("claims.add_label")

    @admin.action(description=_("Print claim labels"), permissions=["label"])
    def print_labels(self, request: AdminRequest, devices: QuerySet[Device]) -> HttpResponse | None:
        return claims_admin.print_labels(request, devices)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("release/", view(self.release_fleet), name="devices_device_release"),
            path("<slug:object_id>/live/", view(self.show_live_parts), name="devices_device_live"),
            path("<slug:object_id>/send/<slug:name>/", view(self.send_command), name="devices_device_send"),
            path("<slug:object_id>/end/", view(self.change_run_end), name="devices_device_end"),
            path("<slug:object_id>/token/", view(self.issue_token), name="devices_device_token"),
            path("<slug:object_id>/install/", view(self.install), name="devices_device_install"),
            path("<slug:object_id>/recompute/", view(self.recompute), name="devices_device_recompute"),
            *super().get_urls(),
        ]

    def _get_device(self, request: HttpRequest, object_id: str, permission: str) -> Device:
        if not request.user.has_perm(permission):
            raise PermissionDenied
        return self.get_object_or_404(request, object_id)

    def subject_of(self, row: Device) -> Subject:
        return Subject(row.name or row.pk, row.zone, history.of_device(row, None))

    def supplies_of(self, row: Device) -> list[Supply]:
        return supplies.of_device(row, since=None)

    def show_overview(self, request: AdminRequest, row: Device) -> HttpResponse:
        context = device_page.context(row, request.user) | chart_query.controls(self.subject_of(row))
        return render_page(request, row, "console/device.html", **context)

    def show_live_parts(self, request: AdminRequest, object_id: str) -> HttpResponse:
        device = self.get_viewable(request, object_id)
        return render(request, "console/device/live.html", device_page.live_context(device))

    def save_model(self, request: HttpRequest, obj: Device, form: forms.ModelForm, change: bool) -> None:
        handovers.save(obj)

    def send_command(self, request: AdminRequest, object_id: str, name: str) -> HttpResponse:
        device = self._get_device(request, object_id, "commands.add_command")
        if name not in CONFIRMATIONS or not (kind := CommandType.objects.filter(pk=name).first()):
            raise Http404
        title, question = CONFIRMATIONS[name]
        form = StartForm(request.POST if request.method == "POST" else None, device)
        if not form.is_valid():
            return ask_to_confirm(request, title, question % device, form if name == START else None)
        with faults_as_messages(request):
            queueing.request(device, kind, request.user, Source.ADMIN, **(form.options() if name == START else {}))
            messages.success(request, _("The command is queued."))
        return redirect("admin:devices_device_change", device.pk)

    def change_run_end(self, request: AdminRequest, object_id: str) -> HttpResponse:
        device = self._get_device(request, object_id, "commands.add_command")
        form = DurationForm(request.POST if request.method == "POST" else None)
        form.fields["minutes"].required = True
        if not form.is_valid():
            text = _("%s will stop this many minutes from now.") % device
            return ask_to_confirm(request, _("Change the run's end"), text, form)
        end = timezone.now() + timedelta(minutes=form.cleaned_data["minutes"])
        with faults_as_messages(request):
            queueing.change_end(device, end, request.user, Source.ADMIN)
        return redirect("admin:devices_device_change", device.pk)

    def release_fleet(self, request: AdminRequest) -> HttpResponse:
        if not request.user.has_perm("commands.change_lockout"):
            raise PermissionDenied
        if request.method != "POST":
            question = _("Schedules will start pumps again. Have you redone the lock-outs and swaps since the backup?")
            return ask_to_confirm(request, _("Release the fleet"), question)
        messages.info(request, _("Pumps released: %s.") % lockouts.release_fleet(by=request.user.pk))
        return redirect("admin:index")

    def issue_token(self, request: HttpRequest, object_id: str) -> HttpResponse:
        return device_tokens.issue_for_one(request, self._get_device(request, object_id, "devices.change_device"))

    def install(self, request: AdminRequest, object_id: str) -> HttpResponse:
        return claims_admin.install_for_phone(request, self._get_device(request, object_id, "devices.add_authority"))

    def recompute(self, request: HttpRequest, object_id: str) -> HttpResponse:
        device = self._get_device(request, object_id, "observer.change_pipelinerun")
        form = RecomputeForm(request.POST if request.method == "POST" else None)
        if not form.is_valid():
            text = _(
                "The packets of %s are processed again with today's CT ratio, profiles and formulas."
                " That changes past values and bills."
            )
            return ask_to_confirm(request, _("Recompute"), text % device, form)
        start, end = form.bounds(device.zone)
        start = start or datetime(2000, 1, 1, tzinfo=UTC)
        end = end or datetime(2200, 1, 1, tzinfo=UTC)
        queued, skipped = replay.recompute(device.pk, start, end, by=request.user.get_username())
        text = _("Packets queued: {queued}. Skipped because they are still being processed: {skipped}.")
        messages.info(request, text.format(queued=queued, skipped=skipped))
        return redirect("admin:devices_device_change", device.pk)


@admin.register(Sim)
class SimAdmin(DeviceColumn, ImportExportAdmin):
    table = tables.SIMS
    list_display = fields = ["iccid", "static_ip", "status", "device_link"]
    list_filter = ["status"]
    search_fields = ["iccid", "static_ip"]
    readonly_fields = ["device_link"]
    readonly_once_saved = ["iccid"]

    def device_of_row(self) -> Subquery:
        return Subquery(SimAssignment.objects.filter(sim=OuterRef("pk"), end_time=None).values("device"))

    @admin.display(description=_("Device"))
    def device_link(self, sim: Sim) -> str:
        return super().device_link(sim) or str(_("None yet. The first device that reports this ICCID gets it."))
