"""Reads a table's file: which field each column is, and which value each cell means."""

from collections.abc import Mapping
from itertools import islice

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.utils import translation
from django.utils.translation import gettext as _

from apps.console.names import NameIndex
from apps.console.tables import Row, Table
from apps.core.envelope import printable
from apps.core.search import fold
from apps.devices.models.device import known_zones
from apps.spreadsheets import sheets
from apps.spreadsheets.sheets import simplify
from apps.spreadsheets.spellings import NumberReader

MAX_BYTES = 1_500_000
MAX_ROWS = 10_000
SECONDS = ("", "s", "sec", "seconds", "sn", "saniye")
NUMERIC_FIELDS = (models.FloatField, models.IntegerField)
# People write these words for headings and values, besides the admin's own labels.
HEADING_SYNONYMS = {
    "device_id": "id, device, serial, serial no, serial number, cihaz, cihaz id, cihaz no, seri no, seri numarası",
    "device": "device id, cihaz id, cihaz no, cihaz kimliği",
    "name": "device name, adı, isim, ismi, cihaz adı",
    "time_zone": "zone, zaman dilimi",
    "ct_ratio": "CT, akım trafosu, AT oranı, çarpan",
    "energy_mode": "enerji kipi",
    "offset": "sapma",
    "is_active": "active, enabled, aktif, aktif mi, etkin mi",
    "iccid": "SIM, SIM ICCID, SIM card, SIM kart, ICCID no",
    "static_ip": "IP, IP address, IP adresi, statik IP, sabit IP",
    "status": "SIM status, durumu, SIM durumu",
}
CHOICE_SYNONYMS = {
    "active": "aktif, açık",
    "suspended": "inactive, pasif, askıya alındı, kapalı",
    "retired": "cancelled, iptal",
    "counter": "sayaç, endeks",
    "interval": "aralık",
}
YES = "true, yes, y, 1, on, active, enabled, evet, e, doğru, aktif, etkin, açık"
NO = "false, no, n, 0, off, inactive, disabled, hayır, h, yanlış, pasif, aktif değil, etkin değil, kapalı"
BOOLEANS = {simplify(word): True for word in YES.split(",")} | {simplify(word): False for word in NO.split(",")}


class TableReader:
    """Raises a ValidationError if the file as a whole cannot be read."""

    def __init__(self, table: Table, content: bytes, column_map: sheets.ColumnMap) -> None:
        if len(content) > MAX_BYTES:
            raise ValidationError(_("A file has at most 1.5 MB."))
        self.table = table
        self.names = NameIndex()
        self.notes: list[str] = []  # These say what was left out, or could be read in another way.
        headings = _spellings({name: field.verbose_name for name, field in table.fields.items()}, HEADING_SYNONYMS)
        sheet = sheets.read(content, {*headings, *column_map.headings()}, self._naming_advice)
        columns = self._match_columns(sheet.header, headings, column_map)
        self._check_columns(sheet.header, columns)
        self.rows = self._read_rows(sheet, columns)
        numeric = [name for name, field in table.fields.items() if isinstance(field, NUMERIC_FIELDS)]
        self.numbers = NumberReader((row.get(name) for row in self.rows.values() for name in numeric), sheet.separator)

    def _match_columns(self, header: list[str], headings: dict[str, str], column_map: sheets.ColumnMap) -> list[str]:
        """Returns each column's field name, or "" for a column that is left out."""
        columns, unknown = [], []
        for heading in header:
            mapped = column_map.get(heading, header)
            text = heading if mapped is None else mapped
            columns.append(headings.get(simplify(text), ""))
            if mapped is None and (note := sheets.why_ignored(heading)):
                self.notes.append(note)
            elif text and not columns[-1]:
                unknown.append(printable(text, 60))
        if unknown:
            problem = _("The column {} is unknown.").format(", ".join(unknown))
            raise ValidationError(f"{problem} {self._naming_advice(unknown[0])}")
        # In a list of devices without SIMs, a column called Status says whether the device is active.
        if {"status", "device_id"} <= set(columns) and "is_active" not in columns:
            index = columns.index("status")
            if "iccid" in columns:
                self.notes.append(_("The column {} is read as the SIM's status.").format(header[index]))
            else:
                columns[index] = "is_active"
        return columns

    def _check_columns(self, header: list[str], columns: list[str]) -> None:
        for heading, name in zip(header, columns, strict=True):
            if name and columns.count(name) > 1:
                raise ValidationError(_("Two columns contain {}.").format(name))
            if name == "rest_sec" and simplify(sheets.text_in_brackets(heading)) not in SECONDS:
                raise ValidationError(_("The column {} must be in seconds.").format(heading))

    def _naming_advice(self, heading: str) -> str:
        advice = _(
            "Rename each column to one of these, or delete it: {names}."
            ' The command also takes --column "{heading}=NAME".'
        )
        return advice.format(names=", ".join(self.table.importable), heading=printable(heading, 60))

    def _read_rows(self, sheet: sheets.Sheet, columns: list[str]) -> dict[int, Row]:
        """Returns the rows by their line numbers."""
        rows = {}
        missing = 0
        for line, cells in islice(sheet.rows(), MAX_ROWS + 1):
            filled = {name: cell for name, cell in zip(columns, cells, strict=True) if name and cell != ""}
            if filled:  # A printed form may number more rows than were filled in.
                rows[line] = {name: cell for name, cell in filled.items() if not self._is_missing(name, cell)}
                missing += len(filled) - len(rows[line])
        if not 1 <= len(rows) <= MAX_ROWS:
            raise ValidationError(_("A file has from 1 to {} rows.").format(MAX_ROWS))
        if missing:
            self.notes.append(_("Missing values, which change nothing: {}.").format(missing))
        return rows

    def _is_missing(self, name: str, cell: object) -> bool:
        """A device or a project may really be called Unknown."""
        if not sheets.is_missing(cell) or sheets.is_error(cell):
            return False
        if name == "name":
            return sheets.is_dash(cell) and not isinstance(cell, sheets.Text)
        if name in ("project", "model"):
            return not self._choices_of(name).filter(name__folded=cell).exists()
        return True

    def _choices_of(self, name: str) -> models.QuerySet:
        field = self.table.fields[name]
        assert isinstance(field, models.ForeignKey)
        return field.related_model._default_manager.complex_filter(field.get_limit_choices_to())

    def read_value(self, name: str, cell: object) -> object:
        """Raises a ValidationError that names the column."""
        try:
            value = self._convert(self.table.fields[name], cell)
        except ValidationError as error:
            raise ValidationError({name: error}) from None
        except ValueError as error:
            raise ValidationError({name: str(error)}) from None
        if value is None:
            raise ValidationError({name: _("{} is not known here.").format(printable(str(cell), 60))})
        return value

    def _convert(self, field: models.Field, cell: object) -> object:
        text = str(cell)
        if field.is_relation:
            return self.names.find(self._choices_of(field.name), text)
        if isinstance(field, models.BooleanField):
            return BOOLEANS.get(simplify(text))
        if field.choices:
            return _spellings(dict(field.flatchoices), CHOICE_SYNONYMS).get(simplify(text))
        if field.name == "time_zone":
            folded = fold(text)
            return next((zone for zone in known_zones() if zone.lower() == folded), text)
        if not isinstance(field, NUMERIC_FIELDS):
            return text
        number = self.numbers.read(cell)
        if isinstance(field, models.IntegerField) and not number.is_integer():
            raise ValueError(_("{} is not a whole number.").format(cell))
        return field.to_python(number)


def _spellings(labels: Mapping[str, object], synonyms: dict[str, str]) -> dict[str, str]:
    """Lists each key under its synonyms, its label in each of the admin's languages, and its own name."""
    keys = {simplify(word): key for key in labels if key in synonyms for word in synonyms[key].split(",")}
    for language in dict(settings.LANGUAGES):
        with translation.override(language):
            keys |= {simplify(label): key for key, label in labels.items()}
    return keys | {simplify(key): key for key in labels}
