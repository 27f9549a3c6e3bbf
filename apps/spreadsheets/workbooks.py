"""Writes a workbook for people to read: several sheets, each with headings that stay in view."""

import io
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal

from apps.spreadsheets.sheets import xlsx_cell

# A spreadsheet shows these in its reader's own language. 14 and 22 are its built-in short date, and date with time.
NUMBER, DATE, DATE_AND_TIME = "#,##0.00", 14, 22
NARROWEST, WIDEST = 12, 50  # in characters


def write(sheets: Mapping[str, Sequence[Sequence[object]]]) -> bytes:
    """Each sheet's first row has its headings."""
    import openpyxl  # It is slow to load, and rarely needed.
    from openpyxl.styles.numbers import BUILTIN_FORMATS

    book = openpyxl.Workbook(write_only=True)
    bold = openpyxl.styles.Font(bold=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for number, column in enumerate(zip(*rows, strict=True), 1):
            width = max(NARROWEST, *(len(str(value)) for value in column))
            sheet.column_dimensions[openpyxl.utils.get_column_letter(number)].width = min(width, WIDEST) + 2
        for number, row in enumerate(rows):
            cells = [xlsx_cell(sheet, value) for value in row]
            for cell, value in zip(cells, row, strict=True):
                if number == 0:
                    cell.font = bold
                elif isinstance(value, Decimal):
                    cell.number_format = NUMBER if value == round(value, 2) else f"{NUMBER}##"
                elif isinstance(value, date):
                    cell.number_format = BUILTIN_FORMATS[DATE_AND_TIME if isinstance(value, datetime) else DATE]
            sheet.append(cells)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()
