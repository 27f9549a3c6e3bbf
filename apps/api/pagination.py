"""Every list is `{"results": [...], "next": URL or null}`."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from django.db import DataError
from rest_framework import exceptions, serializers
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

PAGE_SIZE = 1000
MAX_PAGE_SIZE = 10_000


class Pages(CursorPagination):
    page_size = 200
    max_page_size = 1000
    page_size_query_param = "limit"
    ordering = "pk"

    def paginate_queryset(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().paginate_queryset(*args, **kwargs)
        except (ValueError, DataError, exceptions.NotFound):
            raise serializers.ValidationError({"cursor": "This is not a cursor from a `next` link."}) from None

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        link = {"type": "string", "format": "uri", "nullable": True}
        return {"type": "object", "required": ["results", "next"], "properties": {"results": schema, "next": link}}


class NewestFirst(Pages):
    ordering = "-pk"


def page(request: Request, results: Sequence[Any], following: dict[str, object] | None) -> Response:
    """A page of a time range. `following` has the query parameters that lead to the next one."""
    link = request.build_absolute_uri()
    for name, value in (following or {}).items():
        link = replace_query_param(link, name, str(value))
    return Response({"results": results, "next": link if following else None})


@cache
def page_of(item: type[serializers.Serializer]) -> type[serializers.Serializer]:
    """The shape of such a page, for the schema."""
    fields = {"results": item(many=True), "next": serializers.URLField(allow_null=True)}
    return type(f"{item.__name__.removesuffix('Serializer')}PageSerializer", (serializers.Serializer,), fields)
