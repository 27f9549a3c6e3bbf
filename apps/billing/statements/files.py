"""Statements as a file to download."""

from collections.abc import Iterable

import msgspec
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.translation import gettext as _

from apps.billing.models import Statement
from apps.billing.statements import xlsx
from apps.billing.statements.content import Content
from apps.billing.statements.issuing import MAX_STATEMENTS
from apps.core.envelope import Conflict, Fault
from apps.spreadsheets.sheets import XLSX_TYPE

PDF = "application/pdf"
MAX_ROWS = 20_000  # irrigations, their lines, corrections and payments in one file


def download(rows: Iterable[Statement], extension: str, language: str | None = None) -> HttpResponse:
    """Without a language, each statement of a PDF has its own, and a workbook has the first one's."""
    statements = _read(rows)
    if extension == "pdf":
        from apps.billing.statements import pdf  # It loads its fonts, which few processes need.

        response = HttpResponse(pdf.write(statements, language), PDF)
    else:
        response = HttpResponse(xlsx.write(statements, language), XLSX_TYPE)
    first = statements[0][0]
    name = f"statement-{first.number or 'draft'}" if len(statements) == 1 else f"statements-{first.start}"
    response["Content-Disposition"] = f'attachment; filename="{name}.{extension}"'
    return response


def _read(rows: Iterable[Statement]) -> list[tuple[Statement, Content]]:
    statements, count = [], 0
    for row in rows.iterator(100) if isinstance(rows, QuerySet) else rows:  # Too many are refused before all are read.
        content = msgspec.convert(row.content, Content)
        statements.append((row, content))
        count += sum(1 + len(each.lines) for each in content.irrigations)
        count += len(content.corrections) + len(content.revisions) + len(content.payments)
        if len(statements) > MAX_STATEMENTS or count > MAX_ROWS:
            message = _("A file holds up to {statements} statements and {rows} rows. Ask for fewer at a time.")
            raise Fault("TOO_MANY", message.format(statements=MAX_STATEMENTS, rows=MAX_ROWS))
    if not statements:
        raise Conflict("NO_STATEMENTS", _("There is no statement for this period."))
    return statements
