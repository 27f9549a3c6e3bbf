"""Imports a table, all or nothing, and exports one. An empty cell leaves its value as it is."""

import codecs
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.utils.translation import gettext

from apps.console import table_words
from apps.console.pairing import Pairs
from apps.console.tables import Row, Table
from apps.core.envelope import printable
from apps.devices.models import Device, Sim
from apps.devices.models.device import known_zones
from apps.handovers import devices
from apps.spreadsheets import sheets
from apps.spreadsheets.sheets import plain
from apps.spreadsheets.spellings import Numbers

MAX_BYTES = 1_500_000
MAX_ROWS = 10_000
MAX_PROBLEMS = 50
SECONDS = ("", "s", "sec", "seconds", "sn", "saniye")


@dataclass
class Outcome:
    changes: list[tuple[int, str, str]] = field(default_factory=list)  # a line, its subject, and what changes
    unchanged: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on what was left out, or could be read in another way


def export(table: Table, selected: models.QuerySet, *, as_xlsx: bool, language: str) -> bytes:
    rows = chain([list(table.columns)], table.export(selected))
    if as_xlsx:
        return sheets.write_xlsx(rows)
    return codecs.BOM_UTF8 + sheets.write_csv(rows, language=language)  # so that Excel reads UTF-8


@transaction.atomic
def bring_in(
    table: Table,
    content: bytes,
    *,
    commit: bool,
    columns: sheets.ColumnMap | None = None,
    may_write: Callable[[type[models.Model]], bool] = lambda model: True,
) -> Outcome:
    """A preview does what an import does, and then takes it back."""
    outcome, set_by, pairs = Outcome(), dict[tuple[Any, str], tuple[int, Any]](), Pairs()
    try:
        rows, numbers = _read(table, content, columns or sheets.ColumnMap(), outcome.notes)
    except ValidationError as error:
        return Outcome(problems=error.messages)
    for model in {table.importable[name] for _, row in rows for name in row}:
        if not may_write(model):
            return Outcome(problems=[gettext("You may not add and change {}.").format(model._meta.verbose_name_plural)])
    for line, row in rows:
        try:
            with transaction.atomic():
                found, changes = _apply(table, row, numbers, line, set_by)
                if list(map(type, found)) == [Device, Sim] and pairs.add(found[0].pk, found[1].pk):
                    changes.append(gettext("paired"))
        except ValidationError as error:
            outcome.problems.append(gettext("Line {}: {}").format(line, " ".join(_causes(error))))
            if len(outcome.problems) == MAX_PROBLEMS:
                break
        else:
            outcome.changes += [(line, ", ".join(map(str, found)), "; ".join(changes))] if changes else []
            outcome.unchanged += not changes
    if commit and not outcome.problems:
        try:
            pairs.save()
        except ValidationError as error:
            outcome.problems += error.messages
    transaction.set_rollback(bool(outcome.problems) or not commit)
    return outcome


def _causes(error: ValidationError) -> Iterator[str]:
    for name, messages in error.update_error_dict({}).items():
        yield from (text if name == "__all__" else f"{name}: {text}" for each in messages for text in each.messages)


def _read(
    table: Table, content: bytes, columns: sheets.ColumnMap, notes: list[str]
) -> tuple[list[tuple[int, Row]], Numbers]:
    if len(content) > MAX_BYTES:
        raise ValidationError(gettext("A file has at most 1.5 MB."))
    fields: dict[str, Any] = {name: model._meta.get_field(name) for name, model in table.importable.items()}
    labels = {name: each.verbose_name for name, each in fields.items()}
    headings = table_words.spellings(labels, table_words.HEADINGS)
    try:
        sheet = sheets.read(content, {*headings, *columns.headings()})
    except sheets.UnknownHeadings as error:
        raise ValidationError(f"{error.message} {_how_to_name(table, error.found[0])}") from None
    names = _column_names(table, sheet.header, headings, columns, notes)
    rows, missing = [], 0
    for line, cells in islice(sheet.rows(), MAX_ROWS + 1):
        filled = {name: cell for name, cell in zip(names, cells, strict=True) if name and cell != ""}
        row = {name: cell for name, cell in filled.items() if not _is_missing(fields[name], cell)}
        missing += len(filled) - len(row)
        if filled:  # a form may number more rows than were filled in
            rows.append((line, row))
    if not 1 <= len(rows) <= MAX_ROWS:
        raise ValidationError(gettext("A file has from 1 to {} rows.").format(MAX_ROWS))
    if missing:
        notes.append(gettext("Missing values, which change nothing: {}.").format(missing))
    numeric = [name for name, each in fields.items() if isinstance(each, models.FloatField | models.IntegerField)]
    return rows, Numbers((row.get(name) for _, row in rows for name in numeric), sheet.separator)


def _column_names(
    table: Table, header: list[str], headings: dict[str, str], columns: sheets.ColumnMap, notes: list[str]
) -> list[str]:
    """Each column's field, or "" if the column is left out."""
    names, unknown = [], []
    for heading in header:
        given = columns.get(heading, header)
        text = heading if given is None else given
        names.append(headings.get(plain(text), ""))
        if given is None and (note := sheets.why_ignored(heading)):
            notes.append(note)
        elif text and not names[-1]:
            unknown.append(printable(text, 60))
    if unknown:
        problem = gettext("The column {} is unknown.").format(", ".join(unknown))
        raise ValidationError(f"{problem} {_how_to_name(table, unknown[0])}")
    if doubled := [name for name in names if name and names.count(name) > 1]:
        raise ValidationError(gettext("Two columns stand for {}.").format(doubled[0]))
    if {"status", "device_id"} <= set(names) and "is_active" not in names:
        heading = header[names.index("status")]
        if "iccid" in names:
            notes.append(gettext("The column {} is read as the SIM's status.").format(heading))
        else:
            names[names.index("status")] = "is_active"
    for heading, name in zip(header, names, strict=True):
        if name == "rest_sec" and plain(sheets.bracket(heading)) not in SECONDS:
            raise ValidationError(gettext("The column {} must be in seconds.").format(heading))
    return names


def _how_to_name(table: Table, example: str) -> str:
    advice = gettext('Rename each column to one of these, or delete it: {}. The command also takes --column "{}=NAME".')
    return advice.format(", ".join(table.importable), printable(example, 60))


def _is_missing(kind: Any, cell: Any) -> bool:
    """A device or a project may really be called Unknown."""
    if not sheets.is_missing(cell) or sheets.ERROR.fullmatch(cell):
        return False
    if kind.name == "name":
        return sheets.is_dash(cell) and not isinstance(cell, sheets.Text)
    if kind.name in ("project", "model"):
        return not kind.related_model.objects.filter(name__iexact=cell).exists()
    return True


def _apply(
    table: Table, row: Row, numbers: Numbers, line: int, set_by: dict[tuple[Any, str], tuple[int, Any]]
) -> tuple[list[Any], list[str]]:
    if missing := [name for name in table.required if name not in row]:
        raise ValidationError({missing[0]: gettext("This is missing.")})
    if any("\0" in str(cell) for cell in row.values()):
        raise ValidationError(gettext("It holds a NUL character."))
    if failed := [name for name, cell in row.items() if sheets.ERROR.fullmatch(str(cell))]:
        raise ValidationError({failed[0]: gettext("{} is a spreadsheet's error.").format(row[failed[0]])})
    found, changes = table.find(row), []
    for stored in found:
        is_new = stored._state.adding
        values = {
            name: _value(stored, name, cell, numbers)
            for name, cell in row.items()
            if table.importable[name] is type(stored)
        }
        altered = {name: value for name, value in values.items() if is_new or getattr(stored, name) != value}
        changes += [gettext("new {}").format(stored._meta.verbose_name)] * is_new
        for name, value in altered.items():
            changes.append(f"{name} {value}" if is_new else f"{name} {getattr(stored, name)} → {value}")
            setattr(stored, name, value)
        if is_new or altered:
            stored.full_clean(exclude=["profile"])
            if isinstance(stored, Device):
                devices.save(stored)
            else:
                stored.save()
        for name, value in values.items():
            earlier_line, earlier = set_by.setdefault((stored, name), (line, value))
            if earlier != value:
                raise ValidationError({name: gettext("Line {} gives another value.").format(earlier_line)})
    return found, changes


def _value(stored: models.Model, name: str, cell: Any, numbers: Numbers) -> Any:
    kind: Any = stored._meta.get_field(name)
    try:
        if kind.is_relation:
            (related,) = kind.related_model.objects.filter(name__iexact=str(cell), **kind.get_limit_choices_to())
            return related
        if isinstance(kind, models.BooleanField):
            return table_words.TRUTHS[plain(str(cell))]
        if kind.choices:
            return table_words.spellings(dict(kind.choices), table_words.CHOICES)[plain(cell)]
    except (KeyError, ValueError):
        raise ValidationError({name: gettext("{} is not known here.").format(printable(str(cell), 60))}) from None
    if name == "time_zone":
        return next((zone for zone in known_zones() if zone.lower() == str(cell).lower()), str(cell))
    if not isinstance(kind, models.FloatField | models.IntegerField):
        return str(cell)
    try:
        number = numbers.read(cell)
    except ValueError as error:
        raise ValidationError({name: str(error)}) from None
    if isinstance(kind, models.IntegerField) and not number.is_integer():
        raise ValidationError({name: gettext("{} is not a whole number.").format(cell)})
    return kind.to_python(number)
