from collections.abc import Collection
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import Field, Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from unfold import widgets
from unfold.admin import StackedInline
from unfold.decorators import action

from apps.accounts import staff
from apps.accounts.admin import AdminRequest
from apps.core.admin_base import DeletedObjects, LockingAdmin, RecordAdmin, preformatted, render_page
from apps.core.admin_forms import DayField, errors_on_form
from apps.devices import access, ownership
from apps.devices.admin_forms import device_choice, devices_choice
from apps.devices.models import Device
from apps.rules import backtest, presets, sentences, validation
from apps.rules.models import MAX_RULES, Rule, RuleEvent, RuleGroup
from apps.telemetry.admin_forms import PeriodForm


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
            field.widget.attrs["title"] = field.help_text
            field.help_text = ""
        return field

    def get_extra(self, request: HttpRequest, obj: Model | None = None, **kwargs: object) -> int:
        return 0 if obj else 1


class BacktestForm(PeriodForm):
    device = device_choice()
    first_day = DayField(label=_("First day"), required=False, help_text=_("Leave it empty for the last 30 days."))
    field_order = ["device"]


def _describe_template(template: presets.Template) -> str:
    text = template.title(str(get_language()))
    if template.limit_meaning:
        text += f": {template.limit_meaning}"
        if template.default_limit is not None:
            text += f" ({template.default_limit:g})"
    return text


class TemplateForm(forms.Form):
    template = forms.ChoiceField(
        label=_("Template"),
        choices=lambda: [(name, _describe_template(template)) for name, template in presets.TEMPLATES.items()],
        widget=widgets.UnfoldAdminSelectWidget,
    )
    device = device_choice()
    limit = forms.FloatField(label=_("Limit"), required=False, widget=widgets.UnfoldAdminDecimalFieldWidget)


@admin.register(RuleGroup)
class RuleGroupAdmin(LockingAdmin):
    form = RuleGroupForm
    list_display = ["name", "sentence", "is_active"]
    list_filter = ["is_active", "all_devices", "project"]
    search_fields = ["name", "=stations__device__device_id"]
    inlines: list[type[StackedInline]] = [RuleInline]
    actions_list = ["add_from_template"]
    change_form_before_template = "rules/summary.html"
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
    actions_detail = ["run_backtest"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[RuleGroup]:
        return super().get_queryset(request).prefetch_related("rules")

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        """Whoever changes a group with a command step decides when that command is sent, and to which devices."""
        sends_commands = isinstance(obj, RuleGroup) and obj.actions.exclude(command=None).exists()
        may_command = request.user.has_perm(access.SEND_COMMANDS)
        return super().has_change_permission(request, obj) and (may_command or not sends_commands)

    def lock(self, row: RuleGroup) -> None:
        ownership.lock_all(row.devices)

    def has_backtest_permission(self, request: AdminRequest, object_id: str | None = None) -> bool:
        return self.has_view_permission(request) and staff.has_view_permission(request.user, Device)

    def save_related(self, request: HttpRequest, form: RuleGroupForm, formsets: object, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        form.instance.set_devices(form.cleaned_data["devices"])

    @admin.display(description=_("Devices"))
    def devices(self, group: RuleGroup) -> str:
        """The read-only page shows this in place of the form field."""
        return ", ".join(map(str, group.devices))

    def render_change_form(
        self, request: AdminRequest, context: dict[str, object], obj: RuleGroup | None = None, **kwargs: object
    ) -> HttpResponse:
        if obj and request.method == "GET":
            context["sentence"] = sentences.of_group(obj)
            if self.has_backtest_permission(request) and (device := obj.devices.first() or obj.watched.first()):
                context["backtest"] = backtest.run(obj, device, None, None)  # This covers the last 30 days.
                context["backtest_device"] = device
        return super().render_change_form(request, context, obj=obj, **kwargs)

    def get_deleted_objects(self, objs: Collection[RuleGroup], request: HttpRequest) -> DeletedObjects:
        """A group's state on each device is deleted with it, and needs no confirmation."""
        return [str(group) for group in objs], {str(self.opts.verbose_name_plural): len(objs)}, set(), []

    @action(description=_("Add from a template"), url_path="from-template", permissions=["add"])
    def add_from_template(self, request: HttpRequest) -> HttpResponse:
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

    @action(description=_("Backtest"), url_path="backtest", permissions=["backtest"])
    def run_backtest(self, request: HttpRequest, object_id: str) -> HttpResponse:
        group = self.get_object_or_404(request, object_id)
        form = BacktestForm(request.POST or None, initial={"device": group.devices.first()})
        result = None
        if form.is_valid():
            device = form.cleaned_data["device"]
            with errors_on_form(form):
                result = backtest.run(group, device, *form.bounds(device.zone))
        title = _("Backtest: %s") % group
        buttons = [("run", _("Run"))]
        return render_page(request, title, "rules/backtest_page.html", form=form, buttons=buttons, backtest=result)

    @admin.display(description=_("Rules"))
    def sentence(self, group: RuleGroup) -> str:
        return sentences.of_group(group)


@admin.register(RuleEvent)
class RuleEventAdmin(RecordAdmin):
    list_display = ["time", "device_link", "group_name", "type", "historical"]
    ordering_by_parameter = {"q": "-time"}
    fields = ["device", "group", "group_name", "type", "time", "historical", "stream_id", "trace_id", "verdicts"]

    @admin.display(description=_("Verdicts"))
    def verdicts(self, event: RuleEvent) -> str:
        return preformatted(event.rules)
