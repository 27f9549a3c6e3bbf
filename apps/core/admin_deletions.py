"""Why rows cannot be deleted, and what is lost with them, for the page that asks."""

from collections.abc import Collection, Iterable
from typing import Protocol, cast

from django.contrib import admin
from django.contrib.admin.utils import NestedObjects
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model
from django.http import HttpRequest
from django.utils.text import capfirst
from django.utils.translation import gettext as _

MAX_NAMED = 5


class Explaining(Protocol):
    """Every admin has these from `BaseAdmin`."""

    def why_not_deleted(self, request: HttpRequest, row: Model) -> str | None: ...

    def warn_of_deletion(self, rows: Collection[Model]) -> str | None: ...


class Deletion:
    """Some rows, with all that would be deleted along with them."""

    def __init__(self, request: HttpRequest, rows: Iterable[Model]) -> None:
        self.request = request
        selected = list(rows)
        self.collector = NestedObjects(using=DEFAULT_DB_ALIAS, origin=selected)
        self.collector.collect(selected)
        self.rows_by_model = cast(dict[type[Model], set[Model]], self.collector.model_objs)
        self.rows_by_admin = {
            cast(Explaining, admin.site.get_model_admin(model)): found
            for model, found in self.rows_by_model.items()
            if admin.site.is_registered(model)
        }

    def lines(self) -> list[str]:
        return self.collector.nested(lambda row: _list([row]))

    def counts(self) -> dict[str, int]:
        return {_kind(model, is_plural=True): len(rows) for model, rows in self.rows_by_model.items()}

    def refusals(self) -> list[str]:
        reasons = []
        for model in {type(row) for row in self.collector.protected}:
            users = [row for row in self.collector.protected if isinstance(row, model)]
            reasons.append(_("It is in use. {}.").format(_list(users)))
        for model_admin, rows in self.rows_by_admin.items():
            refused: dict[str, list[Model]] = {}
            for row in rows:
                if reason := model_admin.why_not_deleted(self.request, row):
                    refused.setdefault(reason, []).append(row)
            reasons += [f"{_list(rows)}. {reason}" for reason, rows in refused.items()]
        return sorted(reasons)

    def warnings(self) -> list[str]:
        found = (model_admin.warn_of_deletion(rows) for model_admin, rows in self.rows_by_admin.items())
        return [warning for warning in found if warning]


def _kind(model: type[Model], *, is_plural: bool) -> str:
    options = model._meta
    if options.auto_created:  # Django names the table of a many-to-many field in English only.
        other = options.fields[-1].related_model
        return _("links to {}").format(_kind(cast("type[Model]", other), is_plural=True))
    return str(options.verbose_name_plural if is_plural else options.verbose_name)


def _list(rows: Collection[Model]) -> str:
    """Names the first of some rows of one model."""
    first = sorted(rows, key=lambda row: row.pk)[:MAX_NAMED]
    kind = _kind(type(first[0]), is_plural=len(rows) > 1)
    if type(first[0]).__str__ is Model.__str__:  # These have no names.
        return f"{capfirst(kind)} ({len(rows)})"
    more = f" (+{len(rows) - MAX_NAMED})" if len(rows) > MAX_NAMED else ""
    return f"{capfirst(kind)}: {', '.join(map(str, first))}{more}"
