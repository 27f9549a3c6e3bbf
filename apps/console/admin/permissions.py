"""Names permissions in the reader's language. Django stores their names in English."""

from typing import Any

from django import forms
from django.contrib.auth.models import Permission
from django.db import models
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from apps.core.admin_base import BaseAdmin

VERBS = {"view": _("View"), "add": _("Add"), "change": _("Change"), "delete": _("Delete")}


def describe(permission: Permission) -> str:
    """A table that people never see has no translated name, so its permission goes by its code."""
    model, verb = permission.content_type.model_class(), permission.codename.partition("_")[0]
    is_ours = model and (model.__module__.startswith("apps.") or model._meta.app_label == "auth")
    if not model or not is_ours or isinstance(model._meta.verbose_name, str) or verb not in VERBS:
        return f"{permission.content_type.app_label}.{permission.codename}"
    return f"{model._meta.app_config.verbose_name} | {model._meta.verbose_name} | {VERBS[verb]}"


class PermissionField(forms.ModelMultipleChoiceField):
    def label_from_instance(self, obj: Permission) -> str:
        return describe(obj)


class WithPermissionsAdmin(BaseAdmin):
    def formfield_for_manytomany(self, db_field: models.ManyToManyField, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.related_model is Permission:
            kwargs |= {"form_class": PermissionField, "queryset": Permission.objects.select_related("content_type")}
        return super().formfield_for_manytomany(db_field, request, **kwargs)
