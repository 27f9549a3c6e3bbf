"""Stored values as a person should see them in a list or a read-only field."""

import re
from collections.abc import Callable
from functools import cache

from django.contrib import admin
from django.db import models
from django.utils.formats import get_format
from django.utils.translation import gettext as _

from apps.core import causes

PYTHON_EXCEPTION = re.compile(r"[A-Z]\w*(Error|Exception|Exceeded|Timeout)[:(]")


def rounded(number: float) -> str:
    """Six decimal places hide a float's binary noise. A smaller number keeps its first digits."""
    text = f"{number:.6g}" if 0 < abs(number) < 0.001 else f"{number:.6f}".rstrip("0").rstrip(".")
    return text.replace(".", get_format("DECIMAL_SEPARATOR"))


def in_words(error_message: str) -> str:
    """An exception's text is for Qapu's developers, and stays in the log and in the event's envelope."""
    if PYTHON_EXCEPTION.match(error_message):
        return _("An unexpected error happened inside Qapu. The log has the details.")
    return causes.translate(error_message)


def formatter_for(field: object) -> Callable[..., str] | None:
    """Returns what makes this model field's values readable, if they need it."""
    if isinstance(field, models.FloatField):
        return rounded
    if isinstance(field, models.CharField | models.TextField) and field.name in ("error_message", "error", "detail"):
        return in_words
    return None


@cache  # Django recognises a sortable column by its identity.
def readable_column(field: models.Field, formatter: Callable[..., str]) -> Callable[[models.Model], str | None]:
    @admin.display(description=field.verbose_name, ordering=field.name)
    def column(row: models.Model) -> str | None:
        value = field.value_from_object(row)
        return None if value is None else formatter(value)

    column.__name__ = field.name
    return column
