"""The variable dictionary, in the reader's words."""

from math import inf

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from apps.console import variables
from apps.core.admin_base import BaseAdmin, FixedChoicesFilter
from apps.core.admin_values import rounded
from apps.telemetry import catalogue
from apps.telemetry.models import Variable


class GroupFilter(FixedChoicesFilter):
    title = _("Kind")
    parameter_name = "group"
    labels = variables.GROUPS

    def queryset(self, request: HttpRequest, queryset: QuerySet[Variable]) -> QuerySet[Variable]:
        if not self.value():
            return queryset
        return queryset.filter(name__in=[each.name for each in queryset if variables.group_of(each) == self.value()])


@admin.register(Variable)
class VariableAdmin(BaseAdmin):
    list_display = ["name", "in_words", "shown_unit", "group", "aliases"]
    list_filter = [GroupFilter]
    show_facets = admin.ShowFacets.NEVER
    search_fields = ["name", "meaning"]
    readonly_once_saved = ["name", "group", "range_in_force"]

    @admin.display(description=_("meaning"))
    def in_words(self, variable: Variable) -> str:
        return variables.describe_one(variable).words

    @admin.display(description=_("unit"), ordering="unit")
    def shown_unit(self, variable: Variable) -> str:
        return variables.describe_one(variable).unit

    @admin.display(description=_("Kind"))
    def group(self, variable: Variable) -> str:
        return variables.describe_one(variable).group

    @admin.display(description=_("Range in force"))
    def range_in_force(self, variable: Variable) -> str:
        lowest, highest = variable.ranges_in_force().get(variable.name, (-inf, inf))
        return f"{rounded(lowest)} … {rounded(highest)}".replace("inf", "∞")

    def is_protected(self, row: Variable) -> bool:
        return row.name in catalogue.ALL
