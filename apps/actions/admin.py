from django import forms
from django.contrib import admin
from django.db.models import Field, Model, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.admin import StackedInline, TabularInline
from unfold.widgets import UnfoldAdminTextareaWidget

from apps.accounts.admin import AdminRequest
from apps.accounts.models import User
from apps.actions import alarms
from apps.actions.models import MAX_STEPS, Alarm, Step, StepRun
from apps.commands.models import CommandType
from apps.core.admin_base import FixedChoicesFilter, RecordAdmin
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


class StepRunInline(TabularInline):
    model = StepRun
    fields = readonly_fields = ["on", "channel", "status", "detail", "sent_messages"]
    hide_title = True
    extra = 0

    @admin.display(description=_("Messages"))
    def sent_messages(self, run: StepRun) -> str:
        return ", ".join(f"{message.user}: {message.status}" for message in run.messages.select_related("user"))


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
    list_select_related = ["stop_command"]
    inlines = [StepRunInline]
    actions = ["acknowledge"]

    @admin.display(description=_("Pump stopped"), boolean=True)
    def has_stopped_pump(self, alarm: Alarm) -> bool:
        return alarm.stopped_pump

    @admin.action(description=_("Acknowledge"), permissions=["operate"])
    def acknowledge(self, request: AdminRequest, queryset: QuerySet[Alarm]) -> None:
        for alarm in queryset:
            alarms.acknowledge(alarm, request.user)
