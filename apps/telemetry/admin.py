from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from unfold.admin import ModelAdmin

from apps.core.admin_base import RecordAdmin, as_block
from apps.telemetry import catalogue
from apps.telemetry.models import MessageType, RawPacket, RegisterBit, Stream, Variable


@admin.register(RawPacket)
class RawPacketAdmin(RecordAdmin):
    list_display = ["id", "device_id", "device_time", "create_time", "clock_flagged", "address"]
    fields = [
        "device",
        "device_time",
        "create_time",
        "clock_flagged",
        "claimed_time",
        "address",
        "trace_id",
        "stream",
        "text",
    ]

    @admin.display(description="Bytes")
    def text(self, packet: RawPacket) -> str:
        return as_block(bytes(packet.body).decode(errors="replace"))

    @admin.display
    def stream(self, packet: RawPacket) -> str:
        stream = Stream.objects.filter(raw_id=packet.pk, device_time=packet.device_time).first()
        return f"{stream.pk}, with recipe {stream.recipe_id}" if stream else "Not opened yet"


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
