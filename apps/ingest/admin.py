from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import RecordAdmin, as_block
from apps.ingest.models import RefusedPacket


@admin.register(RefusedPacket)
class RefusedPacketAdmin(RecordAdmin):
    list_display = ["create_time", "device_id", "address", "error_code", "message"]
    list_filter = ["error_code"]
    fields = [*list_display, "text"]

    @admin.display(description=_("Bytes"))
    def text(self, packet: RefusedPacket) -> str:
        return as_block(bytes(packet.body).decode(errors="replace"))
