from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Field, Model, QuerySet
from django.http import HttpRequest
from django.utils import dateformat
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline
from unfold.widgets import UnfoldAdminTextInputWidget

from apps.accounts.admin import AdminRequest
from apps.automation import planning, running, wording
from apps.automation.models import MAX_CONDITIONS, Automation, AutomationRun, SkipCondition
from apps.commands.models import START, CommandType
from apps.core.admin_base import BaseAdmin, RecordAdmin, preformatted
from apps.core.admin_forms import WeekdaysField
from apps.devices import access, stations
from apps.devices.admin_forms import device_choice


class AutomationForm(forms.ModelForm):
    weekdays = WeekdaysField(label=_("Weekdays"))

    class Meta:
        widgets = {"parameters": UnfoldAdminTextInputWidget}


class NewAutomationForm(AutomationForm):
    device = device_choice()

    def clean(self) -> None:
        super().clean()
        if device := self.cleaned_data.get("device"):
            (self.instance.station,) = stations.get_or_create([device.pk])


class ConditionForm(forms.ModelForm):
    device = device_choice()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["device"] = self.instance.device_id

    def clean(self) -> None:
        super().clean()
        if device := self.cleaned_data.get("device"):
            (self.instance.station,) = stations.get_or_create([device.pk])


class ConditionInline(TabularInline):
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
class AutomationAdmin(BaseAdmin):
    form = AutomationForm
    add_form = NewAutomationForm
    readonly_once_saved = ["station", "author", "next_runs"]
    list_display = ["name", "station", "command", "kind", "duration_sec", "next_time", "is_active"]
    list_filter = ["is_active", "kind"]
    list_select_related = ["station__device"]
    search_fields = ["name", "=station__device__device_id"]
    autocomplete_fields = ["for_user"]
    actions = ["run_now"]

    def formfield_for_dbfield(self, db_field: Field, request: HttpRequest, **kwargs: object) -> forms.Field | None:
        if db_field.name == "command":
            kwargs["queryset"] = CommandType.objects.filter(is_system_only=False)
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return super().has_add_permission(request) and request.user.has_perm(access.SEND_COMMANDS)

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return super().has_change_permission(request, obj) and request.user.has_perm(access.SEND_COMMANDS)

    def get_fields(self, request: HttpRequest, obj: Model | None = None) -> list[str]:
        editable = [field.name for field in self.opts.fields if field.editable and field.name not in ("id", "station")]
        return ["station", *editable, "author", "next_runs"] if obj else ["device", *editable]

    def get_inlines(self, request: HttpRequest, obj: Automation | None) -> list[type[TabularInline]]:
        return [ConditionInline] if obj and obj.command_id == START and obj.kind != Automation.Kind.MANUAL else []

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

    @admin.display(description=_("Next runs, in local time"))
    def next_runs(self, automation: Automation) -> str:
        stored = Automation.objects.get(pk=automation.pk)  # An invalid form leaves its edits on the instance.
        return preformatted("\n".join(dateformat.format(time, "D Y-m-d H:i") for time in planning.preview(stored)))

    @admin.action(description=_("Run now"), permissions=["change"])
    def run_now(self, request: AdminRequest, queryset: QuerySet[Automation]) -> None:
        for automation in queryset:
            try:
                run = running.run_now(automation, request.user)
            except Automation.DoesNotExist:
                continue
            if run.reason:
                messages.error(request, f"{automation}: {run.get_reason_display()}")
            else:
                messages.success(request, _("%s: its command is queued.") % automation)


@admin.register(AutomationRun)
class AutomationRunAdmin(RecordAdmin):
    list_display = ["due_time", "device_link", "automation", "status", "reason"]
    list_filter = ["status"]
    exclude = ["weather"]
    readonly_fields = ["findings"]

    @admin.display(description=_("Weather"))
    def findings(self, run: AutomationRun) -> str:
        return " ".join(map(wording.of_finding, run.weather))
