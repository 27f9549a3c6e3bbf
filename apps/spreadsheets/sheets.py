"""Reads and writes CSV, with any usual separator and encoding, and xlsx."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from itertools import islice, zip_longest
from typing import Any, NoReturn

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from apps.core.envelope import printable
from apps.core.search import fold

ENCODINGS = ["utf-8", "cp1254"]  # The second is Turkish Windows. UTF-16 is known by its byte order mark.
SEPARATORS = ";,\t|"
XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
ZIP_SIGNATURE = b"PK\3\4"
TITLE_ROWS = 30
MAX_UNPACKED_BYTES = 300 * 1024 * 1024
ERROR = re.compile(r"#(N/A|YOK|[A-ZÇĞİÖŞÜ/0]{2,8}[!?])")
UNCOMPUTED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*</f>(<v ?/>|<v></v>)?</c>')
ROW_NUMBERS = ("sira", "sirano", "siranumarasi", "sno", "no", "nr", "row", "rowno", "rownumber", "record", "satir")
REMARKS = ("note", "notes", "remark", "remarks", "comment", "comments", "not", "notlar", "aciklama", "yorum")
MISSING = (
    *("nan", "na", "n/a", "#n/a", "#yok", "null", "none", "?"),
    *("unavailable", "unknown", "missing", "no data", "bilinmiyor", "veri yok"),
)
DASHES = "-\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}"
RowSource = Callable[[], Iterable[Sequence[object]]]


class Text(str):
    """A cell that was marked as text, so no spreadsheet has rounded it."""


def simplify(name: object) -> str:
    """Strips a heading of its case, accents, spacing, punctuation and anything in brackets, such as a unit."""
    without_brackets = re.sub(r"\(.*\)|\[.*\]", "", str(name or ""))
    return re.sub("[^a-z0-9]", "", fold(without_brackets))


def text_in_brackets(heading: str) -> str:
    found = re.search(r"[(\[](.*)[)\]]", heading)
    return found[1].strip() if found else ""


def is_error(cell: object) -> bool:
    """Whether a cell holds a formula's error, such as #N/A."""
    return bool(ERROR.fullmatch(str(cell)))


def is_dash(cell: object) -> bool:
    return isinstance(cell, str) and cell != "" and not cell.strip(DASHES)


def is_missing(cell: object) -> bool:
    """Whether a cell says that it has no value."""
    return is_dash(cell) or (isinstance(cell, str) and cell.replace("İ", "i").lower() in MISSING)


def why_ignored(heading: str) -> str | None:
    """Returns a note for a column that is only for people. Other unknown columns are refused, as possible typos."""
    if heading == "#" or simplify(heading) in ROW_NUMBERS:
        return _("The column {} numbers the rows, and is ignored.").format(heading)
    if simplify(heading) in REMARKS:
        return _("The column {} holds remarks, and is ignored.").format(heading)
    return None


class ColumnMap:
    """What the user says that columns are, each as `HEADING=MEANING`. An empty meaning leaves a column out."""

    def __init__(self, options: Iterable[str] = ()) -> None:
        self.meanings: dict[str, str] = {}
        for option in options:
            heading, _equals, meaning = option.rpartition("=")
            if not heading.strip():
                raise ValidationError(f'--column takes HEADING=MEANING, and "{option}" names no heading.')
            self.meanings[heading.strip()] = meaning.strip()

    def headings(self) -> set[str]:
        return set(map(simplify, self.meanings)) - {""}

    def get(self, heading: str, header: Collection[str]) -> str | None:
        """`Energy` matches `Energy (Wh)` too, but `Energy (T1)` does not match `Energy (T2)`."""
        if heading in self.meanings:
            return self.meanings[heading]
        alike = [text for text in self.meanings if text not in header and simplify(text) == simplify(heading) != ""]
        unit = simplify(text_in_brackets(heading))
        alike.sort(key=lambda text: simplify(text_in_brackets(text)) != unit)
        return self.meanings[alike[0]] if alike else None


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    header_line: int
    separator: str | None  # A workbook has none.
    all_rows: RowSource

    def rows(self) -> Iterator[tuple[int, list[object]]]:
        """Yields each row below the header that is not empty, with its line number."""
        for line, row in islice(enumerate(self.all_rows(), start=1), self.header_line, None):
            cells = [_read_cell(cell) for cell in row]
            if all(cell == "" or is_dash(cell) for cell in cells) or self._repeats_header(cells):
                continue
            if any(cell != "" and not heading for cell, heading in zip_longest(cells, self.header, fillvalue="")):
                raise ValidationError(_("Line {} has a value in a column without a heading.").format(line))
            if any(map(self._has_unclosed_quote, cells)):
                raise ValidationError(_("Line {} has a quotation mark that is not closed.").format(line))
            yield line, (cells + [""] * len(self.header))[: len(self.header)]

    def titles(self) -> str:
        """Returns the text above the header."""
        return " ".join(str(cell) for row in islice(self.all_rows(), self.header_line - 1) for cell in row if cell)

    def _repeats_header(self, cells: list[object]) -> bool:
        pairs = zip_longest(cells, self.header, fillvalue="")
        return all(str(cell).casefold() == heading.casefold() for cell, heading in pairs)

    def _has_unclosed_quote(self, cell: object) -> bool:
        """An unclosed quotation mark makes the rows below it part of its cell."""
        if not self.separator or "\n" not in str(cell):
            return False
        below = str(cell).partition("\n")[2]
        return below.count(self.separator) >= len(self.header) - 1


def _read_cell(cell: object) -> object:
    if not isinstance(cell, str):
        return "" if cell is None else cell
    text = cell.replace("\N{NO-BREAK SPACE}", " ").strip()
    marked = re.fullmatch(r"""'(.*)|="(.*)\"""", text, re.DOTALL)
    return Text(marked[1] or marked[2] or "") if marked else text


@contextmanager
def _refuse_damaged_file() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError, OSError, ValueError) as error:
        raise ValidationError(_("This file cannot be read as CSV or xlsx: {}").format(error)) from None


def read(
    content: bytes, headings: Collection[str], advice: Callable[[str], str], key: Callable[[object], str] = simplify
) -> Sheet:
    """The header is the row, near the top, with the most cells whose `key` is among `headings`."""
    with _refuse_damaged_file():
        sources = _open_workbook(content) if content.startswith(ZIP_SIGNATURE) else _open_csv(content)
        candidates = [
            Sheet([str(_read_cell(cell)) for cell in row], line, separator, rows)
            for separator, rows in sources.items()
            for line, row in enumerate(islice(rows(), TITLE_ROWS), start=1)
        ]

    def count_known(sheet: Sheet) -> int:
        return len(set(map(key, sheet.header)).intersection(headings))

    sheet = max(candidates, key=lambda each: (count_known(each), -each.header_line), default=None)
    if not sheet or not count_known(sheet):
        _refuse_unknown([[heading for heading in each.header if heading] for each in candidates], advice)
    return replace(sheet, header=["#", *sheet.header[1:]]) if _has_index_column(sheet) else sheet


def _refuse_unknown(rows: list[list[str]], advice: Callable[[str], str]) -> NoReturn:
    """The row with the most cells that begin with a letter is likely to be the header. `advice` says how to rename."""
    found = max(rows, key=lambda row: sum(cell[:1].isalpha() for cell in row), default=[])
    if not found:
        raise ValidationError(_("The file is empty."))
    if any("\0" in cell for row in rows for cell in row):
        raise _not_text()
    shown = ", ".join(printable(heading, 60) for heading in found[:30])
    problem = _("No heading is known. The headings found are: {}.").format(shown)
    raise ValidationError(f"{problem} {advice(found[0])}")


def _not_text() -> ValidationError:
    return ValidationError(_("This file is not UTF-8, UTF-16 or Turkish Windows text. Save it as CSV or xlsx."))


def _has_index_column(sheet: Sheet) -> bool:
    """Whether the first column has no heading and numbers the rows, as pandas and R write it."""
    if sheet.header[0]:
        return False
    cells = [str(row[0]) for row in islice(sheet.all_rows(), sheet.header_line, None) if any(row)]
    return any(cells == [str(number) for number in range(first, first + len(cells))] for first in (0, 1))


def _open_csv(content: bytes) -> dict[str | None, RowSource]:
    from bs4 import UnicodeDammit  # Servers rarely need it, so they do not load it at their start.

    decoded = UnicodeDammit(content, user_encodings=ENCODINGS)
    if not str(decoded.original_encoding).startswith(("utf", *ENCODINGS)):  # Anything else would be a guess.
        raise _not_text()
    text = decoded.unicode_markup

    def rows(separator: str) -> Iterator[list[str]]:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        try:
            yield from reader
        except csv.Error as error:
            message = _("Line {line} cannot be read: {error}")
            raise ValidationError(message.format(line=reader.line_num, error=error)) from None

    return {separator: partial(rows, separator) for separator in SEPARATORS}


def _open_workbook(content: bytes) -> dict[str | None, RowSource]:
    import openpyxl  # It is slow to load, and rarely needed.

    parts = zipfile.ZipFile(io.BytesIO(content))
    if sum(part.file_size for part in parts.infolist()) > MAX_UNPACKED_BYTES:
        raise ValidationError(_("This workbook unpacks to over 300 MiB."))
    sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).active
    if formula := UNCOMPUTED.search(parts.read(sheet._worksheet_path)):  # openpyxl would give an empty cell.
        advice = _("The formula in {} has no result. Open the file in a spreadsheet, and save it.")
        raise ValidationError(advice.format(formula[1].decode()))
    sheet.reset_dimensions()

    def rows() -> Iterator[list[object]]:
        with _refuse_damaged_file():
            for row in sheet.iter_rows():
                yield [_workbook_value(cell.value, cell.number_format) for cell in row]

    return {None: rows}


def _workbook_value(value: object, number_format: str) -> object:
    if isinstance(value, str) and number_format == "@":
        return f"'{value}"
    if isinstance(value, datetime) and value.time() == time.min and "h" not in number_format.lower():
        return value.date()
    return value


def _csv_cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a text as a formula, or rounding it as a number."""
    if isinstance(value, str) and re.match(r"\s*[-=+@']|[0-9]+(E[0-9]+)?$", value):
        return f"'{value}"
    return value.isoformat() if isinstance(value, date) else value


def _turkish_cell(value: object) -> object:
    if isinstance(value, float | Decimal):
        return str(value).replace(".", ",")
    if isinstance(value, date):
        return value.strftime("%d.%m.%Y %H:%M:%S" if isinstance(value, datetime) else "%d.%m.%Y")
    if isinstance(value, str) and re.fullmatch(r"\d[-\d.,:/ ]*", value):
        return f"'{value}"  # Turkish Excel takes 10.100.200.123 for a number, and 3.4 for a date.
    return _csv_cell(value)


def write_csv(rows: Iterable[Sequence[object]], *, language: str = "en") -> bytes:
    """Turkish Excel expects semicolons, decimal commas and the day first."""
    separator = ";" if language == "tr" else ","
    format_cell = _turkish_cell if language == "tr" else _csv_cell
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(map(format_cell, row) for row in rows)
    return text.getvalue().encode()


def write_xlsx(rows: Iterable[Sequence[object]]) -> bytes:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in rows:
        sheet.append([xlsx_cell(sheet, value) for value in row])
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def xlsx_cell(sheet: object, value: object) -> Any:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if not isinstance(value, str):
        return WriteOnlyCell(sheet, value)
    cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
    cell.data_type = "s"  # Otherwise a text that begins with = would be a formula.
    cell.number_format = "@"
    return cell
