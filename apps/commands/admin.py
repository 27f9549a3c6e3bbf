from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline
from unfold.dataclasses import UnfoldAction
from unfold.decorators import action
from unfold.widgets import UnfoldBooleanWidget

from apps.accounts import audit
from apps.accounts.admin import AdminRequest
from apps.accounts.models import User
from apps.commands import lockouts, queueing
from apps.commands.models import BURN, REPORT, START, STOP, Command, CommandCode, CommandType, Lockout, Pump, Source
from apps.core.admin_actions import confirm_action, return_url
from apps.core.admin_base import BaseAdmin, FixedChoicesFilter, RecordAdmin, changelist_url, preformatted, render_page
from apps.core.admin_forms import ServiceForm
from apps.devices import stations
from apps.devices.admin_forms import device_choice
from apps.devices.models import DeviceKind

BUILT_IN = (START, STOP, REPORT, BURN)  # Motor safety depends on what these commands mean.
CLEARING = _("Once a pump has no lock-out, a person or a schedule can start its motor. Is everyone clear of it?")
MAX_WARNINGS = 10


class CodeInline(TabularInline):
    model = CommandCode
    extra = 0


@admin.register(CommandType)
class CommandTypeAdmin(BaseAdmin):
    list_display = ["__str__", "api_name", "code", "parameters", "is_system_only", "is_repeatable"]
    inlines = [CodeInline]
    readonly_once_saved = ["api_name"]
    readonly_if_protected = ["parameters", "is_system_only", "is_repeatable"]

    def get_exclude(self, request: HttpRequest, obj: CommandType | None = None) -> list[str]:
        return ["name"] if obj else []

    @admin.display(description=_("name in the API"), ordering="name")
    def api_name(self, row: CommandType) -> str:
        return format_html("<code>{}</code>", row.name)

    def is_protected(self, row: CommandType) -> bool:
        return row.name in BUILT_IN


class CommandForm(ServiceForm):
    confirmed = forms.BooleanField(label=_("Send this to the real device"), widget=UnfoldBooleanWidget)
    current_user: User

    def call_service(self) -> Command:
        data = self.cleaned_data
        return queueing.request(
            data["device"],
            data["command"],
            self.current_user,
            Source.ADMIN,
            data["parameters"],
            duration_sec=data["duration_sec"],
            for_user=data["for_user"],
            field=data["field"],
        )


@admin.register(Command)
class CommandAdmin(RecordAdmin):
    can_add = True
    add_form = CommandForm
    add_fieldsets = [
        (None, {"fields": ["device", "command", "parameters", "duration_sec", "for_user", "field", "confirmed"]})
    ]
    autocomplete_fields = ["for_user"]
    fields = [field.name for field in Command._meta.fields if field.name != "clock_lag_sec"]
    list_display = ["create_time", "device_link", "action_name", "status", "reason", "source", "author", "followed"]
    list_filter = ["status", "source"]

    @admin.display(description=_("Command"))
    def action_name(self, command: Command) -> str:
        return gettext(command.command_id)

    def save_model(self, *args: object) -> None:
        """The form has queued the command."""


class LockoutForm(ServiceForm):
    device = device_choice()
    current_user: User

    def call_service(self) -> Lockout:
        device, note = self.cleaned_data["device"], self.cleaned_data["note"]
        return lockouts.add_for_maintenance(device.pk, note, self.current_user)


@admin.register(Lockout)
class LockoutAdmin(RecordAdmin):
    can_add = True
    add_form = LockoutForm
    add_fieldsets = [(None, {"fields": ["device", "note"]})]
    device_lookup = "station__device"
    list_display = ["create_time", "device_link", "kind", "note", "created_by", "clear_time", "cleared_by"]
    list_filter = [("clear_time", admin.EmptyFieldListFilter), "kind"]
    list_select_related = ["station"]
    fields = [*list_display, "clears_itself"]
    actions = ["clear_selected"]
    actions_detail = ["clear"]

    def save_model(self, *args: object) -> None:
        """The form has added the lock-out."""

    def get_actions_detail(self, request: HttpRequest, object_id: int) -> list[UnfoldAction]:
        lockout = self.get_object(request, str(object_id))
        return super().get_actions_detail(request, object_id) if lockout and not lockout.clear_time else []

    @admin.action(description=_("Clear, so that the pump may start"), permissions=["operate"])
    def clear_selected(self, request: AdminRequest, queryset: QuerySet[Lockout]) -> HttpResponse | None:
        chosen = queryset.filter(clear_time=None).select_related("station__device", "created_by")
        if question := confirm_action(request, chosen, _("Clear the lock-outs"), CLEARING, _describe_lockout):
            return question
        _clear(request, list(chosen))
        return None

    @action(description=_("Clear the lock-out"), permissions=["operate"])
    def clear(self, request: AdminRequest, object_id: str) -> HttpResponse:
        lockout = self.get_object_or_404(request, object_id)
        home = reverse("admin:devices_device_change", args=[lockout.device_id])
        back = return_url(request, home if lockout.may_open_device else changelist_url(Lockout))
        if lockout.clear_time:
            messages.info(request, _("This lock-out has been cleared already."))
        elif request.method == "POST":
            _clear(request, [lockout])
        else:
            title = _("Clear the lock-out")
            context = {"intro": CLEARING, "buttons": [("yes", title)], "lockout": lockout, "back": back}
            return render_page(request, title, "commands/clear_lockout.html", **context)
        return redirect(back)


def _describe_lockout(lockout: Lockout) -> str:
    cause = render_to_string("commands/lockout_cause.html", {"lockout": lockout})
    return format_html("{} · {}", lockout.station, cause)


def _clear(request: AdminRequest, chosen: list[Lockout]) -> None:
    device_ids = {lockout.device_id for lockout in chosen}
    stations.lock(device_ids)  # Taken all at once, these locks cannot deadlock with another request's.
    for lockout in chosen:
        lockouts.clear(lockout, request.user)
    audit.add_devices(request, *device_ids)
    messages.success(request, _("Lock-outs cleared: %s.") % len(chosen))
    remaining = Lockout.objects.filter(station__device__in=device_ids, clear_time=None)
    for lockout in remaining.select_related("station__device", "created_by")[:MAX_WARNINGS]:
        messages.warning(request, format_html("{} {}", _("Still locked out:"), _describe_lockout(lockout)))


class PendingStopFilter(FixedChoicesFilter):
    title = _("Stop")
    parameter_name = "stop"
    labels = {"pending": _("Not confirmed")}

    def queryset(self, request: HttpRequest, queryset: QuerySet[Pump]) -> QuerySet[Pump]:
        return queryset.exclude(stop_since=None) if self.value() else queryset


@admin.register(Pump)
class PumpAdmin(RecordAdmin):
    device_lookup = "station__device"
    list_display = ["device_link", "is_running", "report_time", "stop_since"]
    list_display_links = ["report_time"]
    list_filter = [PendingStopFilter]
    list_select_related = ["station"]
    ordering = ["stop_since", "station"]
    fields = [*list_display, "due_time", "call_time", "call_failures", "full_state"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Pump]:
        return super().get_queryset(request).exclude(station__device__kind=DeviceKind.WEATHER_STATION)

    @admin.display(description=_("State"))
    def full_state(self, pump: Pump) -> str:
        return preformatted(pump.state)
