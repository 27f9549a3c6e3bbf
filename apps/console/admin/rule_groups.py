"""The pages around a rule group's editor: what it does, its backtest, and what its devices send."""

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _
from unfold.decorators import action

from apps.accounts import staff
from apps.accounts.admin import AdminRequest
from apps.accounts.models import Project
from apps.automation.models import Automation
from apps.console import rule_page
from apps.console.admin import rule_templates
from apps.core.admin_base import render_page
from apps.core.admin_forms import DayField, errors_on_form
from apps.devices.admin_forms import devices_choice
from apps.devices.models import Device
from apps.rules import fleet_backtest, sentences, transitions
from apps.rules.admin import RuleGroupAdmin, RuleGroupForm
from apps.rules.admin_widgets import EDITOR_MEDIA
from apps.rules.models import RuleGroup
from apps.telemetry.admin_forms import PeriodForm

QUICK_BACKTEST = fleet_backtest.Limit(devices=20, packets=20_000)  # The group's own page waits for this one.
FULL_BACKTEST = fleet_backtest.Limit(devices=200, packets=200_000)


class BacktestForm(PeriodForm):
    devices = devices_choice()
    devices.help_text = _("Leave it empty for all of the group's devices.")
    first_day = DayField(label=_("First day"), required=False, help_text=_("Leave it empty for the last 30 days."))
    field_order = ["devices"]

    @property
    def media(self) -> forms.Media:
        return super().media + EDITOR_MEDIA


class WatchedForm(forms.Form):
    """The devices that an editor names, before it is saved."""

    devices = devices_choice()
    project = forms.ModelChoiceField(Project.objects.all(), required=False)
    all_devices = forms.BooleanField(required=False)

    def watched(self) -> QuerySet[Device]:
        self.full_clean()
        data = self.cleaned_data
        if data["all_devices"]:
            return Device.objects.all()
        named = Q(pk__in=[device.pk for device in data.get("devices", [])])
        return Device.objects.filter(named | Q(project=data["project"]) if data.get("project") else named)


@admin.register(RuleGroup)
class RuleGroupPages(RuleGroupAdmin):
    list_display = ["name", "condition", "steps", "is_active"]
    actions_list = ["add_from_template"]
    actions_detail = ["run_backtest"]
    change_form_before_template = "console/rule_group.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[RuleGroup]:
        return super().get_queryset(request).prefetch_related("rules", "actions__user")

    def get_urls(self) -> list[URLPattern]:
        facts = self.admin_site.admin_view(self.device_facts)
        return [path("device-facts/", facts, name="rules_rulegroup_device_facts"), *super().get_urls()]

    def get_list_display(self, request: HttpRequest) -> list[str]:
        may_see_steps = request.user.has_perm("actions.view_step")
        return [name for name in super().get_list_display(request) if name != "steps" or may_see_steps]

    def has_backtest_permission(self, request: AdminRequest, object_id: str | None = None) -> bool:
        return self.has_view_permission(request) and staff.has_view_permission(request.user, Device)

    def save_related(self, request: HttpRequest, form: RuleGroupForm, formsets: object, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if "_continue" not in request.POST:  # The group's own page shows them.
            for warning in rule_page.warnings(RuleGroup.objects.get(pk=form.instance.pk)):
                messages.warning(request, warning)

    def render_change_form(
        self, request: AdminRequest, context: dict[str, object], obj: RuleGroup | None = None, **kwargs: object
    ) -> HttpResponse:
        if obj and request.method == "GET":
            context["condition"] = self.condition(obj)
            context["steps"] = rule_page.steps_in_words(obj)
            context["warnings"] = rule_page.warnings(obj)
            is_decline = any(rule.kind == transitions.DECLINE for rule in obj.rules.all())
            if self.has_backtest_permission(request) and not is_decline:
                context["backtest"] = fleet_backtest.run(obj, obj.watched, QUICK_BACKTEST)
        return super().render_change_form(request, context, obj=obj, **kwargs)

    def device_facts(self, request: AdminRequest) -> HttpResponse:
        editors = (self, self.admin_site.get_model_admin(Automation))
        if not any(each.has_view_permission(request) or each.has_add_permission(request) for each in editors):
            raise PermissionDenied
        may_see = staff.has_view_permission(request.user, Device)
        devices = WatchedForm(request.GET).watched() if may_see else Device.objects.none()
        return JsonResponse(rule_page.device_facts(devices))

    @action(description=_("Add from a template"), url_path="from-template", permissions=["add"])
    def add_from_template(self, request: AdminRequest) -> HttpResponse:
        return rule_templates.add_from_template(request)

    @action(description=_("Backtest"), url_path="backtest", permissions=["backtest"])
    def run_backtest(self, request: HttpRequest, object_id: str) -> HttpResponse:
        group = self.get_object_or_404(request, object_id)
        form = BacktestForm(request.POST if request.method == "POST" else None)
        result = None
        if form.is_valid():
            devices = form.cleaned_data["devices"] or group.watched
            with errors_on_form(form):
                result = fleet_backtest.run(group, devices, FULL_BACKTEST, form.bounds)
        context = {"form": form, "buttons": [("run", _("Backtest"))], "backtest": result}
        title = _("Backtest: %s") % group
        return render_page(request, title, "console/backtest_page.html", intro=self.condition(group), **context)

    @admin.display(description=_("Rules"))
    def condition(self, group: RuleGroup) -> str:
        return sentences.of_group(group, in_full=True)

    @admin.display(description=_("What it does"))
    def steps(self, group: RuleGroup) -> str:
        return " ".join(rule_page.steps_in_words(group))
