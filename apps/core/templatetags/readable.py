from datetime import datetime

from django import template
from django.contrib import admin
from django.db import models
from django.http import HttpRequest
from django.utils.formats import localize
from django.utils.timezone import localtime
from unfold.fields import UnfoldAdminReadonlyField

from apps.core import admin_values

register = template.Library()
register.filter(admin_values.rounded)
register.filter(admin_values.in_words)


@register.filter
def readable_contents(shown: UnfoldAdminReadonlyField, request: HttpRequest) -> object:
    """A read-only field's value. Another row is a link only for someone who may open it."""
    field, _, value = shown.resolved_field or (None, None, None)
    if value is not None and (formatter := admin_values.formatter_for(field)):
        return formatter(value)
    if isinstance(value, datetime):  # Unfold would print the time that a method returns in UTC.
        return localize(localtime(value))
    if isinstance(value, models.Model) and field and not _may_open(request, value):
        return str(value)
    contents = shown.contents()
    return "-" if not contents or contents == "None" else contents


def _may_open(request: HttpRequest, row: models.Model) -> bool:
    model = type(row)
    return admin.site.is_registered(model) and admin.site.get_model_admin(model).has_view_permission(request, row)
