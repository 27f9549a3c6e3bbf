"""Line charts as inline SVG, so that a report needs no script and prints as it looks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import cycle, groupby
from zoneinfo import ZoneInfo

from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

WIDTH, HEIGHT = 800, 290
LEFT, RIGHT, TOP, BOTTOM = 60, 758, 36, 264  # These are the edges of the plot.
COLOURS = ("#2563eb", "#d97706", "#059669", "#9333ea")
RED = "#dc2626"
GAP_SECONDS = 65 * 60  # A line is not drawn across a longer gap.
HOURS_PER_LABEL = (1, 3, 6, 12, 24, 48, 96, 168, 336, 720, 1440)
LINE = '<path d="{}" fill="none" stroke="{}" stroke-width="1.5" stroke-linejoin="round" stroke-linecap="round"/>'
Points = Sequence[tuple[float, float]]  # Each is a Unix time and a value.


class Frame:
    def __init__(self, start: datetime, end: datetime, values: Sequence[float]) -> None:
        self.start = start.timestamp()
        self.seconds = end.timestamp() - self.start
        low, high = min(values, default=0), max(values, default=1)
        rough = max(high - low, abs(high) / 100, 1e-6) / 6
        unit = 10 ** math.floor(math.log10(rough))
        self.step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        self.first, self.last = math.floor(low / self.step), math.floor(high / self.step) + 1

    def x(self, time: float) -> float:
        return round(LEFT + (time - self.start) / self.seconds * (RIGHT - LEFT), 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - (value / self.step - self.first) / (self.last - self.first) * (BOTTOM - TOP), 1)


def draw(
    lines: Mapping[str, Points],
    start: datetime,
    end: datetime,
    zone: ZoneInfo,
    unit: str,
    *,
    levels: Mapping[str, float] = {},
) -> SafeString:
    """`levels` are labelled limits."""
    frame = Frame(start, end, [*(value for points in lines.values() for _, value in points), *levels.values()])
    parts = [_text(LEFT - 8, 14, unit, "end"), *_axes(frame, start, end, zone)]
    label_y = 0.0
    for label, value in sorted(levels.items(), key=lambda level: -level[1]):
        label_y = max(frame.y(value) + 4, label_y + 11)  # It must not overlap the label above.
        parts += [_guide(f"M{LEFT} {frame.y(value)}H{RIGHT}", RED, "4 3"), _text(RIGHT + 4, label_y, label)]
    for index, ((name, points), colour) in enumerate(zip(lines.items(), cycle(COLOURS))):
        legend = f"M{LEFT + 150 * index} 10h18"
        parts += [format_html(LINE, legend + _path(frame, points), colour), _text(LEFT + 24 + 150 * index, 14, name)]
    svg = '<svg viewBox="0 0 {} {}" role="img" aria-label="{}" font-size="11" fill="currentColor">{}</svg>'
    return format_html(svg, WIDTH, HEIGHT, ", ".join(lines), mark_safe("".join(parts)))


def _axes(frame: Frame, start: datetime, end: datetime, zone: ZoneInfo) -> Iterator[str]:
    for count in range(frame.first, frame.last + 1):
        y = frame.y(count * frame.step)
        yield _guide(f"M{LEFT} {y}H{RIGHT}", "#8884")
        yield _text(LEFT - 8, y + 4, f"{count * frame.step:.6g}", "end")
    hours = next((hours for hours in HOURS_PER_LABEL if frame.seconds / 3600 / hours <= 9), HOURS_PER_LABEL[-1])
    label_time = start.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0)
    while label_time <= end:
        if label_time >= start:
            label = label_time.strftime("%H:%M" if label_time.hour else "%d.%m")
            yield _text(frame.x(label_time.timestamp()), BOTTOM + 20, label, "middle")
        label_time += timedelta(hours=hours)


def _path(frame: Frame, points: Points) -> str:
    """Draws the lowest and the highest point of each pixel column, so that no peak is lost."""
    steps = []
    previous = -math.inf
    for x, grouped in groupby(points, key=lambda point: round(frame.x(point[0]))):
        column = list(grouped)
        is_after_gap = column[0][0] - previous > max(GAP_SECONDS, frame.seconds / 100)
        extremes = sorted({pick(column, key=lambda point: point[1]) for pick in (min, max)})
        steps.append(f"{'M' if is_after_gap else 'L'}{x} {frame.y(extremes[0][1])}V{frame.y(extremes[-1][1])}")
        previous = column[-1][0]
    return "".join(steps)


def _guide(path: str, colour: str, dashes: str = "none") -> str:
    return format_html('<path d="{}" stroke="{}" stroke-dasharray="{}"/>', path, colour, dashes)


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return format_html('<text x="{}" y="{}" text-anchor="{}">{}</text>', x, y, anchor, text)
