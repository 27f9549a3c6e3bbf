from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.admin import ModelAdmin, TabularInline

from apps.core.admin_base import RecordAdmin, as_block
from apps.pipeline import models


class AssignmentInline(TabularInline):
    autocomplete_fields = ["device"]
    extra = 0
    hide_title = True

    def get_formset(self, request: HttpRequest, obj: Any = None, **kwargs: Any) -> Any:
        formset = super().get_formset(request, obj, **kwargs)
        changed = formset.form.has_changed
        # A new row left at its defaults means "every device", and Django would take it for an empty one.
        formset.form.has_changed = lambda form: changed(form) or (form.is_bound and not form.instance.pk)
        return formset


class AssignedAdmin(ModelAdmin):
    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return super().get_queryset(request).prefetch_related("assignments")

    @admin.display(description=_("Applies to"))
    def applies_to(self, row: models.CalibrationProfile | models.SynthesisRule) -> str:
        active = [
            assignment.device_id or gettext("Every device")
            for assignment in row.assignments.all()
            if assignment.is_active
        ]
        return ", ".join(active[:3]) + (f" (+{len(active) - 3})" if len(active) > 3 else "") or "-"


class CalibrationInline(AssignmentInline):
    model = models.CalibrationAssignment


class CalibrationProfileAdmin(AssignedAdmin):
    """The console adds to this, and registers it."""

    list_display = ["name", "variable", "gain", "offset", "applies_to"]
    search_fields = ["name", "variable", "=assignments__device__device_id"]
    inlines = [CalibrationInline]


class SynthesisInline(AssignmentInline):
    model = models.SynthesisAssignment


@admin.register(models.SynthesisRule)
class SynthesisRuleAdmin(AssignedAdmin):
    list_display = ["variable", "expression", "is_built_in", "applies_to"]
    search_fields = ["variable", "expression"]
    inlines = [SynthesisInline]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["variable", "expression"] if obj and obj.is_built_in else []

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request, obj) and not (obj and obj.is_built_in)


@admin.register(models.StoredRecipe)
class RecipeAdmin(RecordAdmin):
    list_display = ["id", "create_time"]
    ordering = ["-create_time"]
    search_fields: list[str] = []
    fields = ["id", "create_time", "settings"]

    @admin.display(description=_("Settings"))
    def settings(self, recipe: models.StoredRecipe) -> str:
        return as_block(recipe.content)
