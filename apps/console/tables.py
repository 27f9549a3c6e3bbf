"""The tables that operators import and export as files: devices, SIMs and calibration profiles."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from django.core.exceptions import ValidationError
from django.db.models import Field, Model, QuerySet
from django.utils.translation import gettext as _

from apps.console.names import NameIndex
from apps.core.envelope import printable
from apps.core.search import fold
from apps.devices.models import Device, Sim
from apps.pipeline.models import CalibrationAssignment, CalibrationProfile
from apps.spreadsheets import sheets
from apps.telemetry import dictionary

EVERY_DEVICE = ("all", "*", "tumu", "hepsi")
DEVICE_COLUMNS = dict.fromkeys(
    ("device_id", "name", "project", "model", "time_zone", "ct_ratio", "energy_mode", "rest_sec", "is_active"), Device
)
SIM_COLUMNS = dict.fromkeys(("iccid", "static_ip", "status"), Sim)
PROFILE_COLUMNS = dict.fromkeys(("name", "variable", "gain", "offset"), CalibrationProfile)
ASSIGNMENT_COLUMNS = dict.fromkeys(("device", "priority", "is_active"), CalibrationAssignment)
Row = dict[str, object]  # A row has its filled cells, by field name.


@dataclass(frozen=True)
class Table:
    name: str
    columns: Mapping[str, type[Model]]  # Each column is a field of the model given here.
    required: tuple[str, ...]
    # This returns the stored or new objects that a row describes, and removes their keys from the row.
    find_objects: Callable[[Row, NameIndex], list[Model]]
    export_rows: Callable[[QuerySet], Iterable[Sequence[object]]]
    paired_columns: Mapping[str, type[Model]] = field(default_factory=dict)  # These are imported but not exported.

    @property
    def model(self) -> type[Model]:
        return self.columns[self.required[0]]

    @property
    def importable(self) -> dict[str, type[Model]]:
        return {**self.columns, **self.paired_columns}

    @cached_property
    def fields(self) -> dict[str, Field]:
        return {
            name: next(each for each in model._meta.fields if each.name == name)
            for name, model in self.importable.items()
        }

    def export(self, queryset: QuerySet, file_type: str, language: str) -> bytes:
        rows = chain([list(self.columns)], self.export_rows(queryset))
        if file_type == "xlsx":
            return sheets.write_xlsx(rows)
        return codecs.BOM_UTF8 + sheets.write_csv(rows, language=language)  # Excel needs the mark to read UTF-8.


def normalize_id(cell: object) -> str:
    return "".join(printable(str(cell), 100).split()).upper()


def _read_id(cell: object, label: str) -> str:
    """A spreadsheet keeps only 15 digits of a number, so an id that it took for a number is refused."""
    text = normalize_id(cell)
    is_rounded = re.fullmatch(r"\d[.,]?\d*E\+\d+|\d{15}0{3,}|\d+[.,]0+", text) and not isinstance(cell, sheets.Text)
    if is_rounded or not isinstance(cell, str):
        message = _(
            "A spreadsheet has turned this {label} into the number {number}, losing digits."
            " Format the column as text and enter it again, or put ' before it."
        )
        raise ValidationError(message.format(label=label, number=cell))
    return text


def _find_device_and_sim(row: Row, names: NameIndex) -> list[Model]:
    for key, columns in (("device_id", DEVICE_COLUMNS), ("iccid", SIM_COLUMNS)):
        if key not in row and row.keys() & columns:
            raise ValidationError({key: _("This is missing.")})
    objects: list[Model] = []
    if "device_id" in row:
        device_id = _read_id(row.pop("device_id"), "id")
        objects.append(Device.objects.filter(pk=device_id).first() or Device(device_id=device_id))
    if "iccid" in row:
        iccid = _read_id(row.pop("iccid"), "ICCID").rstrip("F")
        objects.append(Sim.objects.filter(pk=iccid).first() or Sim(iccid=iccid))
    return objects


def _find_profile_and_assignment(row: Row, names: NameIndex) -> list[Model]:
    name = str(row.pop("name"))
    variable = dictionary.cached().name_of(str(row.pop("variable")))
    profile = names.find(CalibrationProfile.objects.filter(variable=variable), name)
    profile = profile or CalibrationProfile(name=name, variable=variable)
    if "device" not in row:
        return [profile]
    cell = row.pop("device")
    device = None
    if fold(str(cell)) not in EVERY_DEVICE:
        device = Device.objects.filter(pk=_read_id(cell, "id")).first()
        if not device:
            raise ValidationError(_("There is no device {}. Write all for every device.").format(cell))
    stored = profile.assignments.filter(device=device).first() if profile.pk else None
    return [profile, stored or CalibrationAssignment(profile=profile, device=device)]


def _device_rows(devices: QuerySet[Device]) -> Iterator[Sequence[object]]:
    paths = [f"{name}__name" if name in ("project", "model") else name for name in DEVICE_COLUMNS]
    return devices.values_list(*paths).iterator()


def _sim_rows(sims: QuerySet[Sim]) -> Iterator[Sequence[object]]:
    return sims.order_by("pk").values_list(*SIM_COLUMNS).iterator()


def _profile_rows(profiles: QuerySet[CalibrationProfile]) -> Iterator[Sequence[object]]:
    for profile in profiles.prefetch_related("assignments").order_by("id").iterator(1000):
        cells = profile.name, profile.variable, profile.gain, profile.offset
        for assignment in profile.assignments.all():
            yield *cells, assignment.device_id or "all", assignment.priority, assignment.is_active
        if not profile.assignments.all():
            yield *cells, None, None, None


DEVICES = Table("devices", DEVICE_COLUMNS, ("device_id",), _find_device_and_sim, _device_rows, SIM_COLUMNS)
SIMS = Table("sims", SIM_COLUMNS, ("iccid",), _find_device_and_sim, _sim_rows, DEVICE_COLUMNS)
CALIBRATIONS = Table(
    "calibrations",
    {**PROFILE_COLUMNS, **ASSIGNMENT_COLUMNS},
    ("name", "variable"),
    _find_profile_and_assignment,
    _profile_rows,
)
TABLES = {table.name: table for table in (DEVICES, SIMS, CALIBRATIONS)}
