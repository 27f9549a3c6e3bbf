from collections.abc import Collection
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import ValidationError
from django.db.models import Field, Model
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.admin import StackedInline

from apps.core.admin_base import DeletedObjects, LockingAdmin, RecordAdmin, preformatted
from apps.devices import access, ownership
from apps.devices.admin_forms import devices_choice
from apps.devices.models import Device
from apps.rules import validation
from apps.rules.admin_widgets import VariableInput
from apps.rules.models import MAX_RULES, Rule, RuleEvent, RuleGroup


class RuleGroupForm(forms.ModelForm):
    devices = devices_choice()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["devices"] = list(self.instance.devices)

    def clean(self) -> None:
        super().clean()
        data = self.cleaned_data
        # The rules are checked against these devices before the group is saved.
        self.instance.chosen_devices = list(data.get("devices", []))
        ownership.lock_all(Device.objects.filter(pk__in=[device.pk for device in self.instance.chosen_devices]))
        validation.check_binding(self.instance.chosen_devices, data.get("project"), data.get("all_devices", False))


class RuleFormSet(forms.BaseInlineFormSet):
    def clean(self) -> None:
        super().clean()
        kept = [form for form in self.forms if form.instance.pk or form.has_changed()]
        kept = [form for form in kept if not form.cleaned_data.get("DELETE")]
        if not 1 <= len(kept) <= MAX_RULES:
            raise ValidationError(_("A group has 1 to {} rules.").format(MAX_RULES))
        self.instance.chosen_kinds = [form.instance.kind for form in kept]  # The steps are checked against these.
        validation.check_decline(self.instance.chosen_kinds, self.instance.match_type, has_commands=False)
        for form in kept:
            try:
                validation.check_variable(form.instance.variable, self.instance.chosen_devices)
            except ValidationError as error:
                form.add_error("variable", error)


class RuleInline(StackedInline):
    """Its fields, with their labels, read as a sentence. The style sheet hides those that its kind does not use."""

    model = Rule
    formset = RuleFormSet
    hide_title = True
    classes = ["q-sentence"]
    LABELS = {
        "kind": _("When"),
        "statistic": _("namely the"),
        "bit": _("namely bit"),
        "variable": _("of the variable"),
        "period": _("over the running"),
        "operator": _("is"),
        "threshold": _("the limit"),
        "duration_sec": _("for (seconds)"),
        "reset_threshold": _("until it is back past"),
        "max_gap_sec": _("with gaps of up to (seconds)"),
        "waits_for_start": _("once the pump has started"),
    }
    fields = [tuple(LABELS)]

    def formfield_for_dbfield(self, db_field: Field, request: HttpRequest, **kwargs: object) -> forms.Field | None:
        if field := super().formfield_for_dbfield(db_field, request, **kwargs):
            field.label = self.LABELS.get(db_field.name)
            if db_field.name == "variable":
                field.widget = VariableInput()
        return field

    def get_extra(self, request: HttpRequest, obj: Model | None = None, **kwargs: object) -> int:
        return 0 if obj else 1


class RuleGroupAdmin(LockingAdmin):
    """The editor. The console registers it, with the pages that also need the group's steps."""

    form = RuleGroupForm
    list_filter = ["is_active", "all_devices", "project"]
    search_fields = ["name", "=stations__device__device_id"]
    inlines: list[type[StackedInline]] = [RuleInline]
    fieldsets = [
        (None, {"fields": [("name", "match_type"), "devices", ("project", "all_devices"), "is_active"]}),
        (
            _("Repeats and notices"),
            {
                "classes": ["collapse"],
                "fields": [("multi_trigger", "notify_on_reset"), ("cooldown_sec", "publish_bit", "priority")],
            },
        ),
    ]

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        """Whoever changes a group with a command step decides when that command is sent, and to which devices."""
        sends_commands = isinstance(obj, RuleGroup) and obj.actions.exclude(command=None).exists()
        may_command = request.user.has_perm(access.SEND_COMMANDS)
        return super().has_change_permission(request, obj) and (may_command or not sends_commands)

    def lock(self, row: RuleGroup) -> None:
        ownership.lock_all(row.devices)

    def save_related(self, request: HttpRequest, form: RuleGroupForm, formsets: object, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        form.instance.set_devices(form.cleaned_data["devices"])

    @admin.display(description=_("Devices"))
    def devices(self, group: RuleGroup) -> str:
        """The read-only page shows this in place of the form field."""
        return ", ".join(map(str, group.devices))

    def get_deleted_objects(self, objs: Collection[RuleGroup], request: HttpRequest) -> DeletedObjects:
        """A group's state on each device is deleted with it, and needs no confirmation."""
        return [str(group) for group in objs], {str(self.opts.verbose_name_plural): len(objs)}, set(), []


@admin.register(RuleEvent)
class RuleEventAdmin(RecordAdmin):
    list_display = ["time", "device_link", "group_name", "type", "historical"]
    ordering_by_parameter = {"q": "-time"}
    fields = ["device", "group", "group_name", "type", "time", "historical", "stream_id", "trace_id", "verdicts"]

    @admin.display(description=_("Verdicts"))
    def verdicts(self, event: RuleEvent) -> str:
        return preformatted(event.rules)
