from math import inf

from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import BaseAdmin
from apps.telemetry import catalogue
from apps.telemetry.models import MessageType, RegisterBit, Variable


@admin.register(Variable)
class VariableAdmin(BaseAdmin):
    list_display = ["name", "meaning", "unit", "segment", "aliases"]
    list_filter = ["segment"]
    search_fields = ["name", "meaning"]
    readonly_once_saved = ["name", "segment", "range_in_force"]

    @admin.display(description=_("Range in force"))
    def range_in_force(self, variable: Variable) -> str:
        lowest, highest = variable.ranges_in_force().get(variable.name, (-inf, inf))
        return f"{lowest:g} … {highest:g}"

    def is_protected(self, row: Variable) -> bool:
        return row.name in catalogue.ALL


@admin.register(RegisterBit)
class RegisterBitAdmin(BaseAdmin):
    list_display = ["bit", "name", "model"]


admin.site.register(MessageType, BaseAdmin)
