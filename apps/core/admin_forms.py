"""The forms and fields that several apps' admin pages use."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Model
from django.utils.dates import WEEKDAYS
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from apps.core.admin_fields import DateWidget
from apps.core.envelope import Fault


@contextmanager
def errors_on_form(form: forms.BaseForm) -> Iterator[None]:
    """Shows a service's refusal on the form: beside its field if the form has that field, and else at the top."""
    try:
        yield
    except Fault as fault:
        form.add_error(None, fault.error.message)
    except forms.ValidationError as error:
        for name, errors in error.update_error_dict({}).items():
            form.add_error(name if name in form.fields else None, forms.ValidationError(errors))


class ServiceForm(forms.ModelForm):
    """Saves through a service during validation, in the view's transaction, so that a refusal shows on the form."""

    def call_service(self) -> Model:
        """Returns the row that the service has made or changed."""
        raise NotImplementedError

    def _post_clean(self) -> None:
        if not self.errors:
            with errors_on_form(self):
                self.instance = self.call_service()


class DayField(forms.DateField):
    widget = DateWidget
    default_validators = [MinValueValidator(date(2020, 1, 1)), MaxValueValidator(date(2199, 1, 1))]


class WeekdaysField(forms.TypedMultipleChoiceField):
    widget = UnfoldAdminCheckboxSelectMultipleWidget

    def __init__(self, **kwargs: Any) -> None:
        days = [(number + 1, name) for number, name in WEEKDAYS.items()]  # Monday is 1.
        super().__init__(choices=days, coerce=int, required=False, **kwargs)
