"""Tables as people save them: CSV with any usual separator and encoding, or xlsx."""

import csv
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from functools import partial
from itertools import islice, zip_longest
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext

from apps.core.envelope import printable

ENCODINGS = ["utf-8", "cp1254"]  # the second is Turkish Windows; UTF-16 is known by its byte order mark
SEPARATORS = ";,\t|"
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
Rows = Callable[[], Iterable[Sequence[Any]]]


class Text(str):
    """A cell that was marked as text, so no spreadsheet has rounded it."""


def plain(name: object) -> str:
    """A heading without its letter case, accents, spacing and a unit in brackets."""
    bare = re.sub(r"\(.*\)|\[.*\]", "", str(name or "")).replace("ı", "i")
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", bare).lower())


def is_dash(cell: Any) -> bool:
    return isinstance(cell, str) and cell != "" and not cell.strip(DASHES)


def is_missing(cell: Any) -> bool:
    """Whether a cell says that it has no value."""
    return is_dash(cell) or (isinstance(cell, str) and cell.replace("İ", "i").lower() in MISSING)


def why_ignored(heading: str) -> str | None:
    """A note, if this column is only for people. Any other unknown column is refused, as it may be misspelt."""
    if heading == "#" or plain(heading) in ROW_NUMBERS:
        return gettext("The column {} numbers the rows, and is ignored.").format(heading)
    if plain(heading) in REMARKS:
        return gettext("The column {} holds remarks, and is ignored.").format(heading)
    return None


class UnknownHeadings(ValidationError):
    """No row near the top has a known heading. The importer adds how to name the columns."""

    def __init__(self, found: list[str]) -> None:
        shown = ", ".join(printable(heading, 60) for heading in found[:30])
        super().__init__(gettext("No heading is known. The headings found are: {}.").format(shown))
        self.found = found


class ColumnMap:
    """What the user says that columns are, each as `HEADING=MEANING`. An empty meaning leaves a column out."""

    def __init__(self, options: Iterable[str] = ()) -> None:
        self.meanings: dict[str, str] = {}
        for option in options:
            heading, _, meaning = option.rpartition("=")
            if not heading.strip():
                raise ValidationError(f'--column takes HEADING=MEANING, and "{option}" names no heading.')
            self.meanings[heading.strip()] = meaning.strip()

    def headings(self) -> set[str]:
        return set(map(plain, self.meanings)) - {""}

    def get(self, heading: str, header: Collection[str]) -> str | None:
        """`Energy` stands for `Energy (Wh)` too, but `Energy (T1)` does not stand for `Energy (T2)`."""
        if heading in self.meanings:
            return self.meanings[heading]
        alike = [text for text in self.meanings if text not in header and plain(text) == plain(heading) != ""]
        alike.sort(key=lambda text: plain(bracket(text)) != plain(bracket(heading)))
        return self.meanings[alike[0]] if alike else None


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    header_line: int
    separator: str | None  # None for xlsx
    all_rows: Rows

    def rows(self) -> Iterator[tuple[int, list[Any]]]:
        """Each row below the header that is not empty, with its line."""
        for line, row in islice(enumerate(self.all_rows(), start=1), self.header_line, None):
            cells = [_read_cell(cell) for cell in row]
            if all(cell == "" or is_dash(cell) for cell in cells) or self._repeats_header(cells):
                continue
            if any(cell != "" for index, cell in enumerate(cells) if not self.header[index : index + 1] > [""]):
                raise ValidationError(gettext("Line {} has a value in a column without a heading.").format(line))
            if any(map(self._swallows_rows, cells)):
                raise ValidationError(gettext("Line {} has a quotation mark that is not closed.").format(line))
            yield line, (cells + [""] * len(self.header))[: len(self.header)]

    def titles(self) -> str:
        """The text above the header."""
        return " ".join(str(cell) for row in islice(self.all_rows(), self.header_line - 1) for cell in row if cell)

    def _repeats_header(self, cells: list[Any]) -> bool:
        pairs = zip_longest(cells, self.header, fillvalue="")
        return all(str(cell).casefold() == heading.casefold() for cell, heading in pairs)

    def _swallows_rows(self, cell: Any) -> bool:
        _, breaks, below = str(cell).partition("\n")
        return bool(self.separator and breaks and below.count(self.separator) >= len(self.header) - 1)


def _read_cell(cell: Any) -> Any:
    if not isinstance(cell, str):
        return "" if cell is None else cell
    text = cell.replace("\N{NO-BREAK SPACE}", " ").strip()
    marked = re.fullmatch(r"""'(.*)|="(.*)\"""", text, re.DOTALL)
    return Text(marked[1] or marked[2] or "") if marked else text


def bracket(heading: str) -> str:
    """What `plain` leaves out."""
    found = re.search(r"[(\[](.*)[)\]]", heading)
    return found[1].strip() if found else ""


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError, OSError, ValueError) as error:
        raise ValidationError(gettext("This file cannot be read as CSV or xlsx: {}").format(error)) from None


def read(content: bytes, headings: Collection[str], key: Callable[[Any], str] = plain) -> Sheet:
    """The header is the row, near the top, with the most cells whose `key` is among `headings`."""
    with _refusing_damage():
        readers: dict[str | None, Rows] = (
            {None: _workbook(content)} if content.startswith(b"PK\3\4") else _text(content)
        )
        candidates = [
            (len(set(map(key, row)) & set(headings)), -line, separator or "", row)
            for separator, rows in readers.items()
            for line, row in enumerate(islice(rows(), TITLE_ROWS), start=1)
        ]
    known, line, separator, row = max(candidates, key=lambda each: each[:2], default=(0, 0, "", []))
    if not known:
        _refuse_unknown([[str(cell).strip() for cell in each[3] if cell] for each in candidates])
    sheet = Sheet([str(_read_cell(cell)) for cell in row], -line, separator or None, readers[separator or None])
    return replace(sheet, header=["#", *sheet.header[1:]]) if _counts_without_heading(sheet) else sheet


def _refuse_unknown(rows: list[list[str]]) -> None:
    """The row with the most cells that begin with a letter is likely to be the header."""
    found = max(rows, key=lambda row: sum(cell[:1].isalpha() for cell in row), default=[])
    if not found:
        raise ValidationError(gettext("The file is empty."))
    if any("\0" in cell for row in rows for cell in row):
        raise _not_text()
    raise UnknownHeadings(found)


def _not_text() -> ValidationError:
    return ValidationError(gettext("This file is not UTF-8, UTF-16 or Turkish Windows text. Save it as CSV or xlsx."))


def _counts_without_heading(sheet: Sheet) -> bool:
    """Whether the first column has no heading and numbers the rows, as pandas and R write it."""
    if sheet.header[0]:
        return False
    cells = [str(row[0]) for row in islice(sheet.all_rows(), sheet.header_line, None) if any(row)]
    return any(cells == [str(number) for number in range(first, first + len(cells))] for first in (0, 1))


def _text(content: bytes) -> dict[str | None, Rows]:
    from bs4 import UnicodeDammit  # seldom needed, so servers do not load it at their start

    decoded = UnicodeDammit(content, user_encodings=ENCODINGS)
    if not str(decoded.original_encoding).startswith(("utf", *ENCODINGS)):  # anything else would be a guess
        raise _not_text()
    text = decoded.unicode_markup

    def rows(separator: str) -> Iterator[list[str]]:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        try:
            yield from reader
        except csv.Error as error:
            raise ValidationError(gettext("Line {} cannot be read: {}").format(reader.line_num, error)) from None

    return {separator: partial(rows, separator) for separator in SEPARATORS}


def _workbook(content: bytes) -> Rows:
    import openpyxl  # slow to load, and seldom needed

    parts = zipfile.ZipFile(io.BytesIO(content))
    if sum(part.file_size for part in parts.infolist()) > MAX_UNPACKED_BYTES:
        raise ValidationError(gettext("This workbook unpacks to over 300 MiB."))
    sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).active
    if formula := UNCOMPUTED.search(parts.read(sheet._worksheet_path)):  # openpyxl would give an empty cell
        advice = gettext("The formula in {} has no result. Open the file in a spreadsheet, and save it.")
        raise ValidationError(advice.format(formula[1].decode()))
    sheet.reset_dimensions()

    def rows() -> Iterator[list[Any]]:
        with _refusing_damage():
            for row in sheet.iter_rows():
                yield [_workbook_value(cell.value, cell.number_format) for cell in row]

    return rows


def _workbook_value(value: Any, number_format: str) -> Any:
    if isinstance(value, str) and number_format == "@":
        return f"'{value}"
    if isinstance(value, datetime) and value.time() == time.min and "h" not in number_format.lower():
        return value.date()
    return value


def csv_cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a text as a formula, or rounding it as a number."""
    if isinstance(value, str) and re.match(r"\s*[-=+@']|[0-9]+(E[0-9]+)?$", value):
        return f"'{value}"
    return value.isoformat() if isinstance(value, date) else value


def _turkish_cell(value: Any) -> Any:
    if isinstance(value, float):
        return repr(value).replace(".", ",")
    if isinstance(value, date):
        return value.strftime("%d.%m.%Y %H:%M:%S" if isinstance(value, datetime) else "%d.%m.%Y")
    if isinstance(value, str) and re.fullmatch(r"\d[-\d.,:/ ]*", value):
        return f"'{value}"  # Turkish Excel takes 10.100.200.123 for a number, and 3.4 for a date
    return csv_cell(value)


def write_csv(rows: Iterable[Sequence[Any]], *, language: str = "en") -> bytes:
    """Turkish Excel expects semicolons, decimal commas and the day first."""
    separator, spell = (";", _turkish_cell) if language == "tr" else (",", csv_cell)
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(map(spell, row) for row in rows)
    return text.getvalue().encode()


def write_xlsx(rows: Iterable[Sequence[Any]]) -> bytes:
    import openpyxl

    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        made = openpyxl.cell.WriteOnlyCell(sheet, openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE.sub(" ", value))
        made.data_type, made.number_format = "s", "@"
        return made

    for row in rows:
        sheet.append([cell(value) for value in row])
    book.save(file)
    return file.getvalue()
