from django.contrib import admin
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import BaseAdmin
from apps.telemetry.models import MessageType, RegisterBit


@admin.register(RegisterBit)
class RegisterBitAdmin(BaseAdmin):
    list_display = ["bit", "in_words", "model"]

    @admin.display(description=_("name"))
    def in_words(self, bit: RegisterBit) -> str:
        return gettext(bit.name)


admin.site.register(MessageType, BaseAdmin)
