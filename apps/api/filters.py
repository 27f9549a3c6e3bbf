"""Filters for the cases in which django-filter's own would ignore or round a bad value."""

import django_filters
from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field

BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class StrictBooleanField(forms.Field):
    def to_python(self, value: str | None) -> bool | None:
        if value and value.lower() not in BOOLEANS:
            raise forms.ValidationError(_("Give true or false."), "invalid")
        return BOOLEANS[value.lower()] if value else None


class BooleanFilter(django_filters.BooleanFilter):
    field_class = StrictBooleanField


@extend_schema_field(int)
class IdFilter(django_filters.NumberFilter):
    field_class = forms.IntegerField


class DeviceIdFilter(django_filters.CharFilter):
    def filter(self, queryset: QuerySet, value: str) -> QuerySet:
        return super().filter(queryset, value.upper())
