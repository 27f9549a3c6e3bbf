"""The lines, bands and alarms that history.js draws, and the same values as a file. Its times are in milliseconds."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db.models import Min
from django.utils.formats import date_format
from django.utils.translation import get_language
from django.utils.translation import gettext as _

from apps.accounts import staff
from apps.accounts.models import User
from apps.actions.models import Alarm
from apps.console.chart_query import Choice, Subject
from apps.console.variables import Described
from apps.core import sql
from apps.irrigation import listing
from apps.irrigation.models import Irrigation, Outage
from apps.spreadsheets import sheets
from apps.telemetry import day_rows, history
from apps.telemetry.history import Span
from apps.telemetry.shares import LONGEST_GAP

MAX_POINTS = 1500  # A line with more values shows the lowest and highest of each of its buckets.
BUCKETS = 600
MAX_DAYS_OF_READINGS = 92  # A longer range is drawn from the days' windows, which is far less to read.
MAX_MARKS = 2000
MAX_DOWNLOADED = 500_000
PLACES = 6
Point = tuple[int, float | None]  # None breaks the line.
Mark = dict[str, object]


def describe(subject: Subject, choice: Choice, user: User) -> dict[str, object]:
    lines = [_line(subject, choice, variable) for variable in choice.variables]
    marks = _marks(subject.spans, choice, user)
    notices = []
    if any(line["is_thinned"] for line in lines):
        notices.append(_("This shows the lowest and highest values of each stretch. Zoom in to see every one."))
    if len(marks) >= MAX_MARKS:
        notices.append(_("There are too many irrigations, outages and alarms to show them all. Zoom in."))
    if (horizon := day_rows.horizon()) and choice.start < horizon:
        message = _("Values from before {} were archived. The operator can restore them, under Archives.")
        notices.append(message.format(date_format(horizon.astimezone(subject.zone))))
    newest = None
    if not lines:
        notices.append(_("Choose a variable."))
    elif not any(line["points"] for line in lines):
        notices.append(_("There are no values in this range."))
        newest = _newest_time(subject, choice)
    return {
        "start": _milliseconds(choice.start),
        "end": _milliseconds(choice.end),
        "start_text": _as_typed(choice.start, subject),
        "end_text": _as_typed(choice.end, subject),
        "lines": lines,
        "marks": marks,
        "notices": notices,
        "newest": newest,
    }


def _milliseconds(time: datetime) -> int:
    return round(time.timestamp() * 1000)


def _as_typed(time: datetime, subject: Subject) -> str:
    local = time.astimezone(subject.zone)
    return f"{date_format(local)} {local:%H:%M}"


def _newest_time(subject: Subject, choice: Choice) -> int:
    """A device may have gone on reporting after it left the site."""
    newest = max(subject.newest_times[variable.code] for variable in choice.variables)
    return round(1000 * min(newest, max(span.end for span in subject.spans).timestamp()))


def _line(subject: Subject, choice: Choice, variable: Described) -> dict[str, object]:
    length = choice.end - choice.start
    buckets = min(BUCKETS, length.days)
    if length.days <= MAX_DAYS_OF_READINGS:
        buckets = BUCKETS
        readings = history.series(history.clip(subject.spans, choice.start, choice.end), variable.code, MAX_POINTS + 1)
        if len(readings) <= MAX_POINTS:
            points = [(time.timestamp(), value) for time, value in readings]
            return variable._asdict() | {"points": list(with_gaps(points, LONGEST_GAP)), "is_thinned": False}
    points = history.chart(subject.spans, variable.code, choice.start, choice.end, 2 * buckets)
    longest_gap = LONGEST_GAP + 2 * length / buckets  # The extremes of neighbouring buckets can be two widths apart.
    return variable._asdict() | {"points": list(with_gaps(points, longest_gap)), "is_thinned": True}


def with_gaps(points: Sequence[tuple[float, float]], longest_gap: timedelta) -> Iterator[Point]:
    for index, (time, value) in enumerate(points):
        if index and time - points[index - 1][0] > longest_gap.total_seconds():
            yield round(500 * (time + points[index - 1][0])), None
        yield round(1000 * time), round(value, PLACES)


def _marks(spans: Sequence[Span], choice: Choice, user: User) -> list[Mark]:
    marks: list[Mark] = []
    for model, find in ((Irrigation, _irrigations), (Outage, _outages), (Alarm, _alarms)):
        if staff.has_view_permission(user, model):
            marks += find(spans, choice)
    return marks


def _mark(kind: str, start: datetime, end: datetime, text: str) -> Mark:
    return {"kind": kind, "start": _milliseconds(start), "end": _milliseconds(end), "text": text}


def _irrigations(spans: Sequence[Span], choice: Choice) -> list[Mark]:
    near = history.clip(spans, choice.start - timedelta(days=2), choice.end)  # A spell lasts at most a local day.
    with sql.snapshot():  # The tick replaces spells.
        found = listing.Viewer(near, near).irrigations(None, choice.end, MAX_MARKS)
    return [_mark("irrigation", each.start, each.end, _("Irrigation")) for each in found if each.end > choice.start]


def _outages(spans: Sequence[Span], choice: Choice) -> list[Mark]:
    reaching = Outage.objects.filter(listing.starting_in(spans), end_time__gte=choice.start)
    first_start = reaching.aggregate(time=Min("start_time", default=choice.start))["time"]
    found = listing.outages(spans, first_start, choice.end, MAX_MARKS)
    return [_mark("outage", each.start_time, each.end_time, each.get_kind_display()) for each in found]


def _alarms(spans: Sequence[Span], choice: Choice) -> Iterator[Mark]:
    for span in history.clip(spans, choice.start, choice.end):
        alarms = Alarm.objects.filter(device=span.device_id, time__gte=span.start, time__lt=span.end)
        for time, name in alarms.order_by("time").values_list("time", "name")[:MAX_MARKS]:
            yield _mark("alarm", time, time, name)


def as_csv(subject: Subject, choice: Choice) -> bytes:
    """Returns every stored value of the range, however the chart has thinned them, with a row for each time."""
    spans = history.clip(subject.spans, choice.start, choice.end)
    rows: dict[tuple[datetime, int], dict[str, float]] = defaultdict(dict)
    room = MAX_DOWNLOADED
    for variable in choice.variables:
        readings = history.series(spans, variable.code, room + 1)
        room -= len(readings)
        if room < 0:
            message = _("A download holds at most {} values. Choose a shorter range, or fewer variables.")
            raise ValidationError(message.format(MAX_DOWNLOADED))
        seen: Counter[datetime] = Counter()  # Two packets can have the same time.
        for time, value in readings:
            seen[time] += 1
            rows[time, seen[time]][variable.code] = round(value, PLACES)
    table: list[list[object]] = [[f"{_('Time')} ({subject.zone})", *(each.heading for each in choice.variables)]]
    for key in sorted(rows):
        table.append([key[0].astimezone(subject.zone), *(rows[key].get(each.code) for each in choice.variables)])
    # Without the mark, Excel does not read the headings as UTF-8.
    return "\N{BYTE ORDER MARK}".encode() + sheets.write_csv(table, language=get_language() or "en")
