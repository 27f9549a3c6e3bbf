"""Query parameters for a range of time, which includes `start` and excludes `end`."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from operator import itemgetter
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from django.db.models import Q
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api import pagination
from apps.telemetry import periods

T = TypeVar("T")
MOMENT_HELP = "A date or an ISO 8601 time. Without an offset it is the device's local time."


@extend_schema_field({"type": "string", "example": "2026-07-14T09:00:00+03:00", "description": MOMENT_HELP})
class MomentField(serializers.Field):
    def to_internal_value(self, data: object) -> date | datetime:
        text = serializers.CharField().run_validation(data)
        text = re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", text)  # an unescaped + arrives as a space
        try:
            moment = date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
        except ValueError:
            message = _("Give a date or an ISO 8601 time, such as 2026-07-14T09:00:00Z.")
            raise serializers.ValidationError(message) from None
        check_year(moment)
        return moment


def check_year(moment: date) -> None:
    if not 1970 <= moment.year <= 9000:
        raise serializers.ValidationError(_("The year is out of range."), "out_of_range")


def check_order(start: date | None, end: date | None) -> None:
    if start and end and end < start:
        raise serializers.ValidationError({"end": _("It is before `start`.")}, "before_start")


def to_datetime(moment: date | datetime | None, zone: ZoneInfo) -> datetime | None:
    if isinstance(moment, datetime):
        return moment if moment.tzinfo else moment.replace(tzinfo=zone)
    return periods.midnight(moment, zone) if moment else None


def within(field: str, start: datetime | None, end: datetime | None) -> Q:
    bounds = {f"{field}__gte": start, f"{field}__lt": end}
    return Q(**{lookup: time for lookup, time in bounds.items() if time})


class RangeQuery(serializers.Serializer):
    """Needs a `zone` in its context, and gives `start` and `end` as aware times or None."""

    start = MomentField(required=False)
    end = MomentField(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, object]:
        start = to_datetime(attrs.get("start"), self.context["zone"])
        end = to_datetime(attrs.get("end"), self.context["zone"])
        check_order(start, end)
        return attrs | {"start": start, "end": end}


class PagedRangeQuery(RangeQuery):
    limit = serializers.IntegerField(min_value=1, max_value=10_000, default=1000)


class TimelineQuery(PagedRangeQuery):
    skip = serializers.IntegerField(
        min_value=0, max_value=1_000_000, default=0, help_text="Set in `next`: rows at `start` that were already sent."
    )


def timeline(
    request: Request, query: Mapping[str, int], fetch: Callable[[int], Sequence[Mapping[str, Any]]]
) -> Response:
    """Reply with a page of rows in order of `time`, which several may share. `fetch(n)` returns the first n rows."""
    rows = fetch(query["skip"] + query["limit"] + 1)
    return pagination.page(request, *cut_page(rows, query, itemgetter("time")))


def cut_page(
    rows: Sequence[T], query: Mapping[str, int], time_of: Callable[[T], datetime]
) -> tuple[Sequence[T], dict[str, object] | None]:
    """Return a page of rows that are in order of time, and the query for the next page if there are more rows."""
    end = query["skip"] + query["limit"]
    next_query = None
    if len(rows) > end:
        next_time = time_of(rows[end])
        # Times in one zone would compare by the wall clock, which repeats an hour when summer time ends.
        sent = sum(time_of(row).timestamp() == next_time.timestamp() for row in rows[:end])
        next_query = {"start": next_time.isoformat(), "skip": sent}
    return rows[query["skip"] : end], next_query
