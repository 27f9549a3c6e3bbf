"""Writes statements as a workbook with a sheet for each kind of line, so that it can be sorted and summed."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta

from django.utils import translation
from django.utils.translation import gettext as _

from apps.billing.models import Statement
from apps.billing.statements import wording
from apps.billing.statements.content import Change, Content
from apps.spreadsheets import workbooks

Rows = Iterator[Sequence[object]]  # The first has the headings.


def write(statements: Sequence[tuple[Statement, Content]], language: str | None) -> bytes:
    """Every row begins with its statement's number and name."""
    sheets: dict[str, list[Sequence[object]]] = {}
    with translation.override(language or statements[0][0].language):
        for statement, content in statements:
            for title, (headings, *rows) in _sheets(statement, content):
                if rows:
                    sheet = sheets.setdefault(title, [[_("Statement"), _("Name"), *headings]])
                    sheet += [[statement.number or _("Draft"), content.name, *row] for row in rows]
    return workbooks.write(sheets)


def _sheets(statement: Statement, content: Content) -> Iterator[tuple[str, Rows]]:
    yield _("Summary"), _summary(statement, content)
    yield _("Irrigations"), _irrigations(content)
    yield _("Lines"), _lines(content)
    yield _("Prices"), _prices(content)
    yield _("Corrections"), _changes(content.corrections)
    yield _("Changed within the period"), _changes(content.revisions)
    yield _("Payments"), _payments(content)


def _last_day(end: date | None) -> date | None:
    return end - timedelta(1) if end else None


def _local(time: datetime) -> datetime:
    return time.replace(tzinfo=None)


def _mark(is_estimated: bool) -> str | None:
    return _("Yes") if is_estimated else None


def _summary(statement: Statement, content: Content) -> Rows:
    columns: dict[str, object] = {
        _("Project"): content.project_name,
        _("First day"): statement.start,
        _("Last day"): _last_day(statement.end),
        _("Hours"): content.hours,
        "m³": content.m3,
        "kWh": content.kwh,
        _("Currency"): content.currency,
        _("Charged"): content.charged,
        _("Corrections"): content.corrected,
        _("Total"): content.total,
        _("Payments"): content.paid if content.kind == "account" else None,
        _("Opening balance (debt below zero)"): content.opening_balance,
        _("Closing balance (debt below zero)"): content.closing_balance,
        _("Note"): " ".join(wording.notes(statement, content)),
    }
    yield list(columns)
    yield list(columns.values())


def _irrigations(content: Content) -> Rows:
    headings = _("Hours"), "m³", "kWh", _("Estimated"), _("Amount")
    yield _("Start time"), _("End time"), _("Site"), _("Member"), _("Field"), *headings
    for each in content.irrigations:
        marks = {_("Hours"): each.hours_estimated, "m³": each.m3_estimated, "kWh": each.kwh_estimated}
        estimated = ", ".join(name for name, is_estimated in marks.items() if is_estimated)
        figures = each.hours, each.m3, each.kwh, estimated, each.amount
        yield _local(each.start), _local(each.end), each.site, each.user_name, each.field, *figures
    if content.other_energy:
        yield None, None, _("Other energy, and rounding"), *[None] * 6, content.other_energy


def _priced_headings() -> Sequence[str]:
    return _("Quantity"), _("Unit"), _("Unit price"), _("Estimated"), _("Amount")


def _lines(content: Content) -> Rows:
    yield _("Start time"), _("End time"), _("Site"), _("Field"), _("Time band"), *_priced_headings(), _("Note")
    for each in content.irrigations:
        for line in each.lines:
            priced = line.quantity, wording.unit(line.unit), line.price, _mark(line.is_estimated), line.amount
            where = each.site, each.field, line.band
            yield _local(line.start), _local(line.end), *where, *priced, wording.why_unpriced(line)


def _prices(content: Content) -> Rows:
    yield _("Site or tariff"), _("Time band"), _("First day"), _("Last day"), *_priced_headings()
    for line in content.prices:
        priced = line.quantity, wording.unit(line.unit), line.price, _mark(line.is_estimated), line.amount
        yield line.name, wording.band(line), line.valid_from, _last_day(line.valid_until), *priced
    if content.rounding:
        yield _("Rounding difference"), *[None] * 7, content.rounding


def _changes(changes: Sequence[Change]) -> Rows:
    headings = _("Old hours"), _("New hours"), _("Old amount"), _("New amount"), _("Difference")
    yield _("First day"), _("Last day"), _("Site"), *headings
    for each in changes:
        figures = each.old_hours, each.hours, each.old_amount, each.amount, each.difference
        yield each.start, _last_day(each.end), each.site, *figures


def _payments(content: Content) -> Rows:
    yield _("Date"), _("No."), _("Kind"), _("Note"), _("Amount")
    for line in content.payments:
        yield line.date, line.id, wording.payment(line), line.note, line.amount
