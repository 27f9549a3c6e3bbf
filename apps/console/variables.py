"""Names variables in words, and sorts them into the groups that pages show."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from apps.telemetry import catalogue
from apps.telemetry.models import Variable

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

GROUPS: "dict[str, StrOrPromise]" = {
    "voltage": _("Voltage"),
    "current": _("Current"),
    "power": _("Power"),
    "energy": _("Energy"),
    "water": _("Water"),
    "environment": _("Weather and soil"),
    "device": _("Device"),
    "register": _("Registers"),
    "location": _("Location"),
    catalogue.GENERIC: _("Other values"),
}
POSITIONS = {name: position for position, name in enumerate(catalogue.ALL)}


class Described(NamedTuple):
    code: str
    words: str  # empty if the dictionary has no meaning for it
    unit: str
    group: str

    @property
    def heading(self) -> str:
        details = ", ".join(filter(None, (self.code, self.unit)))
        return f"{self.words} ({details})" if self.words else details


def describe(names: Collection[str]) -> list[Described]:
    """Returns them group by group, each in the catalogue's order."""
    stored = Variable.objects.in_bulk(list(names))
    variables = [stored.get(name) or Variable(name=name) for name in names]
    variables.sort(key=lambda each: (list(GROUPS).index(group_of(each)), POSITIONS.get(each.name, 10**6), each.name))
    return [describe_one(each) for each in variables]


def describe_one(variable: Variable) -> Described:
    return Described(variable.name, gettext(variable.meaning), _unit(variable), str(GROUPS[group_of(variable)]))


def by_group(variables: Iterable[Described]) -> dict[str, list[Described]]:
    groups: dict[str, list[Described]] = {}
    for variable in variables:
        groups.setdefault(variable.group, []).append(variable)
    return groups


def group_of(variable: Variable) -> str:
    """A segment is where a variable is stored, which for these is not where a person would look."""
    if variable.name.startswith(("WATER_", "WP_")):
        return "water"
    return "power" if variable.unit in ("W", "var", "VA") else variable.segment


def _unit(variable: Variable) -> str:
    """These two are words, and not symbols."""
    return {"tips": gettext("tips"), "min": gettext("minutes")}.get(variable.unit, variable.unit)
