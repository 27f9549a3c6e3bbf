"""Who may use which device. These pages call the same services as the API."""

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from apps.accounts import staff
from apps.accounts.models import User
from apps.core.admin_base import BaseAdmin
from apps.core.admin_forms import DayField, ServiceForm
from apps.devices import installation_dates, ownership
from apps.devices.models import Authority, Invitation
from apps.handovers import devices, people
from apps.telemetry.periods import midnight


class AuthorityForm(ServiceForm):
    role = forms.ChoiceField(
        label=_("Role"), choices=Authority.Role.choices, initial="viewer", widget=widgets.UnfoldAdminSelectWidget
    )
    is_transfer = forms.BooleanField(
        label=_("Transfer it from its current owner"),
        required=False,
        widget=widgets.UnfoldBooleanWidget,
        help_text=_(
            "A transfer ends the device's other roles and its schedules, and removes it from its site and its project."
            " Rule groups that stop the pump pass to the new owner. The others no longer apply to the device."
        ),
    )
    since = DayField(
        label=_("Owner since"),
        required=False,
        help_text=_("A new owner sees the device's history from this day on, or else from the present moment."),
    )
    current_user: User

    def call_service(self) -> Authority:
        device, user, role, since = (self.cleaned_data[name] for name in ("device", "user", "role", "since"))
        self._check(user, role, ownership.owner_of(device))
        if since:
            installation_dates.install_since(device, user, None, midnight(since, device.zone))
        elif role == "owner":
            devices.give(device, user)
        else:
            ownership.grant(device, user, role, user.email)
        return device.authorities.get(user=user)

    def _check(self, user: User, role: str, owner: User | None) -> None:
        if not staff.may_give_role(self.current_user, user):
            raise forms.ValidationError({"user": staff.GRANT_TO_SELF})
        if role == "owner" and owner:
            if not staff.has_permissions(self.current_user, "devices.delete_authority"):
                message = _("A transfer ends other people's roles, so it needs the permission to delete them.")
                raise forms.ValidationError({"role": message})
            if owner != user and not self.cleaned_data["is_transfer"]:
                raise forms.ValidationError({"is_transfer": _("%s owns it. To share it, choose another role.") % owner})
        if self.cleaned_data["since"] and (role != "owner" or owner):
            message = _("Only the installation of a device without an owner takes a date.")
            raise forms.ValidationError({"since": message})


@admin.register(Authority)
class AuthorityAdmin(BaseAdmin):
    can_change = False
    add_form = AuthorityForm
    add_fieldsets = [(None, {"fields": ["device", "user", "role", "since", "is_transfer"]})]
    list_display = fields = ["device", "user", "role"]
    search_fields = ["=device__device_id", "user__username"]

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
