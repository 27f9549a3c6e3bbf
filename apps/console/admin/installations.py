"""Installing a device at a site, swapping it for another, and correcting since when an owner or a site has had it."""

from collections.abc import Collection

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldAdminTextInputWidget

from apps.accounts import audit
from apps.core.admin_base import BaseAdmin
from apps.core.admin_forms import ServiceForm
from apps.devices import installation_dates
from apps.devices.models import Ownership, Placement
from apps.handovers import devices, swaps
from apps.irrigation import backlog


class StartTimeForm(ServiceForm):
    def call_service(self) -> Ownership | Placement:
        if not self.has_changed():
            return self.instance
        if isinstance(self.instance, Ownership):
            installation_dates.correct_ownership(self.instance, self.cleaned_data["start_time"])
        else:
            installation_dates.correct_placement(self.instance, self.cleaned_data["start_time"])
        return self.instance


class StartTimeAdmin(BaseAdmin):
    """Once a row exists, only its start can be changed."""

    form = StartTimeForm
    search_fields = ["=device__device_id"]

    def save_model(self, request: HttpRequest, obj: Ownership | Placement, form: ServiceForm, change: bool) -> None:
        audit.add_devices(request, obj.device_id)  # The form has saved the row.


@admin.register(Ownership)
class OwnershipAdmin(StartTimeAdmin):
    can_add = can_delete = False  # An installation, a transfer or a swap adds a row.
    list_display = fields = ["device", "owner", "start_time", "end_time"]
    readonly_fields = ["device", "owner", "end_time"]


class PlacementForm(ServiceForm):
    replaces = forms.CharField(
        label=_("Replaces"),
        required=False,
        widget=UnfoldAdminTextInputWidget,
        help_text=_("The id of a broken device at this site, whose users, settings, rules and schedules it inherits."),
    )

    def call_service(self) -> Placement:
        device, site = self.cleaned_data["device"], self.cleaned_data["site"]
        old_id = self.cleaned_data["replaces"].upper()
        if not old_id:
            devices.move(device, site)
        elif placement := site.placements.filter(device=old_id, end_time=None).first():
            swaps.swap(placement.device, device)
        else:
            raise forms.ValidationError({"replaces": _("That device is not at this site.")})
        return device.placements.get(end_time=None)


@admin.register(Placement)
class PlacementAdmin(StartTimeAdmin):
    add_form = PlacementForm
    add_fieldsets = [(None, {"fields": ["site", "device", "replaces"]})]
    list_display = fields = ["site", "device", "start_time", "end_time"]
    readonly_once_saved = ["site", "device", "end_time"]

    def warn_of_deletion(self, rows: Collection[Placement]) -> str:
        return str(_("This changes past bills. What a device used at the site is left without a site and a price."))

    def delete_model(self, request: HttpRequest, obj: Placement) -> None:
        obj.delete()
        backlog.add_history([obj.device_id], obj.start_time)
