"""Every list is `{"results": [...], "next": URL or null}`."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from django.db import DataError
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_serializer
from rest_framework import exceptions, serializers
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView


class OldestFirst(CursorPagination):
    page_size = 200
    max_page_size = 1000
    page_size_query_param = "limit"
    ordering = "pk"

    def paginate_queryset(self, queryset: Any, request: Request, view: APIView | None = None) -> list[Any] | None:
        limit = request.query_params.get("limit")
        if limit and not (limit.isdecimal() and limit.strip("0")):  # DRF would use the default without a word
            raise serializers.ValidationError({"limit": _("Give a whole number above 0.")})
        try:
            return super().paginate_queryset(queryset, request, view)
        except (ValueError, DataError, exceptions.NotFound):
            raise serializers.ValidationError({"cursor": _("This is not a cursor from a `next` link.")}) from None

    def get_paginated_response(self, data: object) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: Mapping[str, object]) -> dict[str, object]:
        link = {"type": "string", "format": "uri", "nullable": True}
        return {"type": "object", "required": ["results", "next"], "properties": {"results": schema, "next": link}}


class NewestFirst(OldestFirst):
    ordering = "-pk"


class ByDeviceId(OldestFirst):
    ordering = "device_id"


def page(request: Request, results: Iterable[object], next_query: Mapping[str, object] | None = None) -> Response:
    """Reply with a page that has no cursor. `next_query` has the query parameters that lead to the next one."""
    link = request.build_absolute_uri()
    for name, value in (next_query or {}).items():
        link = replace_query_param(link, name, str(value))
    return Response({"results": list(results), "next": link if next_query else None})


@cache
def page_of(item: type[serializers.Serializer]) -> type[serializers.Serializer]:
    """Describe such a page for the schema."""
    fields = {"results": item(many=True), "next": serializers.URLField(allow_null=True)}
    page_class = type(f"{item.__name__.removesuffix('Serializer')}PageSerializer", (serializers.Serializer,), fields)
    return extend_schema_serializer(many=False)(page_class)  # A `list` action's reply would become an array of pages.
