"""Reads the names of variables from a query, and refuses those that are unknown."""

from collections.abc import Callable, Collection, Sequence

from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.telemetry import catalogue, dictionary, history, latest, statistics
from apps.telemetry.models import Variable

MAX_VARIABLES = 10


@extend_schema_field({"type": "string", "description": "A variable's name in any letter case, or an alias."})
class VariableField(serializers.Field):
    def to_internal_value(self, data: object) -> str:
        name = _read_name(data)
        refuse_unknown([name], self.context["get_spans"])
        return name


@extend_schema_field({"type": "string", "description": "Up to 10 names of variables, separated by commas."})
class VariablesField(serializers.Field):
    def to_internal_value(self, data: object) -> list[str]:
        spellings = str(data).split(",")
        if len(spellings) > MAX_VARIABLES:
            raise serializers.ValidationError(_("Give at most {}.").format(MAX_VARIABLES), "max_length")
        names = list(dict.fromkeys(map(_read_name, spellings)))
        refuse_unknown(names, self.context["get_spans"])
        return names


def _read_name(spelling: object) -> str:
    return dictionary.cached().name_of(serializers.CharField(max_length=64).run_validation(spelling))


def refuse_unknown(names: Collection[str], get_spans: Callable[[], Sequence[history.Span]]) -> None:
    """A variable is known if it is in the dictionary, or if one of the spans' devices has sent it."""
    listed = set(Variable.objects.filter(name__in=names).values_list("name", flat=True))
    unlisted = [name for name in names if name not in listed or name in catalogue.ARRAYS]
    if not unlisted:
        return
    spans = get_spans()
    newest = latest.load([span.device_id for span in spans])
    # A device's latest values take no new custom variable once they are full, but its series are still stored.
    full = [span for span in spans if len(newest[span.device_id]) >= statistics.MAX_VARIABLES]
    for name in unlisted:
        if not any(name in values for values in newest.values()) and not history.series(full, name, 1):
            raise serializers.ValidationError(_explain_unknown(name), "unknown_variable")


def _explain_unknown(name: str) -> str:
    if name in catalogue.ARRAYS:
        message = _("{name} comes in parts; ask for one of {parts}.")
        return message.format(name=name, parts=", ".join(catalogue.ARRAYS[name]))
    if conversion := dictionary.cached().converted.get(name):
        message = _("{name} is multiplied by {factor} and stored as {variable}; ask for that.")
        return message.format(name=name, variable=conversion[0], factor=conversion[1])
    return _("{} is not in the variable dictionary, and none of these devices has sent it.").format(name)
