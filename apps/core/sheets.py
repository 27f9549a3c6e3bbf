"""Tables as people save them: CSV with any usual separator and encoding, or xlsx."""

import csv
import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import islice, zip_longest
from typing import Any

import charset_normalizer
from django.core.exceptions import ValidationError
from django.utils.translation import gettext

ENCODINGS = ["utf_8", "utf_16", "cp1254"]  # the last is Turkish Windows
SEPARATORS = ";,\t|"
TITLE_ROWS = 30
MAX_UNPACKED_BYTES = 300 * 1024 * 1024
ERROR = re.compile(r"#(N/A|YOK|[A-ZÇĞİÖŞÜ/0]{2,8}[!?])")
UNCOMPUTED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*</f>(<v ?/>|<v></v>)?</c>')
Rows = Callable[[], Iterable[Sequence[Any]]]


class Text(str):
    """A cell that was marked as text, so no spreadsheet has rounded it."""


def plain(name: object) -> str:
    """A heading without its letter case, accents, spacing and a unit in brackets."""
    bare = re.sub(r"\(.*\)|\[.*\]", "", str(name or "")).replace("ı", "i")
    return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", bare).lower())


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
            if all(cell == "" for cell in cells) or self._repeats_header(cells):
                continue
            if any(cell != "" for index, cell in enumerate(cells) if not self.header[index : index + 1] > [""]):
                raise ValidationError(gettext("Line {} has a value in a column without a heading.").format(line))
            if any(map(self._swallows_rows, cells)):
                raise ValidationError(gettext("Line {} has a quotation mark that is not closed.").format(line))
            yield line, (cells + [""] * len(self.header))[: len(self.header)]

    def _repeats_header(self, cells: list[Any]) -> bool:
        pairs = zip_longest(cells, self.header, fillvalue="")
        return all(str(cell).casefold() == heading.casefold() for cell, heading in pairs)

    def _swallows_rows(self, cell: Any) -> bool:
        _, breaks, below = str(cell).partition("\n")
        return bool(self.separator and breaks and below.count(self.separator) >= len(self.header) - 1)


def _read_cell(cell: Any) -> Any:
    if not isinstance(cell, str):
        return "" if cell is None else cell
    marked = re.fullmatch(r"""'(.*)|="(.*)\"""", text := cell.strip(), re.DOTALL)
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


def read(content: bytes, headings: Collection[str]) -> Sheet:
    """The header is the row, near the top, with the most of these plain `headings`."""
    with _refusing_damage():
        readers: dict[str | None, Rows] = (
            {None: _workbook(content)} if content.startswith(b"PK\3\4") else _text(content)
        )
        candidates = [
            (len(set(map(plain, row)) & set(headings)), -line, separator or "", row)
            for separator, rows in readers.items()
            for line, row in enumerate(islice(rows(), TITLE_ROWS), start=1)
        ]
    known, line, separator, row = max(candidates, key=lambda each: each[:2], default=(0, 0, "", []))
    if not known:
        raise ValidationError(
            gettext("No row near the top has a known heading. Is this a CSV or xlsx file of this kind?")
        )
    return Sheet([str(_read_cell(cell)) for cell in row], -line, separator or None, readers[separator or None])


def _text(content: bytes) -> dict[str | None, Rows]:
    if (text := charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1).best()) is None:
        raise ValueError(gettext("it is not UTF-8, UTF-16 or Turkish Windows text"))

    def rows(separator: str) -> Iterator[list[str]]:
        reader = csv.reader(io.StringIO(str(text), newline=None), delimiter=separator, skipinitialspace=True)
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
                yield [f"'{c.value}" if isinstance(c.value, str) and c.number_format == "@" else c.value for c in row]

    return rows


def csv_cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a text as a formula, or rounding it as a number."""
    if isinstance(value, str) and re.match(r"\s*[-=+@']|[0-9]+(E[0-9]+)?$", value):
        return f"'{value}"
    return value.isoformat() if isinstance(value, date) else value


def write_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(csv_cell, row) for row in rows)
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
