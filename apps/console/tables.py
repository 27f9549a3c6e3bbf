"""The tables that operators bring in and take out as files: devices, SIMs and calibration profiles."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet
from django.utils.translation import gettext

from apps.devices.models import Device, Sim
from apps.pipeline.models import CalibrationAssignment, CalibrationProfile
from apps.spreadsheets.sheets import Text
from apps.telemetry import dictionary

EVERY_DEVICE = ("all", "*", "tümü", "hepsi")
Row = dict[str, Any]


@dataclass(frozen=True)
class Table:
    columns: dict[str, type[Model]]  # each with the model whose field it is
    required: tuple[str, ...]
    find: Callable[[Row], list[Any]]  # the stored or new objects that a row describes; takes their keys out of it
    export: Callable[[QuerySet], Iterator[Any]]
    paired_columns: dict[str, type[Model]] = field(default_factory=dict)  # a device's SIM, or a SIM's device

    @property
    def model(self) -> type[Model]:
        return self.columns[self.required[0]]

    @property
    def importable(self) -> dict[str, type[Model]]:
        return self.columns | self.paired_columns


def _identifier(cell: Any, what: str) -> str:
    """A spreadsheet keeps 15 digits of a number, so an id that it took for one is lost."""
    text = re.sub(r"\s", "", str(cell)).upper()
    is_rounded = re.fullmatch(r"\d[.,]?\d*E\+\d+|\d{15}0{3,}|\d+[.,]0+", text) and not isinstance(cell, Text)
    if is_rounded or not isinstance(cell, str):
        advice = gettext("Format the column as text and enter it again, or put ' before it.")
        raise ValidationError(
            gettext("A spreadsheet has turned this {} into the number {}, losing digits. {}").format(what, cell, advice)
        )
    return text


def _device_and_sim(row: Row) -> list[Any]:
    for key, columns in (("device_id", DEVICE_COLUMNS), ("iccid", SIM_COLUMNS)):
        if key not in row and row.keys() & set(columns):
            raise ValidationError({key: gettext("This is missing.")})
    found: list[Any] = []
    if "device_id" in row:
        device_id = _identifier(row.pop("device_id"), "id")
        stored = Device.objects.select_for_update(no_key=True).filter(pk=device_id).first()
        found.append(stored or Device(device_id=device_id))
    if "iccid" in row:
        iccid = _identifier(row.pop("iccid"), "ICCID").rstrip("F")
        found.append(Sim.objects.filter(pk=iccid).first() or Sim(iccid=iccid))
    return found


def _profile(row: Row) -> list[Any]:
    key = {"name": str(row.pop("name")), "variable": dictionary.cached().name_of(str(row.pop("variable")))}
    profile, *others = list(CalibrationProfile.objects.filter(**key)) or [CalibrationProfile(**key)]
    if others:
        raise ValidationError(gettext("Several profiles have this name and variable; rename one."))
    if "device" not in row:
        return [profile]
    device = None
    if str(cell := row.pop("device")).lower() not in EVERY_DEVICE:
        device = Device.objects.filter(pk=_identifier(cell, "id")).first()
        if not device:
            raise ValidationError(gettext("There is no device {}. Write all for every device.").format(cell))
    stored = profile.assignments.filter(device=device).first() if profile.pk else None
    return [profile, stored or CalibrationAssignment(profile=profile, device=device)]


def _profiles(profiles: QuerySet) -> Iterator[Any]:
    for profile in profiles.prefetch_related("assignments").order_by("id").iterator(1000):
        bindings: list[Any] = [
            (each.device_id or "all", each.priority, each.is_active) for each in profile.assignments.all()
        ]
        for binding in bindings or [(None, None, None)]:
            yield profile.name, profile.variable, profile.gain, profile.offset, *binding


DEVICE_COLUMNS = (
    "device_id",
    "name",
    "project",
    "model",
    "time_zone",
    "ct_ratio",
    "energy_mode",
    "rest_sec",
    "is_active",
)
SIM_COLUMNS = ("iccid", "static_ip", "status")
TABLES = {
    "devices": Table(
        dict.fromkeys(DEVICE_COLUMNS, Device),
        ("device_id",),
        _device_and_sim,
        lambda devices: devices.values_list(
            *(f"{name}__name" if name in ("project", "model") else name for name in DEVICE_COLUMNS)
        ).iterator(),
        paired_columns=dict.fromkeys(SIM_COLUMNS, Sim),
    ),
    "sims": Table(
        dict.fromkeys(SIM_COLUMNS, Sim),
        ("iccid",),
        _device_and_sim,
        lambda sims: sims.order_by("pk").values_list(*SIM_COLUMNS).iterator(),
        paired_columns=dict.fromkeys(DEVICE_COLUMNS, Device),
    ),
    "calibrations": Table(
        dict.fromkeys(("name", "variable", "gain", "offset"), CalibrationProfile)
        | dict.fromkeys(("device", "priority", "is_active"), CalibrationAssignment),
        ("name", "variable"),
        _profile,
        _profiles,
    ),
}
