"""What the apps' admin pages share."""

import json
import re
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from unfold.admin import ModelAdmin
from unfold.paginator import InfinitePaginator

from apps.core.envelope import printable

TRACE_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class RecordAdmin(ModelAdmin):
    """A table that only Qapu writes, and that may be too long to count or to search by parts of words."""

    paginator = InfinitePaginator
    show_full_result_count = False
    ordering = ["-id"]
    sortable_by = ()
    search_fields = ["device_id"]
    search_help_text = "A whole device id"

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_search_results(self, request: HttpRequest, queryset: QuerySet, term: str) -> tuple[QuerySet, bool]:
        if not (term := printable(term, 64).strip()) or not self.search_fields:
            return queryset, False
        if "trace_id" in self.search_fields and TRACE_ID.fullmatch(term):
            return queryset.filter(trace_id=term.lower()), False
        return queryset.filter(device_id=term.upper()), False


def as_block(content: object) -> str:
    """Text or JSON, escaped, with its spacing kept."""
    text = content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False)
    return format_html('<pre style="white-space: pre-wrap; overflow-wrap: anywhere">{}</pre>', text)


def user_of(request: HttpRequest) -> Any:
    """Behind the admin's login it is never the anonymous user, which the type checker cannot know."""
    return request.user
