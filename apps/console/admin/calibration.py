from django.contrib import admin
from django.http import HttpResponse

from apps.accounts import staff
from apps.accounts.admin import AdminRequest
from apps.console import tables, trace
from apps.console.admin.import_export import ImportExportAdmin
from apps.core.envelope import printable
from apps.devices.models import Device
from apps.pipeline import recipes
from apps.pipeline.admin import AssignedAdmin, AssignmentInline
from apps.pipeline.models import CalibrationAssignment, CalibrationProfile
from apps.telemetry import catalogue
from apps.telemetry.models import RawPacket

PACKETS_SEARCHED = 20  # The very last packet may lack the profile's variable.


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


def _effect(profile: CalibrationProfile, device: Device) -> dict[str, object]:
    """Shows which profile wins for each of this one's variables, and what today's settings make of the last packet."""
    names = catalogue.FAMILIES.get(profile.variable, [profile.variable])
    recipe = recipes.current([device.pk])[device.pk]
    for packet in RawPacket.objects.filter(device=device).order_by("-device_time")[:PACKETS_SEARCHED]:
        if sent := {name: value for name, value in trace.sent_values(packet).items() if name in names}:
            return {"packet": packet, "steps": trace.calibration_steps(sent, recipe)}
    return {"steps": trace.calibration_steps(dict.fromkeys(names[:4]), recipe)}
