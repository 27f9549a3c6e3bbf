from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from unfold.admin import ModelAdmin

from apps.telemetry import catalogue
from apps.telemetry.models import MessageType, RegisterBit, Variable


@admin.register(Variable)
class VariableAdmin(ModelAdmin):
    list_display = ["name", "meaning", "unit", "segment", "aliases"]
    list_filter = ["segment"]
    search_fields = ["name", "meaning"]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["name", "segment"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request, obj) and not (obj and obj.name in catalogue.ALL)


@admin.register(RegisterBit)
class RegisterBitAdmin(ModelAdmin):
    list_display = ["bit", "name", "model"]


@admin.register(MessageType)
class MessageTypeAdmin(ModelAdmin):
    pass
