"""A statement's numbers, dates and sentences in the active language, for both of its kinds of file."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal

from django.utils import formats, translation
from django.utils.translation import gettext as _

from apps.billing.models import Payment, Statement, Unit
from apps.billing.statements.content import PERCENT, Content, Irrigation, Line, PaymentLine, PriceLine

ESTIMATE = "*"
UNKNOWN = "–"


def number(value: Decimal | None, *, is_estimated: bool = False) -> str:
    """Write every digit that counts, and at least two decimals, so that a line can be checked as it is printed."""
    if value is None:
        return UNKNOWN
    places = max(2, len(f"{value:f}".partition(".")[2].rstrip("0")))
    text = formats.number_format(value or Decimal(0), places, force_grouping=True)  # Zero has no sign.
    return f"{ESTIMATE}{text}" if is_estimated else text


def day(value: date) -> str:
    return formats.date_format(value, "d.m.Y" if translation.get_language() == "tr" else "j M Y")


def days(start: date, end: date | None) -> str:
    """People read the last day as included."""
    if not end:
        return _("from {date}").format(date=day(start))
    last = end - timedelta(1)
    return day(start) if last == start else f"{day(start)} – {day(last)}"


def times(start: datetime, end: datetime) -> str:
    """A line never runs past midnight."""
    return f"{start:%H:%M}–{end:%H:%M}" if end.date() == start.date() else f"{start:%H:%M}–24:00"


def currency(content: Content) -> str:
    return "TL" if content.currency == "TRY" and translation.get_language() == "tr" else content.currency


def unit(name: str | None) -> str:
    if name == PERCENT:
        return "%"
    return str(Unit(name).label) if name else ""


def quantity(line: Line | PriceLine) -> str:
    symbol = {Unit.HOUR.value: _("h"), PERCENT: ""}.get(line.unit or "", unit(line.unit))
    return f"{number(line.quantity, is_estimated=line.is_estimated)} {symbol}".strip()


def title(statement: Statement) -> str:
    return str(statement) if statement.number else _("Draft statement")


def subtitle(content: Content) -> str:
    kinds = {
        "account": _("Member's account"),
        "site": _("Water charged at a site"),
        "energy": _("Energy cost of a site"),
    }
    return kinds[content.kind]


def place(irrigation: Irrigation, content: Content) -> str:
    """Where, or on a site's statement for whom, a pump ran."""
    first = {"account": irrigation.site, "site": irrigation.user_name or _("Unassigned"), "energy": ""}[content.kind]
    return " · ".join(filter(None, [first, irrigation.field]))


def why_unpriced(line: Line) -> str:
    if line.quantity is not None:
        return ""
    return _("{unit} not measured").format(unit=unit(line.unit)) if line.unit else _("No price")


def band(line: PriceLine) -> str:
    hours = f"{line.band_start:%H:%M}–{line.band_end:%H:%M}" if line.band_start != line.band_end else ""
    return " ".join(filter(None, [line.band, hours])) or _("All day")


def payment(line: PaymentLine) -> str:
    if line.reverses:
        return _("Reversal of no. {}").format(line.reverses)
    return str(Payment.Kind(line.kind).label)


def notes(statement: Statement, content: Content) -> Iterator[str]:
    """What a reader must know before they trust the total."""
    if not statement.number:
        yield _("This is a draft. Its figures can still change.")
    if content.repeats:
        text = _("Some of these days were on earlier statements (no. {numbers}). Nothing is charged twice.")
        yield text.format(numbers=", ".join(map(str, content.repeats)))
    if content.unpriced_hours:
        text = _(
            "Up to the end of this period, {hours} hours of irrigation had no price or no measurement, and have not "
            "been charged. They will be on a later statement once that is put right."
        )
        yield text.format(hours=number(content.unpriced_hours))
    if content.unpriced_kwh:
        yield _("{kwh} kWh had no tariff, and are not in the total.").format(kwh=number(content.unpriced_kwh))


def estimates_note() -> str:
    text = _("Wholly or partly an estimate: readings were missing, or the water comes from the pump's rated flow.")
    return f"{ESTIMATE} {text}"
