"""The list of labels, and the device list's actions that print labels and install a device for a phone number."""

import segno
from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.safestring import mark_safe
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminTextInputWidget

from apps.accounts import app_links, phones
from apps.accounts.admin import AdminRequest
from apps.claims import installing, labels
from apps.claims.models import Label
from apps.core.admin_base import BaseAdmin, ask_to_confirm, render_page
from apps.core.admin_forms import DayField, errors_on_form
from apps.devices.models import Device
from apps.telemetry.periods import midnight

MAX_LABELS = 500


@admin.register(Label)
class LabelAdmin(BaseAdmin):
    can_add = can_change = False
    list_display = fields = ["device", "issued_by", "update_time"]
    search_fields = ["=device__device_id"]


def print_labels(request: AdminRequest, devices: QuerySet[Device]) -> HttpResponse | None:
    chosen = devices.count()
    if chosen > MAX_LABELS:
        messages.error(request, _("Choose at most {} devices at a time.").format(MAX_LABELS))
        return None
    issued = labels.issue_missing(devices, request.user)
    sheet = [(device, code, _qr_code(code)) for device, code in issued]
    context = {"sheet": sheet, "left_out": chosen - len(issued), "farmers_language": settings.QAPU_LANGUAGE}
    return render_page(request, _("Claim labels"), "claims/labels.html", **context)


def _qr_code(code: str) -> str:
    """Level Q can still be read when a quarter of it is scratched or dirty."""
    symbol = segno.make_qr(app_links.to("claim", code) or code, error="q")
    return mark_safe(symbol.svg_inline(omitsize=True))


class InstallationForm(forms.Form):
    phone = forms.CharField(label=_("Phone"), max_length=40, widget=UnfoldAdminTextInputWidget)
    since = DayField(
        label=_("Owner since"),
        required=False,
        help_text=_("A new owner sees the device's history from this day on, or else from the present moment."),
    )

    def clean_phone(self) -> str:
        if phone := phones.parse(self.cleaned_data["phone"]):
            return phone
        raise forms.ValidationError(_("This is not a phone number."))


def install_for_phone(request: AdminRequest, device: Device) -> HttpResponse:
    form = InstallationForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        day = form.cleaned_data["since"]
        since = midnight(day, device.zone) if day else None
        with errors_on_form(form):
            if installing.install(device, form.cleaned_data["phone"], request.user, since=since):
                messages.success(request, _("The account with this number now owns the device."))
            else:
                messages.success(request, _("The device waits for the farmer to register with this number."))
            return redirect("admin:devices_device_change", device.pk)
    text = _("Whoever holds this phone number becomes the owner of %s.") % device
    return ask_to_confirm(request, _("Install for a farmer"), text, form)
