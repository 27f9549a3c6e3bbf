from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Exists, Model, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import (
    BaseAdmin,
    LockingAdmin,
    render_page,
)
from apps.devices import models, ownership, tokens


class DeviceForm(forms.ModelForm):
    def clean(self) -> None:
        """A stale form would restore settings that a transfer or a swap has cleared, such as the project."""
        super().clean()
        shown = self.data.get("shown_version")
        if shown and not self.instance._state.adding and shown != self.instance.update_time.isoformat():
            raise forms.ValidationError(_("This device was changed while this form was open. Open it again."))

    def clean_device_id(self) -> str:
        return self.cleaned_data["device_id"].upper()  # The check for uniqueness must see the stored spelling.


class DeviceAdmin(LockingAdmin):
    """The console app extends this class and `SimAdmin`, and registers them."""

    can_delete = False  # Its history would be orphaned. It can be made inactive.
    form = DeviceForm
    readonly_once_saved = ["device_id", "kind", "last_seen", "has_token", "owned_since"]
    change_form_before_template = "devices/shown_version.html"
    list_display = ["device_id", "name", "project", "time_zone", "ct_ratio", "last_seen", "has_token", "is_active"]
    list_select_related = ["project", "contact"]
    search_fields = ["device_id", "name"]
    autocomplete_fields = ["project"]
    actions = ["issue_tokens", "revoke_tokens"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[models.Device]:
        return models.Device.objects.annotate(has_token=Exists(tokens.valid().filter(device=OuterRef("pk"))))

    def lock(self, row: models.Device) -> None:
        ownership.lock(row)

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> list[str]:
        return list(dict.fromkeys(["device_id", *super().get_fields(request, obj)]))

    @admin.display(description=_("Last seen"), ordering="contact__last_seen")
    def last_seen(self, device: models.Device) -> object:
        return device.contact.last_seen if hasattr(device, "contact") else None

    @admin.display(description=_("Has token"), boolean=True)
    def has_token(self, device: Any) -> bool:
        return bool(device.has_token)

    @admin.action(description=_("Issue a new token (revokes the old one)"), permissions=["change"])
    def issue_tokens(self, request: HttpRequest, devices: QuerySet[models.Device]) -> HttpResponse:
        # The tokens are shown on a page, because a message would be stored in a cookie.
        issued = [(device, tokens.issue(device, by=request.user.get_username())) for device in devices]
        return render_page(request, _("New tokens"), "devices/tokens.html", issued=issued)

    @admin.action(description=_("Revoke tokens"), permissions=["change"])
    def revoke_tokens(self, request: HttpRequest, devices: QuerySet[models.Device]) -> None:
        revoked = sum(tokens.revoke(device, by=request.user.get_username()) for device in devices)
        messages.success(request, _("Devices whose token was revoked: {}.").format(revoked))


class SimAdmin(BaseAdmin):
    list_display = fields = ["iccid", "static_ip", "status", "device"]
    list_filter = ["status"]
    search_fields = ["iccid", "static_ip"]
    readonly_fields = ["device"]
    readonly_once_saved = ["iccid"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[models.Sim]:
        holder = models.SimAssignment.objects.filter(sim=OuterRef("pk"), end_time=None).values("device")
        return models.Sim.objects.annotate(holder=Subquery(holder))

    @admin.display(description=_("Device"))
    def device(self, sim: models.Sim) -> str:
        return getattr(sim, "holder", None) or str(_("None yet. The first device that reports this ICCID gets it."))


@admin.register(models.Modem)
class ModemAdmin(BaseAdmin):
    can_add = False
    list_display = readonly_fields = ["imei", "firmware"]
    search_fields = ["imei"]
