"""Who may use which device. These pages call the same services as the API."""

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from unfold import widgets
from unfold.decorators import action

from apps.accounts import staff
from apps.accounts.admin import AdminRequest
from apps.accounts.models import User
from apps.console.admin import transfers
from apps.core.admin_base import BaseAdmin, link
from apps.core.admin_forms import DayField, ServiceForm
from apps.devices import installation_dates, ownership
from apps.devices.models import Authority, Device, Invitation
from apps.handovers import people
from apps.telemetry.periods import midnight


class AuthorityForm(ServiceForm):
    role = forms.ChoiceField(
        label=_("Role"), choices=Authority.Role.choices, initial="viewer", widget=widgets.UnfoldAdminSelectWidget
    )
    since = DayField(
        label=_("Owner since"),
        required=False,
        help_text=_("A new owner sees the device's history from this day on, or else from the present moment."),
    )
    current_user: User

    def call_service(self) -> Authority:
        device, user, role, since = (self.cleaned_data[name] for name in ("device", "user", "role", "since"))
        self._check(device, user, role)
        if since:
            installation_dates.install_since(device, user, None, midnight(since, device.zone))
        elif role == "owner":
            ownership.install(device, user)
        else:
            ownership.grant(device, user, role, user.email)
        return device.authorities.get(user=user)

    def _check(self, device: Device, user: User, role: str) -> None:
        owner = ownership.owner_of(device)
        if not staff.may_give_role(self.current_user, user):
            raise forms.ValidationError({"user": staff.GRANT_TO_SELF})
        if role == "owner" and owner == user:
            raise forms.ValidationError({"user": _("This user owns the device already.")})
        if role == "owner" and owner:
            raise forms.ValidationError({"role": self._advice(device, user, owner)})
        if self.cleaned_data["since"] and (role != "owner" or owner):
            message = _("Only the installation of a device without an owner takes a date.")
            raise forms.ValidationError({"since": message})

    def _advice(self, device: Device, user: User, owner: User) -> str:
        text = _("%s owns it. To share it, choose another role.") % owner
        if not staff.has_permissions(self.current_user, *transfers.PERMISSIONS):
            refusal = _("A transfer ends other people's roles, so it needs the permission to delete them.")
            return f"{text} {refusal}"
        url = reverse("admin:devices_authority_transfer", query={"device": device.pk, "user": user.pk})
        return format_html("{} {}", text, link(url, _("Transfer it instead")))


@admin.register(Authority)
class AuthorityAdmin(BaseAdmin):
    can_change = False
    add_form = AuthorityForm
    add_fieldsets = [(None, {"fields": ["device", "user", "role", "since"]})]
    list_display = fields = ["device", "user", "role"]
    search_fields = ["=device__device_id", "user__username"]
    actions_list = ["transfer"]
    why_protected = _("Ownership ends only by a transfer.")

    def has_transfer_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perms(transfers.PERMISSIONS)

    @action(description=transfers.TITLE, permissions=["transfer"])
    def transfer(self, request: AdminRequest) -> HttpResponse:
        return transfers.page(request)

    def is_protected(self, row: Authority) -> bool:
        return row.role == "owner"

    def save_model(self, *args: object) -> None:
        """The form has saved the role."""

    def delete_model(self, request: HttpRequest, obj: Authority) -> None:
        people.revoke(obj)


@admin.register(Invitation)
class InvitationAdmin(BaseAdmin):
    can_add = can_change = False
    list_display = ["device", "project", "email", "phone", "role", "invited_by", "expire_time"]
    search_fields = ["=device__device_id", "email", "phone"]
