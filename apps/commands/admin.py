from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin, TabularInline
from unfold.widgets import UnfoldBooleanWidget

from apps.commands import lockouts, queueing
from apps.commands.models import BURN, START, STOP, Command, CommandCode, CommandType, Lockout, Source
from apps.commands.safety import Refused
from apps.core.admin_base import RecordAdmin, user_of


class CodeInline(TabularInline):
    model = CommandCode
    extra = 0


@admin.register(CommandType)
class CommandTypeAdmin(ModelAdmin):
    list_display = ["name", "code", "parameters", "is_system_only", "is_repeatable"]
    inlines = [CodeInline]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        if obj and obj.name in (START, STOP, BURN):  # motor safety rests on what these are
            return ["name", "parameters", "is_system_only", "is_repeatable"]
        return ["name"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request, obj) and not (obj and obj.name in (START, STOP, BURN))


class CommandForm(forms.ModelForm):
    confirmed = forms.BooleanField(label=_("Send this to the real device"), widget=UnfoldBooleanWidget)
    author: Any

    def clean(self) -> None:
        """The command is queued here, within the view's transaction, so that a refusal shows on the form."""
        super().clean()
        if self.errors:
            return
        data = self.cleaned_data
        try:
            self.queued = queueing.request(
                data["device"], data["command"], self.author, Source.ADMIN, data["parameters"]
            )
        except Refused as refused:
            raise forms.ValidationError(refused.error.message) from None

    def _post_clean(self) -> None:
        self.instance = getattr(self, "queued", self.instance)


@admin.register(Command)
class CommandAdmin(RecordAdmin):
    list_display = ["create_time", "device_link", "command", "status", "reason", "source", "author", "followed"]
    list_filter = ["status", "source"]
    list_select_related = ["author", "command"]
    autocomplete_fields = ["device"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("commands.add_command")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return [field.name for field in self.opts.fields] if obj else ["device", "command", "parameters", "confirmed"]

    def get_form(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> Any:
        if not obj:
            kwargs["form"] = type("CommandForm", (CommandForm,), {"author": request.user})
        return super().get_form(request, obj, **kwargs)

    def save_model(self, *args: Any) -> None:
        """The form has queued it."""


@admin.register(Lockout)
class LockoutAdmin(RecordAdmin):
    list_display = ["create_time", "device_link", "kind", "note", "created_by", "clear_time", "cleared_by"]
    list_filter = [("clear_time", admin.EmptyFieldListFilter), "kind"]
    list_select_related = ["created_by", "cleared_by"]
    autocomplete_fields = ["device"]
    actions = ["clear"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("commands.add_lockout")

    def has_clear_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("commands.change_lockout")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["device", *self.list_display[2:]] if obj else ["device", "note"]

    def save_model(self, request: HttpRequest, obj: Lockout, *args: Any) -> None:
        obj.pk = lockouts.add(obj.device_id, Lockout.Kind.MAINTENANCE, obj.note, by=user_of(request).pk).pk

    @admin.action(description=_("Clear, so that the pump may start"), permissions=["clear"])
    def clear(self, request: HttpRequest, chosen: QuerySet[Lockout]) -> None:
        for lockout in chosen:
            lockouts.clear(lockout, user_of(request))
