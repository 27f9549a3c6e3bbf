"""The page that makes a group from a template."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from apps.core.admin_base import render_page
from apps.core.admin_forms import errors_on_form
from apps.devices import ownership
from apps.devices.admin.fields import device_choice
from apps.rules import presets


def _describe(template: presets.Template) -> str:
    text = template.title(str(get_language()))
    if template.limit_meaning:
        text += f": {template.limit_meaning}"
        if template.default_limit is not None:
            text += f" ({template.default_limit:g})"
    return text


class TemplateForm(forms.Form):
    template = forms.ChoiceField(
        label=_("Template"),
        choices=lambda: [(name, _describe(template)) for name, template in presets.TEMPLATES.items()],
        widget=widgets.UnfoldAdminSelectWidget,
    )
    device = device_choice()
    limit = forms.FloatField(label=_("Limit"), required=False, widget=widgets.UnfoldAdminDecimalFieldWidget)


def template_page(request: HttpRequest) -> HttpResponse:
    form = TemplateForm(request.POST or None, initial={"device": request.GET.get("device")})
    if form.is_valid():
        name, device, limit = (form.cleaned_data[field] for field in ("template", "device", "limit"))
        owner = ownership.owner_of(device)  # The group's name appears in the owner's messages.
        language = owner.language if owner else str(get_language())
        with errors_on_form(form):
            group = presets.create(name, [device], limit, language, is_active=False)
            messages.info(request, _("The group is not active yet. Backtest it, add its steps, and switch it on."))
            return redirect("admin:rules_rulegroup_change", group.pk)
    return render_page(request, _("Add from a template"), form=form, buttons=[("create", _("Create"))])
