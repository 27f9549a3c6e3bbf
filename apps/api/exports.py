"""Streams CSV a page at a time. Between pages an export holds no slot and no connection, however slow its reader."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from django.http import StreamingHttpResponse

from apps.api import heavy_reads
from apps.spreadsheets import sheets
from apps.telemetry import history, periods

PAGE = 5000
WINDOWS_PER_PAGE = 400

Pages = Iterator[Sequence[Sequence[object]]]
GetSpans = Callable[[], list[history.Span]]  # called for each page, so that an export ends with its reader's rights


def stream(name: str, header: Sequence[str], pages: Pages, *, locale: str, user_id: int) -> StreamingHttpResponse:
    chunks = _write_chunks(header, pages, locale, user_id)
    disposition = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingHttpResponse(chunks, content_type="text/csv; charset=utf-8", headers=disposition)


def _write_chunks(header: Sequence[str], pages: Pages, locale: str, user_id: int) -> Iterator[bytes]:
    if locale == "tr":
        yield codecs.BOM_UTF8  # Excel needs it to read UTF-8
    yield sheets.write_csv([header], language=locale)
    while True:
        with heavy_reads.slot(user_id, is_streaming=True):
            rows = next(pages, None)
            if rows is None:
                return
            chunk = sheets.write_csv(rows, language=locale)
        yield chunk


def series(get_spans: GetSpans, variable: str, start: datetime | None, end: datetime | None, zone: ZoneInfo) -> Pages:
    sent_at_start = 0  # several values can share a time, and a page can end among them
    while points := history.series(history.clip(get_spans(), start, end), variable, sent_at_start + PAGE):
        if len(points) <= sent_at_start:
            return
        yield [(time.astimezone(zone), variable, value) for time, value in points[sent_at_start:]]
        start = points[-1][0]
        sent_at_start = sum(time == start for time, _ in points)


def windows(
    get_spans: GetSpans, length: str, variable: str, start: datetime | None, end: datetime | None, zone: ZoneInfo
) -> Pages:
    while True:
        found, next_day = history.periods_of(get_spans(), length, variable, start, end, WINDOWS_PER_PAGE)
        yield [(window.start, variable, *window.summary.figures.values()) for window in found]
        if not next_day:
            return
        start = periods.midnight(next_day, zone)
