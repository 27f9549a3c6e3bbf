"""The tables of a printed statement, as text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from django.utils.translation import gettext as _

from apps.billing.statements import wording
from apps.billing.statements.content import PERCENT, Change, Content, Irrigation, Line, total_of
from apps.billing.statements.wording import number
from apps.core.envelope import printable


@dataclass
class Table:
    title: str
    headings: list[str]
    widths: list[int]  # in millimetres, 180 in all
    text_columns: int  # These come first, and the figures follow.
    groups: list[list[list[str]]] = field(default_factory=list)  # A rule is drawn under each group of rows.
    total: list[str] = field(default_factory=list)
    note: str = ""

    def add(self, *cells: str) -> None:
        self.groups.append([list(cells)])


def summary(content: Content) -> Table:
    """An account has its debts and credits side by side, as in a ledger, so that no sign needs explaining."""
    money = wording.currency(content)
    used = _("Energy in this period") if content.kind == "energy" else _("Water in this period")
    corrected = _("Corrections of earlier days")
    if content.opening_balance is None or content.closing_balance is None:
        table = Table("", [_("Summary"), _("Amount ({})").format(money)], [140, 40], 1)
        table.add(used, number(content.charged))
        if content.corrections:
            table.add(corrected, number(content.corrected))
        table.total = [_("Total"), number(content.total)]
        return table

    table = Table("", [_("Summary"), _("Debt ({})").format(money), _("Credit ({})").format(money)], [110, 35, 35], 1)
    opening = _("Balance from statement {}").format(content.follows) if content.follows else _("Opening balance")
    table.add(opening, *_debt_and_credit(content.opening_balance))
    table.add(used, *_debt_and_credit(-content.charged))
    if content.corrections:
        table.add(corrected, *_debt_and_credit(-content.corrected))
    if content.payments:
        table.add(_("Payments and adjustments"), *_debt_and_credit(content.paid))
    closing = _("Closing balance: nothing to pay")
    if content.closing_balance:
        closing = _("Closing balance: to pay") if content.closing_balance < 0 else _("Closing balance: in your favour")
    table.total = [closing, *_debt_and_credit(content.closing_balance)]
    return table


def _debt_and_credit(amount: Decimal) -> tuple[str, str]:
    return ("", number(amount)) if amount > 0 else (number(-amount), "")


def details(content: Content) -> Iterator[Table]:
    money = _("Amount ({})").format(wording.currency(content))
    if content.prices:
        yield _prices(content, money)
    if content.payments:
        yield _payments(content, money)
    if content.corrections:
        table = _changes(_("Corrections of earlier days"), content.corrections)
        table.note = _("Readings came late, a price or an assignment was corrected, or no statement had these days.")
        yield table
    if content.revisions:
        table = _changes(_("Changed since the earlier statements"), content.revisions)
        table.note = _("The irrigations below already have the new figures.")
        yield table
    yield _energy(content, money) if content.kind == "energy" else _water(content, money)


def _prices(content: Content, money: str) -> Table:
    headings = [_("Price"), _("Dates"), _("Quantity"), _("Unit price"), money]
    table = Table(_("Prices"), headings, [56, 42, 28, 29, 25], 2)
    for line in content.prices:
        price = f"{number(line.price)} {wording.currency(content)}/{wording.unit(line.unit)}"
        if line.unit == PERCENT:
            price = _("{percent} per cent").format(percent=number(line.price))
        name = " · ".join(filter(None, [line.name, wording.band(line)]))
        dates = wording.days(line.valid_from, line.valid_until)
        table.add(name, dates, wording.quantity(line), price, number(line.amount))
    if any(line.is_estimated for line in content.prices):
        table.note = wording.estimates_note()
    if content.rounding:
        table.add(_("Rounding difference"), "", "", "", number(content.rounding))
    table.total = [_("Total"), "", "", "", number(content.charged)]
    return table


def _payments(content: Content, money: str) -> Table:
    headings = [_("Date"), _("No."), _("Kind"), _("Note"), money]
    table = Table(_("Payments and adjustments"), headings, [22, 14, 42, 77, 25], 4)
    for line in content.payments:
        table.add(wording.day(line.date), str(line.id), wording.payment(line), line.note, number(line.amount))
    table.total = [_("Total"), "", "", "", number(content.paid)]
    return table


def _changes(title: str, changes: Sequence[Change]) -> Table:
    headings = [_("Date"), _("Site"), _("Old hours"), _("New hours"), _("Old amount"), _("New amount"), _("Difference")]
    table = Table(title, headings, [24, 52, 18, 18, 23, 23, 22], 2)
    for each in changes:
        figures = each.old_hours, each.hours, each.old_amount, each.amount, each.difference
        table.add(wording.days(each.start, each.end), each.site, *map(number, figures))
    table.total = [_("Total"), "", "", "", "", "", number(total_of(each.difference for each in changes))]
    return table


def _water(content: Content, money: str) -> Table:
    """Each irrigation has a row, and under it one for each of its prices."""
    where = _("Site and field") if content.kind == "account" else _("Member and field")
    headings = [_("Time"), where, _("Hours"), "m³", "kWh", money]
    table = Table(_("Irrigations"), headings, [42, 60, 15, 20, 20, 23], 2)
    for each in content.irrigations:
        lines = [[_when(line, each), _calculation(line, content)] for line in each.lines]
        table.groups.append([_irrigation(each, content), *lines])
    return _with_total(table, content)


def _when(line: Line, irrigation: Irrigation) -> str:
    """Leave out what the irrigation's own row says."""
    if len(irrigation.lines) == 1:
        return ""
    times = wording.times(line.start, line.end)
    return times if irrigation.start.date() == irrigation.end.date() else f"{wording.day(line.start)} {times}"


def _calculation(line: Line, content: Content) -> str:
    if reason := wording.why_unpriced(line):
        return _("{reason}: not charged yet").format(reason=reason)
    price = f"{wording.quantity(line)} \N{MULTIPLICATION SIGN} {number(line.price)}"
    text = f"{price} = {number(line.amount)} {wording.currency(content)}"
    return f"{printable(line.band, 40)}: {text}" if line.band else text


def _energy(content: Content, money: str) -> Table:
    headings = [_("Time"), _("Field"), _("Hours"), "m³", "kWh", money]
    table = Table(_("Irrigations"), headings, [58, 44, 15, 20, 20, 23], 2)
    for each in content.irrigations:
        table.add(*_irrigation(each, content))
    if content.other_energy:
        table.add(_("Other energy, and rounding"), "", "", "", "", number(content.other_energy))
    return _with_total(table, content)


def _irrigation(each: Irrigation, content: Content) -> list[str]:
    when = f"{wording.day(each.start)} {each.start:%H:%M}–{each.end:%H:%M}"
    if each.end.date() != each.start.date():
        start, end = (f"{wording.day(time)} {time:%H:%M}".replace(" ", "\xa0") for time in (each.start, each.end))
        when = f"{start}\xa0– {end}"
    is_unpriced = bool(each.lines) and all(line.quantity is None for line in each.lines)
    return [
        when,
        wording.place(each, content),
        number(each.hours, is_estimated=each.hours_estimated),
        number(each.m3, is_estimated=each.m3_estimated),
        number(each.kwh, is_estimated=each.kwh_estimated),
        number(None if is_unpriced else each.amount),
    ]


def _with_total(table: Table, content: Content) -> Table:
    table.note = _("Hours are decimal: 1.50 is an hour and a half.")
    if not content.irrigations:
        table.note = _("There was no irrigation in this period.")
    elif any(each.hours_estimated or each.m3_estimated or each.kwh_estimated for each in content.irrigations):
        table.note += f" {wording.estimates_note()}"
    table.total = [
        _("Total"),
        "",
        number(content.hours, is_estimated=any(each.hours_estimated for each in content.irrigations)),
        number(content.m3, is_estimated=any(each.m3_estimated for each in content.irrigations)),
        number(content.kwh, is_estimated=any(each.kwh_estimated for each in content.irrigations)),
        number(content.charged),
    ]
    return table
