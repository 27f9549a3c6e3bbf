from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from apps.accounts import staff
from apps.accounts.admin import AdminRequest
from apps.console import tables, trace
from apps.console.admin.import_export import ImportExportAdmin
from apps.core.envelope import printable
from apps.devices.models import Device
from apps.pipeline import recipes
from apps.pipeline.admin import AssignedAdmin, AssignmentInline
from apps.pipeline.models import CalibrationAssignment, CalibrationProfile, SynthesisRule
from apps.telemetry import catalogue, packet_lookup
from apps.telemetry.models import RawPacket

PACKETS_SEARCHED = 20  # The very last packet may lack the profile's variable.
DEVICES_SEARCHED = 10


class CalibrationInline(AssignmentInline):
    model = CalibrationAssignment


@admin.register(CalibrationProfile)
class CalibrationProfileAdmin(ImportExportAdmin, AssignedAdmin):
    table = tables.CALIBRATIONS
    list_display = ["name", "variable", "gain", "offset", "applies_to"]
    search_fields = ["name", "variable", "=assignments__device__device_id"]
    fields = [("name", "variable"), ("gain", "offset")]
    inlines = [CalibrationInline]
    change_form_outer_after_template = "console/calibration.html"

    def save_related(self, request: HttpRequest, form: forms.ModelForm, formsets: object, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if warning := _why_useless(form.instance):
            messages.warning(request, warning)

    def render_change_form(
        self, request: AdminRequest, context: dict[str, object], obj: CalibrationProfile | None = None, **kwargs: object
    ) -> HttpResponse:
        if obj and request.method == "GET" and staff.has_view_permission(request.user, Device):
            device = _sample_device(obj, request.GET.get("device", ""))
            context |= {"has_effect": True, "device": device}
            if device:
                context |= _effect(obj, device)
        return super().render_change_form(request, context, obj=obj, **kwargs)


def _sample_device(profile: CalibrationProfile, typed_id: str) -> Device | None:
    assigned = profile.assignments.exclude(device=None).values_list("device", flat=True)
    if device_id := printable(typed_id, 21).strip().upper() or assigned.first():
        return Device.objects.filter(pk=device_id).first()
    return Device.objects.exclude(contact=None).first()


def _variables(profile: CalibrationProfile) -> list[str]:
    return catalogue.FAMILIES.get(profile.variable, [profile.variable])


def _last_sent(profile: CalibrationProfile, device: Device) -> tuple[RawPacket, dict[str, float]] | None:
    """Finds the device's last packet that has any of the profile's variables, and their values in it."""
    names = _variables(profile)
    for packet in packet_lookup.newest(device.pk, PACKETS_SEARCHED):
        if sent := {name: value for name, value in trace.sent_values(packet).items() if name in names}:
            return packet, sent
    return None


def _effect(profile: CalibrationProfile, device: Device) -> dict[str, object]:
    """Shows which profile wins for each of this one's variables, and what today's settings make of the last packet."""
    recipe = recipes.current([device.pk])[device.pk]
    if found := _last_sent(profile, device):
        packet, sent = found
        return {"packet": packet, "steps": trace.calibration_steps(sent, recipe)}
    return {"steps": trace.calibration_steps(dict.fromkeys(_variables(profile)[:4]), recipe)}


def _why_useless(profile: CalibrationProfile) -> str | None:
    """A profile corrects only what a device sends. Some do send what Qapu derives for others, so this only warns."""
    assigned = list(profile.assignments.filter(is_active=True).values_list("device", flat=True))
    reporting = Device.objects.exclude(contact=None).order_by("-contact__last_seen")
    devices = list((reporting if None in assigned else reporting.filter(pk__in=assigned))[: DEVICES_SEARCHED + 1])
    if any(_last_sent(profile, device) for device in devices):
        return None
    if profile.variable in catalogue.DERIVED or SynthesisRule.objects.filter(variable=profile.variable).exists():
        text = _(
            "Qapu works {} out from other variables, and a profile corrects only what a device sends."
            " This one does nothing unless a device sends it. Calibrate the variables that it comes from."
        )
        return text.format(profile.variable)
    if 0 < len(devices) <= DEVICES_SEARCHED:
        return _("No device of this profile has sent {} lately, so it may do nothing.").format(profile.variable)
    return None
