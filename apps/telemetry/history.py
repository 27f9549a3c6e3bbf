"""Reads the past of a device or a site, clipped to the spans of time that the reader may see."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from apps.devices.models import Device, Placement, Site
from apps.telemetry import amounts, periods, shares, statistics, store, variable_reads, windows
from apps.telemetry.models import WINDOW_MODELS, Window
from apps.telemetry.periods import Period
from apps.telemetry.statistics import Summary

BEGINNING = datetime(2019, 1, 1, tzinfo=UTC)
END = datetime(2200, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Span:
    device_id: str
    zone: ZoneInfo
    start: datetime = BEGINNING
    end: datetime = END

    @property
    def stored(self) -> store.Span:
        return self.device_id, self.start, self.end


@dataclass
class PeriodSummary:
    """One variable over one period, as far as the spans cover it."""

    start: date
    start_time: datetime
    end_time: datetime
    finalized: bool
    revision: int
    summary: Summary


def of_device(device: Device, since: datetime | None) -> list[Span]:
    return [Span(device.pk, device.zone, since or BEGINNING)]


def of_placement(placement: Placement) -> Span:
    return Span(placement.device_id, placement.device.zone, placement.start_time, placement.end_time or END)


def of_site(site: Site) -> list[Span]:
    return [of_placement(placement) for placement in site.placements.select_related("device")]


def clip(spans: Sequence[Span], start: datetime | None, end: datetime | None) -> list[Span]:
    start = (start or BEGINNING).astimezone(UTC)
    end = (end or END).astimezone(UTC)
    clipped = (replace(span, start=max(span.start, start), end=min(span.end, end)) for span in spans)
    return [span for span in clipped if span.start < span.end]


def series(spans: Sequence[Span], variable: str, limit: int) -> list[tuple[datetime, float]]:
    points = [
        point
        for span in spans
        for point in variable_reads.series(span.device_id, variable, span.start, span.end, limit)
    ]
    return sorted(points)[:limit]


def periods_of(
    spans: Sequence[Span], length: str, variable: str, start: datetime | None, end: datetime | None, limit: int
) -> tuple[list[PeriodSummary], date | None]:
    """Return up to `limit` periods that start within a range, and the first day of the next one if there are more."""
    rows: list[tuple[Span, Window]] = []
    for span in spans:
        stored = WINDOW_MODELS[length].objects.filter(device=span.device_id, end_time__gt=span.start)
        stored = stored.filter(start_time__gte=start or BEGINNING, start_time__lt=min(span.end, end or END))
        rows += [(span, window) for window in stored.order_by("start")[: limit + 1]]
    starts = sorted({window.start for _, window in rows})
    following = starts[limit] if len(starts) > limit else None
    rows = [(span, window) for span, window in rows if not following or window.start < following]

    whole = [window for span, window in rows if span.start <= window.start_time and window.end_time <= span.end]
    found = list(windows.summaries(length, whole, variable))
    for span, window in rows:
        if span.start > window.start_time or window.end_time > span.end:
            covered = part(span, Period(length, window.start), variable)
            if variable in covered:
                found.append((window, covered[variable]))
    counted: dict[date, PeriodSummary] = {}
    for window, summary in sorted(found, key=lambda pair: (pair[0].start, pair[1].first_time)):
        if same := counted.get(window.start):  # The site had two devices then.
            same.summary = same.summary.followed_by(summary)
            same.finalized &= window.finalized
        else:
            facts = window.start, window.start_time, window.end_time, window.finalized, window.revision
            counted[window.start] = PeriodSummary(*facts, summary)
    return list(counted.values()), following


def part(span: Span, period: Period, variable: str | None = None) -> statistics.Statistics:
    """Summarise the part of a period that a span covers, for one variable or all."""
    bounds = {day: Period(periods.DAY, day).bounds(span.zone) for day in period.days}
    whole = [day for day, (start, end) in bounds.items() if span.start <= start and end <= span.end]
    contents = windows.day_contents([(span.device_id, day) for day in whole])
    days = []
    for day, (start, end) in bounds.items():
        if content := contents.get((span.device_id, day)):
            days.append(statistics.decode_only(content, variable) if variable else statistics.decode(content))
        elif day not in whole and (cut := clip([span], start, end)):
            days.append(_part_of_day(cut[0], statistics.inputs(variable) if variable else None))
    return statistics.roll_up(days)


def _part_of_day(span: Span, only: Collection[str] | None) -> statistics.Statistics:
    samples = store.by_stream([span.stored], only).values()
    day = statistics.summarise(((sample.time.timestamp(), sample.values) for sample in samples), span.end.timestamp())
    for amount in shares.AMOUNTS.keys() & (only or shares.AMOUNTS):
        statistics.set_share(day, amount, amounts.total_within(amount, span.stored))
    return day


def chart(
    spans: Sequence[Span], variable: str, start: datetime, end: datetime, points: int
) -> list[tuple[float, float]]:
    """Return at most so many (seconds since 1970, value) pairs. Each bucket keeps its extremes, so no peak is lost."""
    spans = clip(spans, start, end)
    buckets = points // 2
    origin = start.timestamp()
    width = (end.timestamp() - origin) / buckets
    if width >= timedelta(days=1).total_seconds():  # The days' windows already have their extremes.
        found, _ = periods_of(spans, periods.DAY, variable, None, None, 100_000)
        days = [day.summary for day in found if day.summary.count]
        candidates = [point for day in days for point in ((day.min_time, day.min), (day.max_time, day.max))]
    else:
        candidates = [
            point for span in spans for point in variable_reads.extremes(span.stored, variable, origin, width)
        ]
    grouped: dict[int, list[tuple[float, float]]] = {}
    for point in candidates:
        grouped.setdefault(min(int((point[0] - origin) / width), buckets - 1), []).append(point)
    return sorted({pick(group, key=lambda point: point[1]) for group in grouped.values() for pick in (min, max)})
