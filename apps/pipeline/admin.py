from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline

from apps.core.admin_base import BaseAdmin, RecordAdmin, preformatted
from apps.pipeline import models


class AssignmentForm(forms.ModelForm):
    def has_changed(self) -> bool:
        """A new row that is left at its defaults means "every device", and Django would skip it as empty."""
        return super().has_changed() or (self.is_bound and not self.instance.pk)


class AssignmentInline(TabularInline):
    form = AssignmentForm
    autocomplete_fields = ["device"]
    extra = 0
    hide_title = True


class AssignedAdmin(BaseAdmin):
    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return super().get_queryset(request).prefetch_related("assignments")

    @admin.display(description=_("Applies to"))
    def applies_to(self, row: models.CalibrationProfile | models.SynthesisRule) -> str:
        names = [str(each.device_id or _("Every device")) for each in row.assignments.all() if each.is_active]
        if len(names) > 3:
            return f"{', '.join(names[:3])} (+{len(names) - 3})"
        return ", ".join(names) or "-"


class SynthesisInline(AssignmentInline):
    model = models.SynthesisAssignment


@admin.register(models.SynthesisRule)
class SynthesisRuleAdmin(AssignedAdmin):
    list_display = ["variable", "expression", "is_built_in", "applies_to"]
    search_fields = ["variable", "expression"]
    inlines = [SynthesisInline]
    readonly_if_protected = ["variable", "expression"]

    def is_protected(self, row: models.SynthesisRule) -> bool:
        return row.is_built_in


@admin.register(models.StoredRecipe)
class RecipeAdmin(RecordAdmin):
    list_display = ["id", "create_time"]
    ordering = ["-create_time"]
    search_fields: list[str] = []
    fields = ["id", "create_time", "settings"]

    @admin.display(description=_("Settings"))
    def settings(self, recipe: models.StoredRecipe) -> str:
        return preformatted(recipe.content)
