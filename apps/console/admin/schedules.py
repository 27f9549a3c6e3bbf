"""The pages of schedules and of their runs."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.views.main import ChangeList
from django.db.models import Model, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from unfold.admin import StackedInline
from unfold.decorators import action

from apps.accounts.admin import AdminRequest
from apps.automation import planning, running, wording
from apps.automation.admin_forms import AutomationForm, ConditionForm, NewAutomationForm
from apps.automation.models import MAX_CONDITIONS, Automation, AutomationRun, SkipCondition
from apps.commands.models import START
from apps.console import schedule_page
from apps.console.admin.devices import CONFIRMATIONS
from apps.core.admin_actions import confirm_action
from apps.core.admin_base import BaseAdmin, RecordAdmin, ask_to_confirm, faults_as_messages
from apps.core.admin_devices import DeviceColumn
from apps.devices import access, stations

LISTED_RUNS = 10


def _question(automation: Automation) -> str:
    """A command gets the same question as on its device's page."""
    sentences = [f"{automation}: {schedule_page.what(automation)}."]
    if not automation.is_active:
        sentences.append(str(_("This schedule is switched off.")))
    _title, question = CONFIRMATIONS.get(automation.command_id, ("", _("This is sent to %s.")))
    return " ".join([*sentences, question % automation.device])


class ConditionInline(StackedInline):
    """Whoever may see or change the automation may see or change its conditions."""

    model = SkipCondition
    form = ConditionForm
    fields = ["device", "variable", "statistic", "hours", "operator", "threshold"]
    verbose_name_plural = _("Skip a start if")
    extra = 0
    max_num = MAX_CONDITIONS

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.admin_site.get_model_admin(Automation).has_view_permission(request)

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.admin_site.get_model_admin(Automation).has_change_permission(request)

    has_add_permission = has_delete_permission = has_change_permission

    @admin.display(description=_("Device"))
    def device(self, condition: SkipCondition) -> str | None:
        """Those who may only read get this in place of the form's field."""
        return condition.device_id


@admin.register(Automation)
class AutomationAdmin(DeviceColumn, BaseAdmin):
    device_lookup = "station__device"
    form = AutomationForm
    add_form = NewAutomationForm
    readonly_once_saved = ["station", "author"]
    list_display = ["name", "device_link", "what", "when", "next_run", "last_run", "is_active"]
    list_filter = ["is_active", "kind"]
    search_fields = ["name"]
    autocomplete_fields = ["for_user"]
    actions = ["run_now"]
    actions_detail = ["run_one_now"]
    change_form_before_template = "console/schedule.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Automation]:
        newest = AutomationRun.objects.filter(automation=OuterRef("pk")).order_by("-due_time").values("pk")[:1]
        automations = super().get_queryset(request).select_related("station__device", "for_user")
        return automations.annotate(last_run_id=Subquery(newest))

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        changelist = super().get_changelist_instance(request)
        may_see = request.user.has_perm("automation.view_automationrun")
        outcomes = schedule_page.outcomes([row.last_run_id for row in changelist.result_list if may_see])
        for row in changelist.result_list:
            row.last_outcome = outcomes.get(row.last_run_id)
        return changelist

    def has_add_permission(self, request: HttpRequest) -> bool:
        return super().has_add_permission(request) and request.user.has_perm(access.SEND_COMMANDS)

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return super().has_change_permission(request, obj) and request.user.has_perm(access.SEND_COMMANDS)

    def has_run_permission(self, request: HttpRequest, object_id: str | None = None) -> bool:
        return self.has_change_permission(request)

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> Sequence[str]:
        if obj and not self.has_change_permission(request):  # The summary above them says the rest in words.
            return ["station", "name", "is_active", "paused_until", "skip_next", "author"]
        fields = ["name", "command", "parameters", "kind", *Automation.TIMING_FIELDS, "duration_sec", "for_user"]
        fields += ["field", "paused_until", "skip_next", "is_active"]
        return ["station", *fields, "author"] if obj else ["device", *fields]

    def get_inlines(self, request: HttpRequest, obj: Automation | None) -> list[type[StackedInline]]:
        return [ConditionInline] if obj and obj.command_id == START and obj.kind != Automation.Kind.MANUAL else []

    def render_change_form(
        self, request: HttpRequest, context: dict[str, object], obj: Automation | None = None, **kwargs: object
    ) -> HttpResponse:
        if obj:
            stored = self.get_object_or_404(request, str(obj.pk))  # An invalid form leaves its edits on the instance.
            context["schedule"] = schedule_page.context(stored, LISTED_RUNS)
        return super().render_change_form(request, context, obj=obj, **kwargs)

    def save_formset(
        self, request: AdminRequest, form: AutomationForm, formset: forms.BaseInlineFormSet, change: bool
    ) -> None:
        for each in formset.forms:
            each.instance.author = request.user  # Only the rows that have changed are saved.
        formset.save()

    def save_model(self, request: AdminRequest, obj: Automation, form: AutomationForm, change: bool) -> None:
        planning.save(obj, request.user)

    def delete_model(self, request: HttpRequest, obj: Automation) -> None:
        self.delete_queryset(request, Automation.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Automation]) -> None:
        stations.lock(set(queryset.values_list("station__device", flat=True)))  # A worker may be running one of them.
        queryset.delete()

    @admin.display(description=_("Command"))
    def what(self, automation: Automation) -> str:
        return schedule_page.what(automation)

    @admin.display(description=_("Times"))
    def when(self, automation: Automation) -> str:
        return schedule_page.when(automation)

    @admin.display(description=_("Next run"), ordering="next_time")
    def next_run(self, automation: Automation) -> str:
        return schedule_page.next_runs(automation, count=1)[0]

    @admin.display(description=_("Last run"))
    def last_run(self, automation: Any) -> str | None:
        outcome = automation.last_outcome
        return f"{outcome.due}: {outcome.text}" if outcome else None

    @admin.action(description=_("Run now"), permissions=["run"])
    def run_now(self, request: AdminRequest, queryset: QuerySet[Automation]) -> HttpResponse | None:
        text = _("These commands are sent at once, whatever their times, pauses and weather conditions.")
        if question := confirm_action(request, queryset, _("Run now"), text, describe=_question):
            return question
        for automation in queryset:
            self._run(request, automation)
        return None

    @action(description=_("Run now"), url_path="run", permissions=["run"])
    def run_one_now(self, request: AdminRequest, object_id: str) -> HttpResponse:
        automation = self.get_object_or_404(request, object_id)
        if "yes" not in request.POST:
            return ask_to_confirm(request, _("Run now"), _question(automation))
        self._run(request, automation)
        return redirect("admin:automation_automation_change", automation.pk)

    def _run(self, request: AdminRequest, automation: Automation) -> None:
        with faults_as_messages(request), suppress(Automation.DoesNotExist):
            run = running.run_now(automation, request.user)
            if run.reason:
                messages.error(request, f"{automation}: {run.get_reason_display()}")
            else:
                messages.success(request, _("%s: its command is queued.") % automation)


@admin.register(AutomationRun)
class AutomationRunAdmin(RecordAdmin):
    list_display = ["due_time", "device_link", "automation", "outcome"]
    list_filter = ["status"]
    exclude = ["weather", "reason"]
    readonly_fields = ["outcome", "findings"]

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        changelist = super().get_changelist_instance(request)
        outcomes = schedule_page.outcomes([run.pk for run in changelist.result_list])
        for run in changelist.result_list:
            run.known_outcomes = outcomes
        return changelist

    @admin.display(description=_("How it ended"))
    def outcome(self, run: AutomationRun) -> str:
        outcomes = getattr(run, "known_outcomes", None) or schedule_page.outcomes([run.pk])
        return outcomes[run.pk].text

    @admin.display(description=_("Weather"))
    def findings(self, run: AutomationRun) -> str:
        return " ".join(map(wording.of_finding, run.weather))
