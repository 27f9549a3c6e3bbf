from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline
from unfold.widgets import UnfoldBooleanWidget

from apps.accounts.admin import AdminRequest
from apps.accounts.models import User
from apps.commands import lockouts, queueing
from apps.commands.models import BURN, REPORT, START, STOP, Command, CommandCode, CommandType, Lockout, Pump, Source
from apps.core.admin_base import BaseAdmin, FixedChoicesFilter, RecordAdmin, preformatted
from apps.core.admin_forms import ServiceForm
from apps.devices.admin_forms import device_choice
from apps.devices.models import DeviceKind

BUILT_IN = (START, STOP, REPORT, BURN)  # Motor safety depends on what these commands mean.


class CodeInline(TabularInline):
    model = CommandCode
    extra = 0


@admin.register(CommandType)
class CommandTypeAdmin(BaseAdmin):
    list_display = ["name", "code", "parameters", "is_system_only", "is_repeatable"]
    inlines = [CodeInline]
    readonly_once_saved = ["name"]
    readonly_if_protected = ["parameters", "is_system_only", "is_repeatable"]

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
    list_display = ["create_time", "device_link", "command", "status", "reason", "source", "author", "followed"]
    list_filter = ["status", "source"]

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
    fields = [*list_display[1:], "clears_itself"]
    actions = ["clear"]

    def save_model(self, *args: object) -> None:
        """The form has added the lock-out."""

    @admin.action(description=_("Clear, so that the pump may start"), permissions=["operate"])
    def clear(self, request: AdminRequest, queryset: QuerySet[Lockout]) -> None:
        for lockout in queryset:
            lockouts.clear(lockout, request.user)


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
    list_filter = [PendingStopFilter]
    list_select_related = ["station"]
    ordering = ["stop_since", "station"]
    fields = [*list_display, "due_time", "call_time", "call_failures", "full_state"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Pump]:
        return super().get_queryset(request).exclude(station__device__kind=DeviceKind.WEATHER_STATION)

    @admin.display(description=_("State"))
    def full_state(self, pump: Pump) -> str:
        return preformatted(pump.state)
