"""The admin's pages for templates and backtests."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib.admin import ModelAdmin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import get_language, gettext
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from apps.core.admin_base import DayField, page
from apps.devices.models import Device
from apps.rules import backtest, presets
from apps.rules.models import RuleGroup
from apps.telemetry.periods import midnight


class DeviceField(forms.CharField):
    widget = widgets.UnfoldAdminTextInputWidget

    def clean(self, value: Any) -> Device:
        if device := Device.objects.filter(pk=super().clean(value).upper()).first():
            return device
        raise ValidationError(gettext("There is no device with this id."))


def _describe(template: presets.Template) -> str:
    default = "" if template.default_limit is None else f" ({template.default_limit:g})"
    meaning = f": {_(template.limit_meaning)}{default}" if template.limit_meaning else ""
    return template.title(str(get_language())) + meaning


class TemplateForm(forms.Form):
    template = forms.ChoiceField(
        label=_("Template"),
        choices=lambda: [(name, _describe(template)) for name, template in presets.TEMPLATES.items()],
        widget=widgets.UnfoldAdminSelectWidget,
    )
    device = DeviceField(label=_("Device"), help_text=_("Its id. You can add more on the next page."))
    limit = forms.FloatField(label=_("Limit"), required=False, widget=widgets.UnfoldAdminDecimalFieldWidget)


class BacktestForm(forms.Form):
    device = DeviceField(label=_("Device"), help_text=_("Its id."))
    first_day = DayField(label=_("First day"), help_text=_("Empty for the last 30 days."))
    last_day = DayField(label=_("Last day"))

    def run(self, group: RuleGroup) -> backtest.Result:
        device, first, last = (self.cleaned_data[name] for name in ("device", "first_day", "last_day"))
        return backtest.run(
            group, device, first and midnight(first, device.zone), last and midnight(last + timedelta(1), device.zone)
        )


def from_template(admin: ModelAdmin, request: HttpRequest) -> HttpResponse:
    form = TemplateForm(request.POST or None, initial={"device": request.GET.get("device")})
    if form.is_valid():
        name, device, limit = (form.cleaned_data[field] for field in ("template", "device", "limit"))
        try:
            group = presets.create(name, [device], limit, str(get_language()), is_active=False)
        except ValidationError as error:
            form.add_error(None, error)
        else:
            admin.message_user(
                request, gettext("The group is not active yet. Backtest it, add its steps, and switch it on.")
            )
            return redirect("admin:rules_rulegroup_change", group.pk)
    return page(request, "core/form_page.html", _("Add from a template"), form=form, buttons=[("create", _("Create"))])


def backtest_page(request: HttpRequest, group: RuleGroup) -> HttpResponse:
    form, result = (
        BacktestForm(request.POST or None, initial={"device": group.devices.values_list("pk", flat=True).first()}),
        None,
    )
    if form.is_valid():
        try:
            result = form.run(group)
        except ValidationError as error:
            form.add_error(None, error.messages)
    title, buttons = f"{_('Backtest')}: {group}", [("run", _("Run"))]
    return page(request, "rules/backtest_page.html", title, form=form, buttons=buttons, backtest=result)


def recent_backtest(group: RuleGroup) -> dict[str, Any]:
    """Of the last 30 days, on the first device that the group watches."""
    watched = Device.objects.all() if group.all_devices else group.project.devices.all() if group.project else None
    if not (device := group.devices.first() or (watched is not None and watched.first())):
        return {}
    return {"backtest": backtest.run(group, device, None, None), "backtest_device": device}
