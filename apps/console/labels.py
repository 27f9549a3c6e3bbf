"""Makes every label of Qapu's models translatable, in one place, so that the models need not wrap each in `_()`."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.utils.text import capfirst
from django.utils.translation import gettext, gettext_lazy


def _lazy(label: Any) -> Any:
    if not isinstance(label, str) or not label:  # Django's own are lazy already
        return label
    return gettext_lazy(label)


def _options() -> Iterator[Any]:
    for app in apps.get_app_configs():
        if app.name.startswith("apps."):
            app.verbose_name = _lazy(app.verbose_name)
            yield from (model._meta for model in app.get_models())


def make_translatable() -> None:
    for options in _options():
        options.verbose_name_plural = _lazy(str(options.verbose_name_plural))
        options.verbose_name = _lazy(options.verbose_name)
        for field in (*options.fields, *options.many_to_many):
            field.verbose_name, field.help_text = _lazy(field.verbose_name), _lazy(field.help_text)
            if field.choices:
                field.choices = [(value, _lazy(label)) for value, label in field.choices]


def of_stage(name: str) -> str:
    return str(capfirst(gettext(name).replace("_", " ")))
