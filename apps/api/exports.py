"""CSV, streamed a page at a time."""

import codecs
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.http import StreamingHttpResponse

from apps.spreadsheets import sheets
from apps.telemetry import history, periods

PAGE = 5000
Spans = Callable[[], list[history.Span]]  # asked again for each page, so that an export ends with its reader's rights


def response(
    name: str, header: Sequence[str], pages: Iterable[Iterable[Sequence[Any]]], locale: str
) -> StreamingHttpResponse:
    chunks: Iterable[bytes] = (sheets.write_csv(page, language=locale) for page in itertools.chain([[header]], pages))
    if locale == "tr":
        chunks = itertools.chain([codecs.BOM_UTF8], chunks)  # so that Excel reads UTF-8
    disposition = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingHttpResponse(chunks, content_type="text/csv; charset=utf-8", headers=disposition)


def series(
    spans: Spans, variable: str, start: datetime | None, end: datetime | None, zone: ZoneInfo
) -> Iterator[list[Any]]:
    skip = 0
    while points := history.series(history.clip(spans(), start, end), variable, skip + PAGE)[skip:]:
        yield [(time.astimezone(zone), variable, value) for time, value in points]
        at_last = sum(time == points[-1][0] for time, _ in points)
        skip, start = at_last + (skip if points[-1][0] == start else 0), points[-1][0]


def windows(
    spans: Spans, length: str, variable: str, start: datetime | None, end: datetime | None, zone: ZoneInfo
) -> Iterator[list[Any]]:
    while True:
        found, following = history.periods_of(spans(), length, variable, start, end, limit=400)
        yield [(each.start, variable, *each.summary.figures.values()) for each in found]
        if not following:
            return
        start = periods.midnight(following, zone)
