from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from unfold.admin import ModelAdmin, StackedInline
from unfold.decorators import action

from apps.core.admin_base import RecordAdmin, as_block
from apps.rules import admin_tools, checks
from apps.rules.models import MAX_RULES, Rule, RuleEvent, RuleGroup


class RuleGroupForm(forms.ModelForm):
    def clean(self) -> None:
        super().clean()
        data = self.cleaned_data
        self.instance.chosen_devices = list(data.get("devices", []))  # not saved yet when the rules are checked
        checks.check_binding(self.instance.chosen_devices, data.get("project"), data.get("all_devices", False))


class RuleFormSet(forms.BaseInlineFormSet):
    def clean(self) -> None:
        super().clean()
        kept = [form for form in self.forms if form.instance.pk or form.has_changed()]
        kept = [form for form in kept if not form.cleaned_data.get("DELETE")]
        if not 1 <= len(kept) <= MAX_RULES:
            raise ValidationError(f"A group has 1 to {MAX_RULES} rules.")
        for form in kept:
            try:
                checks.check_variable(form.instance.variable, self.instance.chosen_devices)
            except ValidationError as error:
                form.add_error("variable", error)


class RuleInline(StackedInline):
    model = Rule
    formset = RuleFormSet
    fields = [
        ("kind", "variable"),
        ("operator", "threshold", "reset_threshold"),
        ("duration_sec", "max_gap_sec", "priority"),
        ("bit", "period", "statistic"),
    ]

    def get_extra(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> int:
        return 0 if obj else 1


@admin.register(RuleGroup)
class RuleGroupAdmin(ModelAdmin):
    form = RuleGroupForm
    list_display = ["name", "match_type", "its_rules", "priority", "is_active"]
    list_filter = ["is_active", "all_devices", "project"]
    search_fields = ["name", "=devices__device_id"]
    autocomplete_fields = ["devices", "project"]
    inlines: list[Any] = [RuleInline]
    actions_list = ["add_from_template"]
    actions_detail = ["try_on_history"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[RuleGroup]:
        return super().get_queryset(request).prefetch_related("rules")

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # A group's state on each device goes with it, and is nothing that a person needs to confirm.
        return [str(group) for group in objs], {"rule groups": len(objs)}, set(), []

    @action(description="Add from a template", url_path="from-template", permissions=["add"])
    def add_from_template(self, request: HttpRequest) -> HttpResponse:
        return admin_tools.from_template(self, request)

    @action(description="Backtest", url_path="backtest", permissions=["view"])
    def try_on_history(self, request: HttpRequest, object_id: str) -> HttpResponse:
        if not (group := self.get_object(request, object_id)):
            raise Http404
        return admin_tools.backtest_page(self, request, group)

    @admin.display(description="Rules")
    def its_rules(self, group: RuleGroup) -> str:
        return "; ".join(map(str, group.rules.all()))


@admin.register(RuleEvent)
class RuleEventAdmin(RecordAdmin):
    list_display = ["time", "device_id", "group_name", "type", "historical"]
    list_filter = ["type", "historical"]
    fields = ["device", "group", "group_name", "type", "time", "historical", "stream_id", "trace_id", "verdicts"]

    @admin.display
    def verdicts(self, event: RuleEvent) -> str:
        return as_block(event.rules)
