"""Form fields for numbers, dates and times, which read them as people type them.

They use text inputs. A browser's own inputs follow its language and not the page's, and silently drop the characters
that they do not expect, so that 2,25 would arrive as 225.
"""

import re
from datetime import datetime, time
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib.admin.options import BaseModelAdmin
from django.db import models
from django.http import HttpRequest
from django.urls import reverse
from django.utils.formats import get_format
from django.utils.translation import gettext as _
from unfold.widgets import UnfoldAdminDateWidget, UnfoldAdminTextInputWidget

from apps.core import numerals
from apps.core.validators import LARGEST

LARGEST_INTEGER = 2**31 - 1  # It fits PostgreSQL's integer and, as a number of seconds, any date.
YEARS = range(1900, 2200)


def _spell(number: Decimal | float) -> str:
    return numerals.spell(number, get_format("DECIMAL_SEPARATOR"))


def _read_number(text: str) -> Decimal:
    meanings = numerals.meanings(text)
    if not meanings:
        raise forms.ValidationError(_("Enter a number."), code="invalid")
    if len(meanings) > 1:
        message = _("Do you mean {whole} or a fraction? Write {whole} or {fraction}.")
        fraction, whole = map(_spell, meanings)
        raise forms.ValidationError(message.format(whole=whole, fraction=fraction), code="ambiguous")
    if abs(meanings[0]) > LARGEST:
        raise forms.ValidationError(_("This number is too large."), code="too_large")
    return meanings[0]


class NumberField(forms.Field):
    """The base of the fields below. It takes a point or a comma as the decimal mark, in any language."""

    widget = UnfoldAdminTextInputWidget({"autocomplete": "off"})

    def prepare_value(self, value: object) -> object:
        return _spell(value) if isinstance(value, float | Decimal) else value

    def to_python(self, value: Any) -> Any:
        text = "" if value is None else str(self.prepare_value(value)).strip()
        return self.convert(_read_number(text)) if text else None

    def convert(self, number: Decimal) -> Decimal | float:
        raise NotImplementedError

    def run_validators(self, value: object) -> None:
        """The form's limits and the model's may overlap, so only the first complaint is shown."""
        try:
            super().run_validators(value)
        except forms.ValidationError as error:
            raise error.error_list[0] from None


class FloatField(NumberField, forms.FloatField):
    def convert(self, number: Decimal) -> float:
        return float(number)


class DecimalField(NumberField, forms.DecimalField):
    def convert(self, number: Decimal) -> Decimal:
        """Zeros at the end do not count as decimal places."""
        return Decimal(f"{number.normalize():f}")


class IntegerField(NumberField, forms.IntegerField):
    def __init__(self, *, min_value: int = -LARGEST_INTEGER, max_value: int = LARGEST_INTEGER, **kwargs: Any) -> None:
        super().__init__(min_value=min_value, max_value=max_value, **kwargs)

    def convert(self, number: Decimal) -> int:
        if number != int(number):
            raise forms.ValidationError(self.error_messages["invalid"], code="invalid")
        return int(number)


class RatioField(FloatField):
    """Also takes a ratio as a transformer's plate gives it, such as 200/5 A."""

    def to_python(self, value: Any) -> Any:
        if not (ratio := re.fullmatch(r"([^/:A]+)A?\s*[/:]([^/:A]+)A?\s*", str(value), re.IGNORECASE)):
            return super().to_python(value)
        primary, secondary = _read_number(ratio[1]), _read_number(ratio[2])
        if not secondary:
            raise forms.ValidationError(self.error_messages["invalid"], code="invalid")
        return float(primary / secondary)


class TimeField(forms.TimeField):
    def to_python(self, value: Any) -> time | None:
        if isinstance(value, str) and re.search(r"[.:]\d(?!\d)", value):  # 17.5 could be 17:05, 17:30 or 17:50.
            raise forms.ValidationError(_("Write the minutes with two digits, as in 17:30."), code="invalid")
        return super().to_python(value)


class DateWidget(UnfoldAdminDateWidget):
    @property
    def media(self) -> forms.Media:
        """The calendar needs the translations, which only Django's own pages load by themselves."""
        return forms.Media(js=[reverse("admin:jsi18n"), *UnfoldAdminDateWidget.Media.js])


def plausible_year(moment: datetime) -> None:
    if moment.year not in YEARS:
        raise forms.ValidationError(_("Enter a year from {} to {}.").format(YEARS[0], YEARS[-1]), code="year")


NUMBER_FIELDS: dict[type[models.Field], type[NumberField]] = {
    models.IntegerField: IntegerField,
    models.FloatField: FloatField,
    models.DecimalField: DecimalField,
}


def for_model_field(admin: BaseModelAdmin, request: HttpRequest, field: models.Field, **kwargs: Any) -> Any:
    """Returns the form field for a model's field.

    It has the model's validators, since Django would otherwise call the model's `clean` with a value that they refuse.
    """
    options: dict[str, object] = {}
    for kind, form_class in NUMBER_FIELDS.items():
        if isinstance(field, kind) and not field.choices:
            options = {"form_class": form_class, "widget": form_class.widget, "validators": field.validators}
    if isinstance(field, models.TimeField):
        options = {"form_class": TimeField}
    if isinstance(field, models.DateTimeField):
        options = {"validators": [plausible_year]}
    return admin.formfield_for_dbfield(field, request=request, **(options | kwargs))
