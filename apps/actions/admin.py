from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Field, Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from unfold.admin import StackedInline
from unfold.decorators import action
from unfold.widgets import UnfoldAdminTextareaWidget

from apps.accounts import audit
from apps.accounts.admin import AdminRequest
from apps.accounts.models import User
from apps.actions import alarm_page, alarms
from apps.actions.models import MAX_STEPS, Alarm, Step
from apps.commands.models import CommandType
from apps.core.admin_actions import return_url
from apps.core.admin_base import FixedChoicesFilter, RecordAdmin, ask_to_confirm, render_page
from apps.devices import access
from apps.notifications.channels import BACKENDS
from apps.rules import validation
from apps.rules.admin import RuleGroupAdmin


class StepForm(forms.ModelForm):
    current_user: User

    class Meta:
        widgets = dict.fromkeys(("text", "parameters"), UnfoldAdminTextareaWidget({"rows": 2}))

    def save(self, commit: bool = True) -> Step:
        self.instance.author = self.current_user  # A step runs with the rights of whoever last changed it.
        return super().save(commit)


class StepFormSet(forms.BaseInlineFormSet):
    def clean(self) -> None:
        super().clean()
        kept = [form.instance for form in self.forms if not form.cleaned_data.get("DELETE")]
        kinds = getattr(self.instance, "chosen_kinds", ())
        validation.check_decline(kinds, self.instance.match_type, has_commands=any(step.command_id for step in kept))


class StepInline(StackedInline):
    model = Step
    formset = StepFormSet
    form = StepForm
    extra = 0
    classes = ["q-steps"]
    max_num = MAX_STEPS
    verbose_name_plural = _("steps (with none, the owner is notified by inbox, push and e-mail)")
    autocomplete_fields = ["user"]
    fields = [
        ("on", "position"),
        ("channel", "command"),
        ("recipients", "user"),
        "unacknowledged_sec",
        "text",
        "url",
        "parameters",
    ]

    def formfield_for_dbfield(self, db_field: Field, request: HttpRequest, **kwargs: object) -> forms.Field | None:
        if db_field.name == "command":
            offered = CommandType.objects.filter(is_system_only=False)
            kwargs["queryset"] = offered if request.user.has_perm(access.SEND_COMMANDS) else offered.none()
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def formfield_for_choice_field(self, db_field: Field, request: HttpRequest, **kwargs: object) -> forms.Field | None:
        if db_field.name == "channel":
            unconfigured = {name for name, backend in BACKENDS.items() if not backend.is_configured}
            kwargs["choices"] = [
                (name, _("%s (not configured)") % label if name in unconfigured else label)
                for name, label in db_field.get_choices()
            ]
        return super().formfield_for_choice_field(db_field, request, **kwargs)

    def get_formset(self, request: HttpRequest, obj: Model | None = None, **kwargs: object) -> type[forms.BaseFormSet]:
        formset = super().get_formset(request, obj, **kwargs)  # Django makes new classes for each request.
        formset.form.current_user = request.user
        return formset


RuleGroupAdmin.inlines.append(StepInline)


class StateFilter(FixedChoicesFilter):
    title = _("State")
    parameter_name = "state"
    labels = {"open": _("Open"), "unacknowledged": _("Open, and not acknowledged")}

    def queryset(self, request: HttpRequest, queryset: QuerySet[Alarm]) -> QuerySet[Alarm]:
        if self.value() and request.user.is_authenticated:
            queryset &= alarms.open_alarms(request.user)
        return queryset.filter(acknowledge_time=None) if self.value() == "unacknowledged" else queryset


@admin.register(Alarm)
class AlarmAdmin(RecordAdmin):
    list_display = ["time", "device_link", "name", "has_stopped_pump", "reset_time", "acknowledged_by"]
    list_filter = [StateFilter]
    list_select_related = ["stop_command", "device"]
    actions = ["acknowledge_selected"]
    actions_detail = ["acknowledge"]

    def change_view(self, request: HttpRequest, object_id: str, **kwargs: object) -> HttpResponse:
        if request.method == "POST" or not self.has_view_permission(request):
            raise PermissionDenied
        alarm = self.get_object_or_404(request, object_id)
        return render_page(request, alarm, "actions/alarm.html", **alarm_page.context(alarm))

    @admin.display(description=_("Pump stopped"), boolean=True)
    def has_stopped_pump(self, alarm: Alarm) -> bool:
        return alarm.stopped_pump

    @admin.action(description=_("Acknowledge"), permissions=["operate"])
    def acknowledge_selected(self, request: AdminRequest, queryset: QuerySet[Alarm]) -> None:
        waiting = list(queryset.filter(acknowledge_time=None))
        for alarm in waiting:
            alarms.acknowledge(alarm, request.user)
            audit.add_devices(request, alarm.device_id)
        messages.success(request, _("Alarms acknowledged: %s. They are escalated no further.") % len(waiting))

    @action(description=_("Acknowledge"), permissions=["operate"])
    def acknowledge(self, request: AdminRequest, object_id: str) -> HttpResponse:
        alarm = self.get_object_or_404(request, object_id)
        if request.method != "POST":
            return ask_to_confirm(request, _("Acknowledge"), alarm)
        self.acknowledge_selected(request, Alarm.objects.filter(pk=alarm.pk))
        return redirect(return_url(request, reverse("admin:actions_alarm_change", args=[alarm.pk])))
