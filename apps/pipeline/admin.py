from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from unfold.admin import TabularInline
from unfold.forms import PaginationInlineFormSet
from unfold.widgets import UnfoldBooleanWidget

from apps.core.admin_base import BaseAdmin, RecordAdmin, preformatted
from apps.pipeline import models


class AssignmentForm(forms.ModelForm):
    every_device = forms.BooleanField(label=_("Every device"), required=False, widget=UnfoldBooleanWidget)

    class Meta:
        help_texts = {"device": _("A device's own assignment beats one for every device.")}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["every_device"] = bool(self.instance.pk) and not self.instance.device_id

    def clean(self) -> None:
        """An empty device is stored for the whole fleet, so that must be asked for."""
        super().clean()
        if "device" not in self.errors and bool(self.cleaned_data["device"]) == self.cleaned_data["every_device"]:
            self.add_error("device", _("Either choose a device, or tick “Every device”."))


class AssignmentFormSet(PaginationInlineFormSet):
    def clean(self) -> None:
        super().clean()
        kept = [form for form in self.forms if form.has_changed() and not form.cleaned_data.get("DELETE")]
        if not self.instance.pk and not kept:
            raise forms.ValidationError(_("It would apply to nothing. Choose a device, or tick “Every device”."))


class AssignmentInline(TabularInline):
    form = AssignmentForm
    formset = AssignmentFormSet
    fields = ["device", "every_device", "priority", "is_active"]
    autocomplete_fields = ["device"]
    hide_title = True

    def get_extra(self, request: HttpRequest, obj: Model | None = None, **kwargs: object) -> int:
        return 0 if obj else 1

    @admin.display(description=_("Every device"), boolean=True)
    def every_device(self, assignment: models.Assignment) -> bool:
        """Someone who may only view the row sees this in place of the form's box."""
        return not assignment.device_id


class AssignedAdmin(BaseAdmin):
    def get_queryset(self, request: HttpRequest) -> QuerySet:
        return super().get_queryset(request).prefetch_related("assignments")

    def save_related(self, request: HttpRequest, form: forms.ModelForm, formsets: object, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if not form.instance.assignments.filter(is_active=True).exists():
            messages.warning(request, _("“{}” has no active assignment, so it does nothing.").format(form.instance))

    @admin.display(description=_("Applies to"))
    def applies_to(self, row: models.CalibrationProfile | models.SynthesisRule) -> str:
        names = [str(each.device_id or _("Every device")) for each in row.assignments.all() if each.is_active]
        if len(names) > 3:
            return f"{', '.join(names[:3])} (+{len(names) - 3})"
        return ", ".join(names) or str(_("No device"))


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
