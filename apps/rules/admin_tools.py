"""The admin's pages for templates and backtests."""

from datetime import date, timedelta
from typing import Any

from django import forms
from django.contrib.admin import ModelAdmin
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from unfold import widgets

from apps.core.admin_base import user_of
from apps.devices.models import Device
from apps.rules import backtest, presets
from apps.rules.models import RuleGroup
from apps.telemetry.periods import midnight


class DeviceField(forms.CharField):
    widget = widgets.UnfoldAdminTextInputWidget

    def clean(self, value: Any) -> Device:
        if device := Device.objects.filter(pk=super().clean(value).upper()).first():
            return device
        raise ValidationError("There is no device with this id.")


def _describe(template: presets.Template) -> str:
    default = "" if template.default_limit is None else f" (default {template.default_limit:g})"
    return template.english + (f": {template.limit_meaning}{default}" if template.limit_meaning else "")


class TemplateForm(forms.Form):
    template = forms.ChoiceField(
        choices=lambda: [(name, _describe(template)) for name, template in presets.TEMPLATES.items()],
        widget=widgets.UnfoldAdminSelectWidget,
    )
    device = DeviceField(help_text="Its id. You can add more on the next page.")
    limit = forms.FloatField(required=False, widget=widgets.UnfoldAdminDecimalFieldWidget)


class BacktestForm(forms.Form):
    device = DeviceField(help_text="Its id.")
    first_day = forms.DateField(
        required=False,
        widget=widgets.UnfoldAdminTextInputWidget,
        input_formats=["%Y-%m-%d"],
        help_text="Such as 2026-07-14. Empty for the last 30 days.",
    )
    last_day = forms.DateField(required=False, widget=widgets.UnfoldAdminTextInputWidget, input_formats=["%Y-%m-%d"])

    def run(self, group: RuleGroup) -> backtest.Result:
        device, first, last = (self.cleaned_data[name] for name in ("device", "first_day", "last_day"))
        if not all(date(2020, 1, 1) <= day <= date(2200, 1, 1) for day in (first, last) if day):
            raise ValidationError("There are no packets in that year.")
        return backtest.run(
            group, device, first and midnight(first, device.zone), last and midnight(last + timedelta(1), device.zone)
        )


def _page(admin: ModelAdmin, request: HttpRequest, **context: Any) -> HttpResponse:
    return TemplateResponse(
        request, "rules/tool.html", admin.admin_site.each_context(request) | {"opts": admin.opts} | context
    )


def from_template(admin: ModelAdmin, request: HttpRequest) -> HttpResponse:
    form = TemplateForm(request.POST or None)
    if form.is_valid():
        name, device, limit = (form.cleaned_data[field] for field in ("template", "device", "limit"))
        try:
            group = presets.create(name, [device], limit, user_of(request).language, is_active=False)
        except ValidationError as error:
            form.add_error(None, error)
        else:
            admin.message_user(request, "The group is not active yet. Backtest it, add its steps, and switch it on.")
            return redirect("admin:rules_rulegroup_change", group.pk)
    return _page(admin, request, title="Add a rule group from a template", form=form, button="Create")


def backtest_page(admin: ModelAdmin, request: HttpRequest, group: RuleGroup) -> HttpResponse:
    form, result = (
        BacktestForm(request.POST or None, initial={"device": group.devices.values_list("pk", flat=True).first()}),
        None,
    )
    if form.is_valid():
        try:
            result = form.run(group)
        except ValidationError as error:
            form.add_error(None, error.messages)
    return _page(admin, request, title=f"Backtest of {group}", form=form, button="Run", result=result)
