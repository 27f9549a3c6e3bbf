"""The page that gives a device to another owner, after it has listed all that this ends."""

from collections.abc import Iterable

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.widgets import AutocompleteSelect
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from apps.accounts import audit, staff
from apps.accounts.admin import AdminRequest
from apps.accounts.models import SYSTEM_ID, User
from apps.actions.models import Alarm
from apps.automation.models import Automation
from apps.core.admin_base import render_page
from apps.core.admin_forms import errors_on_form
from apps.devices import ownership
from apps.devices.admin_forms import device_choice
from apps.devices.models import Authority, Device, PumpAssignment
from apps.handovers import devices, protections
from apps.rules.models import RuleGroup

TITLE = _("Transfer a device")
PERMISSIONS = ("devices.add_authority", "devices.delete_authority")  # A transfer ends other people's roles.


class TransferForm(forms.Form):
    device = device_choice()
    user = forms.ModelChoiceField(
        User.objects.filter(is_active=True, is_program=False).exclude(pk=SYSTEM_ID),
        label=_("New owner"),
        widget=AutocompleteSelect(Authority._meta.get_field("user"), admin.site),
    )
    current_user: User

    def clean(self) -> None:
        if self.errors:
            return
        user, owner = self.cleaned_data["user"], ownership.owner_of(self.cleaned_data["device"])
        if not staff.may_give_role(self.current_user, user):
            self.add_error("user", staff.GRANT_TO_SELF)
        elif owner == user:
            self.add_error("user", _("This user owns the device already."))
        elif not owner:
            self.add_error("device", _("This device has no owner yet. Give someone the role of its owner instead."))


def page(request: AdminRequest) -> HttpResponse:
    """The choice is in the query string, and the question about it posts to the same address."""
    form = TransferForm(request.GET if "user" in request.GET else None, initial=request.GET.dict())
    form.current_user = request.user
    if form.is_valid():
        device, user = form.cleaned_data["device"], form.cleaned_data["user"]
        if request.method != "POST":
            return _ask(request, device, user)
        with errors_on_form(form):
            return _transfer(request, device, user)
    intro = _("The next page lists all that the transfer ends, and asks you to confirm it.")
    buttons = [("", _("Continue"))]
    return render_page(request, TITLE, intro=intro, form=form, buttons=buttons, method="get", changes_nothing=True)


def _ask(request: AdminRequest, device: Device, user: User) -> HttpResponse:
    owner = ownership.owner_of(device)
    text = _("{device} passes from {owner} to {user}, who sees its history only from now on. This cannot be undone.")
    context = {
        "intro": text.format(device=device, owner=owner, user=user),
        "effects": [(label, names) for label, rows in _effects(device, user) if (names := [*map(str, rows)])],
        "owner": owner,
        "buttons": [("yes", _("Transfer it"))],
    }
    return render_page(request, TITLE, "console/transfer.html", changes_nothing=True, **context)


def _transfer(request: AdminRequest, device: Device, user: User) -> HttpResponse:
    ownership.lock_new_owner(user)
    ownership.lock(device)
    owner = ownership.owner_of(device)
    if not owner or request.POST.get("shown_owner") != str(owner.pk):
        messages.warning(request, _("The device has changed its owner since you opened this page."))
        return redirect(request.get_full_path())
    devices.transfer(device, user)
    audit.add_devices(request, device.pk)
    messages.success(request, _("{} now owns the device.").format(user))
    return redirect("admin:devices_device_change", device.pk)


def _effects(device: Device, new_owner: User) -> list[tuple[object, Iterable[object]]]:
    """This follows `handovers.devices.transfer`."""
    roles = device.authorities.exclude(user=new_owner).select_related("user")
    members = PumpAssignment.objects.filter(station__device=device).select_related("membership__user")
    named = RuleGroup.objects.filter(stations__device=device).exclude(owner=new_owner)
    of_project = RuleGroup.objects.filter(project__devices=device, is_active=True, all_devices=False)
    groups = RuleGroup.objects.filter(Q(pk__in=named) | Q(pk__in=of_project)).order_by("name")
    stopping = protections.all_groups()
    return [
        (_("Roles that end"), [f"{role.user} ({role.get_role_display()})" for role in roles]),
        (_("Invitations that end"), [each.email or each.phone for each in device.invitations.all()]),
        (_("Members who lose the pump"), [each.membership.user for each in members]),
        (_("The project that it leaves"), filter(None, [device.project])),
        (_("The site that it leaves"), [each.site for each in device.placements.filter(end_time=None)]),
        (_("The name that it loses"), filter(None, [device.name])),
        (_("Schedules that are deleted"), Automation.objects.filter(station__device=device)),
        (_("Alarms that are closed"), Alarm.objects.filter(device=device, reset_time=None)),
        (_("Rule groups that no longer watch it"), groups.exclude(pk__in=stopping)),
        (_("Protections that pass to the new owner"), groups.filter(pk__in=stopping)),
    ]
