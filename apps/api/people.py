"""Puts a person's name beside their id in a reply."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from django.db.models import Manager
from rest_framework import serializers
from rest_framework.fields import SkipField

from apps.devices import names


class NameField(serializers.CharField):
    """`source` holds a user's id. The first of these fields to be read looks up the names for the whole reply."""

    def __init__(self, source: str) -> None:
        help_text = "Null if there is nobody, or if they share no device or project with me."
        super().__init__(source=source, read_only=True, allow_null=True, help_text=help_text)

    def to_representation(self, value: int) -> str | None:  # type: ignore[override]
        known = self.context.setdefault("names", {})  # type: ignore[attr-defined]
        if value not in known:
            user_ids = {value, *_user_ids(self.root, self.root.instance)}
            known.update(dict.fromkeys(user_ids) | names.names_for(self.context["request"].user, user_ids))
        return known[value]


def _user_ids(field: serializers.Field | None, value: object) -> Iterator[int]:
    """Walk the reply as its serializer will, and yield the id behind each `NameField`."""
    if isinstance(field, NameField) and isinstance(value, int):
        yield value
    elif isinstance(field, serializers.ListSerializer):
        rows = value.all() if isinstance(value, Manager) else value
        if isinstance(rows, Iterable) and not isinstance(rows, Iterator):  # Reading an iterator would use it up.
            for row in rows:
                yield from _user_ids(field.child, row)
    elif isinstance(field, serializers.Serializer) and value is not None:
        for child in filter(_has_names, field.fields.values()):
            with suppress(SkipField):
                yield from _user_ids(child, child.get_attribute(value))


def _has_names(field: serializers.Field | None) -> bool:
    if isinstance(field, serializers.ListSerializer):
        return _has_names(field.child)
    if isinstance(field, serializers.Serializer):
        return any(map(_has_names, field.fields.values()))
    return isinstance(field, NameField)
