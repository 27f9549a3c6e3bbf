"""Refuses a query parameter or body field that a route does not have, so that a misspelling is never ignored.

What a route has is read from the declarations that make its part of the OpenAPI schema.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from django.http import QueryDict
from django.utils.translation import gettext as _
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import force_instance
from rest_framework.exceptions import ErrorDetail, ValidationError
from rest_framework.permissions import SAFE_METHODS
from rest_framework.serializers import ListSerializer, Serializer
from rest_framework.views import APIView

from apps.core.envelope import printable

MAX_ERRORS = 20
Errors = Iterator[tuple[str, ErrorDetail]]


class KnownInput(NamedTuple):
    parameters: list[str]
    body: Serializer
    reply_only_fields: set[str]  # these are accepted and ignored, so that a reply can be sent back as it was read


def refuse(view: APIView) -> None:
    request = view.request
    method = "GET" if request.method == "HEAD" else str(request.method)
    view_class: type = type(view)
    known = _known_input(view_class, method, getattr(view, "action", method.lower()))
    errors = _check_query(request.query_params, known.parameters)
    if method not in SAFE_METHODS and isinstance(request.data, dict):
        body = {name: value for name, value in request.data.items() if name not in known.reply_only_fields}
        errors = chain(errors, _check_body(body, known.body, prefix=""))
    if details := {printable(name, 100): error for name, error in islice(errors, MAX_ERRORS)}:
        raise ValidationError(details)


def _check_query(query: QueryDict, known: list[str]) -> Errors:
    for name, values in query.lists():
        if name not in known:
            yield name, ErrorDetail(_("There is no such parameter.") + _list_known(known), "unknown_parameter")
        elif len(values) > 1:
            yield name, ErrorDetail(_("Give this parameter only once."), "repeated_parameter")


def _check_body(data: object, serializer: object, prefix: str) -> Errors:
    """A value of the wrong type is passed over, since its serializer will refuse it."""
    if isinstance(serializer, ListSerializer) and isinstance(data, list):
        for index, item in enumerate(data):
            yield from _check_body(item, serializer.child, f"{prefix}{index}.")
    elif isinstance(serializer, Serializer) and isinstance(data, dict):
        for name, value in data.items():
            if name not in serializer.fields:
                writable = [field.field_name for field in serializer._writable_fields]
                yield prefix + name, ErrorDetail(_("There is no such field.") + _list_known(writable), "unknown_field")
            elif not serializer.fields[name].read_only:
                yield from _check_body(value, serializer.fields[name], f"{prefix}{name}.")


def _list_known(names: Iterable[object]) -> str:
    listed = ", ".join(map(str, names))
    return " " + _("The known ones are: {}.").format(listed) if listed else ""


@cache
def _known_input(view_class: type[APIView], method: str, action: str) -> KnownInput:
    # `extend_schema` leaves its declarations on the handler, as a subclass of AutoSchema.
    schema = getattr(getattr(view_class, action), "kwargs", {}).get("schema", AutoSchema)()
    schema.view = view = view_class(action=action, request=None, kwargs={}, format_kwarg=None, swagger_fake_view=True)
    schema.method = method

    parameters = [name for query in schema.get_override_parameters() for name in _field_names(query)]
    if action == "list":
        parameters += ["limit", "cursor"]
        parameters += getattr(view, "filterset_fields", [])
        if filterset := getattr(view, "filterset_class", None):
            parameters += filterset.base_filters
    if method in ("GET", "DELETE"):
        return KnownInput(parameters, Serializer(), set())

    body = force_instance(schema.get_request_serializer()) or Serializer()
    reply_fields = set()
    if action == "create" or method in ("PATCH", "PUT"):
        reply = schema.get_response_serializers()
        reply_fields = set(_field_names(reply[201] if isinstance(reply, dict) else reply))
    return KnownInput(parameters, body, reply_fields - body.fields.keys())


def _field_names(serializer: object) -> list[str]:
    return list(force_instance(serializer).fields)
