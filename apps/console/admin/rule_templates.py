"""The page that makes rule groups from a template."""

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.widgets import AutocompleteSelect
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from apps.accounts import staff
from apps.accounts.admin import AdminRequest
from apps.accounts.models import Project
from apps.actions import project_templates
from apps.actions.models import COMMAND
from apps.actions.project_templates import Order, Result, Status
from apps.commands.models import STOP
from apps.core.admin_base import render_page
from apps.core.admin_fields import FloatField, IntegerField
from apps.core.admin_forms import errors_on_form
from apps.core.admin_values import rounded
from apps.devices import access, ownership
from apps.devices.admin_forms import devices_choice
from apps.devices.models import Device
from apps.notifications.models import USUAL_CHANNELS
from apps.rules import presets
from apps.rules.admin_widgets import EDITOR_MEDIA
from apps.rules.models import RuleGroup

STOP_AND_NOTIFY = [{"channel": COMMAND, "command_id": STOP}, *({"channel": each.value} for each in USUAL_CHANNELS)]


def _describe(template: presets.Template) -> str:
    text = str(template.name)
    if template.limit_meaning:
        text += f": {template.limit_meaning}"
        if template.default_limit is not None:
            text += f" ({rounded(template.default_limit)})"
    return text


class TemplateForm(forms.Form):
    template = forms.ChoiceField(
        label=_("Template"),
        choices=lambda: [(name, _describe(template)) for name, template in presets.TEMPLATES.items()],
        widget=widgets.UnfoldAdminRadioSelectWidget,
    )
    devices = devices_choice()
    project = forms.ModelChoiceField(
        Project.objects.all(),
        label=_("Or a project"),
        required=False,
        help_text=_("Its present devices that the template suits, but for those that have such a group already."),
        widget=AutocompleteSelect(RuleGroup._meta.get_field("project"), admin.site),
    )
    name = forms.CharField(
        label=_("Name"),
        required=False,
        max_length=100,
        help_text=_("Leave it empty for the template's name."),
        widget=widgets.UnfoldAdminTextInputWidget,
    )
    limit = FloatField(
        label=_("Limit"),
        required=False,
        help_text=_("Leave it empty for the number in brackets, or for a limit from each motor's nameplate."),
    )
    duration_sec = IntegerField(
        label=_("Duration (seconds)"),
        required=False,
        min_value=0,
        max_value=7 * 86400,
        help_text=_("How long the fault must last. Leave it empty to trigger at once."),
    )
    stops_pump = forms.BooleanField(
        label=_("Also stop the pump"), required=False, widget=widgets.UnfoldBooleanSwitchWidget
    )
    is_active = forms.BooleanField(
        label=_("Switch it on now"),
        required=False,
        help_text=_("Leave this off to backtest the group first."),
        widget=widgets.UnfoldBooleanSwitchWidget,
    )

    def __init__(self, request: AdminRequest) -> None:
        super().__init__(request.POST or None, initial={"devices": request.GET.getlist("device")})
        self.user = request.user
        if not self.user.has_perms([access.SEND_COMMANDS, "actions.add_step"]):
            del self.fields["stops_pump"]
        if not self.user.has_perm("rules.change_rulegroup"):  # It may switch on a group that exists.
            del self.fields["is_active"]
        if not staff.has_view_permission(self.user, Project):
            del self.fields["project"]

    @property
    def media(self) -> forms.Media:
        return super().media + EDITOR_MEDIA

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["devices"]) == bool(self.cleaned_data.get("project")):
            self.add_error("devices", _("Give either devices or a project."))

    @transaction.atomic
    def save(self) -> list[Result]:
        data = self.cleaned_data
        devices = data["devices"]
        owner = ownership.owner_of(devices[0]) if devices else None  # The group's name appears in their messages.
        order = Order(
            data["template"],
            data["limit"],
            data.get("is_active", False),
            STOP_AND_NOTIFY if data.get("stops_pump") else [],
            self.user,
            owner.language if owner else str(get_language()),
            title=data["name"],
            duration_sec=data["duration_sec"] or 0,
            is_from_admin=True,
        )
        if not devices:
            return project_templates.use(order, data["project"])
        chosen = Device.objects.filter(pk__in=[device.pk for device in devices])
        return project_templates.use_on_devices(order, chosen, beside_others=True)


def add_from_template(request: AdminRequest) -> HttpResponse:
    form, title = TemplateForm(request), _("Add from a template")
    results: list[Result] = []
    if form.is_valid():
        with errors_on_form(form):
            results = form.save()
            if not results:
                form.add_error(None, _("The project has no device that this template suits."))
            elif all(result.status == Status.NO_NAMEPLATE for result in results):
                meaning = presets.TEMPLATES[form.cleaned_data["template"]].limit_meaning
                form.add_error("limit", _("Give {}.").format(meaning))
    if not form.is_valid():
        return render_page(request, title, form=form, buttons=[("create", _("Create"))])
    if not form.cleaned_data.get("is_active") and any(result.status == Status.CREATED for result in results):
        messages.info(request, _("The group is not active yet. Backtest it, add its steps, and switch it on."))
    if {(result.status, result.group) for result in results} == {(Status.CREATED, results[0].group)}:
        return redirect("admin:rules_rulegroup_change", results[0].group)
    results.sort(key=lambda result: (result.group is not None, result.name))
    page = render_page(request, title, "console/template_results.html", results=results, form=form)
    page.status_code = 201  # The audit trail takes a 200 for a form with errors.
    return page
