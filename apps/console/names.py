"""Finds the project, model or profile that a cell names, whatever its case and accents."""

from collections import defaultdict
from typing import TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.utils.translation import gettext as _

from apps.core.search import fold

M = TypeVar("M", bound=Model)


class NameIndex:
    """Folds each stored name once for a whole file. SQL would fold them all again for each of up to 10,000 rows."""

    def __init__(self) -> None:
        self.spellings: dict[type[Model], dict[str, set[str]]] = {}

    def find(self, queryset: QuerySet[M], name: str) -> M | None:
        """An exact match wins. Several equally good matches raise a ValidationError."""
        spellings = self._spellings_of(queryset.model)[fold(name)]
        spellings.add(name)  # The caller may go on to create a row with this name.
        matches = list(queryset.filter(name=name)) or list(queryset.filter(name__in=spellings))
        if len(matches) > 1:
            message = _("{name} matches several {rows}: {matches}. Spell it exactly as it is stored, or rename one.")
            listed = ", ".join(sorted(map(str, matches)))
            rows = queryset.model._meta.verbose_name_plural
            raise ValidationError(message.format(name=name, rows=rows, matches=listed))
        return matches[0] if matches else None

    def _spellings_of(self, model: type[Model]) -> dict[str, set[str]]:
        if model not in self.spellings:
            self.spellings[model] = defaultdict(set)
            for name in model._default_manager.values_list("name", flat=True):
                self.spellings[model][fold(name)].add(name)
        return self.spellings[model]
