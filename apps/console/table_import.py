"""Imports a table completely or not at all. An empty cell leaves its value as it is."""

from collections.abc import Callable
from dataclasses import dataclass, field

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import transaction
from django.db.models import Model, Q
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.console.table_reader import TableReader
from apps.console.tables import Row, Table, normalize_id
from apps.core import locks
from apps.devices import inventory, ownership
from apps.devices.models import Device, Sim, SimAssignment
from apps.handovers import devices
from apps.spreadsheets import sheets

MAX_PROBLEMS = 50


@dataclass
class ImportSummary:
    changes: list[tuple[int, str, str]] = field(default_factory=list)  # Each has a line, its objects and their changes.
    unchanged: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class SimPairing:
    """A file pairs only free devices and SIMs, because changing a SIM could send one pump's commands to another."""

    def __init__(self) -> None:
        self.sim_by_device: dict[str, str] = {}
        self.device_by_sim: dict[str, str] = {}

    def add(self, device_id: str, iccid: str) -> bool:
        """Returns whether the pair is new."""
        if self.sim_by_device.get(device_id, iccid) != iccid or self.device_by_sim.get(iccid, device_id) != device_id:
            raise ValidationError(_("An earlier line pairs this device or this SIM with another."))
        if device_id in self.sim_by_device or _is_paired(device_id, iccid):
            return False
        self.sim_by_device[device_id] = iccid
        self.device_by_sim[iccid] = device_id
        return True

    def save(self) -> None:
        locks.hold_devices(list(self.sim_by_device))
        locks.hold(locks.Lock.INVENTORY)
        for device_id, iccid in self.sim_by_device.items():
            if not _is_paired(device_id, iccid):  # A packet may have paired either since `add`.
                inventory.assign_sim(device_id, iccid, timezone.now())


def _is_paired(device_id: str, iccid: str) -> bool:
    """Raises if either is paired with another."""
    assignment = SimAssignment.objects.filter(Q(device=device_id) | Q(sim=iccid), end_time=None).first()
    if assignment and (assignment.device_id, assignment.sim_id) != (device_id, iccid):
        advice = _("SIM {sim} is in device {device}. A file cannot change that; a packet from the new SIM does.")
        raise ValidationError(advice.format(sim=assignment.sim_id, device=assignment.device_id))
    return bool(assignment)


class TableImport:
    def __init__(self, table: Table, may_write: Callable[[type[Model]], bool] = lambda model: True) -> None:
        self.table = table
        self.may_write = may_write
        self.summary = ImportSummary()
        self.pairing = SimPairing()
        self.changed_devices: dict[str, Device] = {}
        self.first_values: dict[tuple[Model, str], tuple[int, object]] = {}  # This has the line that first set a field.

    @transaction.atomic
    def run(self, content: bytes, column_map: sheets.ColumnMap | None = None, *, commit: bool) -> ImportSummary:
        """A preview checks and saves the rows as an import does and then rolls back, without locking any device."""
        try:
            reader = TableReader(self.table, content, column_map or sheets.ColumnMap())
            if commit:
                device_ids = [normalize_id(row["device_id"]) for row in reader.rows.values() if "device_id" in row]
                ownership.lock_all(Device.objects.filter(pk__in=device_ids))
            self._import_rows(reader)
            if commit and not self.summary.problems:
                self._save_devices_and_pairs()
        except ValidationError as error:
            self.summary.problems += error.messages
        transaction.set_rollback(bool(self.summary.problems) or not commit)
        return self.summary

    def _save_devices_and_pairs(self) -> None:
        """Packets wait for the locks that pairing takes, so most devices are saved before it.

        A device that leaves a project or changes its time zone locks its station, which comes later in the lock order.
        """
        before_pairing, after_pairing = [], []
        for stored in Device.objects.filter(pk__in=self.changed_devices):
            changed = self.changed_devices[stored.pk]
            if stored.project_id in (None, changed.project_id) and stored.time_zone == changed.time_zone:
                before_pairing.append(changed)
            else:
                after_pairing.append(changed)
        if self.pairing.sim_by_device:
            devices.save(*before_pairing)
            self.pairing.save()
            devices.save(*after_pairing)
        else:
            devices.save(*before_pairing, *after_pairing)

    def _import_rows(self, reader: TableReader) -> None:
        self.summary.notes = reader.notes
        for model in {self.table.importable[name] for row in reader.rows.values() for name in row}:
            if not self.may_write(model):
                raise ValidationError(_("You may not add and change {}.").format(model._meta.verbose_name_plural))
        for line, row in reader.rows.items():
            try:
                self._import_row(reader, line, row)
            except ValidationError as error:
                self.summary.problems.append(_("Line {line}: {problem}").format(line=line, problem=_describe(error)))
                if len(self.summary.problems) == MAX_PROBLEMS:
                    return

    @transaction.atomic
    def _import_row(self, reader: TableReader, line: int, row: Row) -> None:
        self._check_cells(row)
        objects = self.table.find_objects(row, reader.names)
        changes = []
        for instance in objects:
            if isinstance(instance, Device):
                instance = self.changed_devices.get(instance.pk, instance)
            names = [name for name in row if self.table.importable[name] is type(instance)]
            values = {name: reader.read_value(name, row[name]) for name in names}
            changes += self._update(instance, values)
            for name, value in values.items():
                first_line, first_value = self.first_values.setdefault((instance, name), (line, value))
                if value != first_value:
                    raise ValidationError({name: _("Line {} gives another value.").format(first_line)})
        match objects:
            case [Device() as device, Sim() as sim] if self.pairing.add(device.pk, sim.pk):
                changes.append(_("paired"))
        if changes:
            self.summary.changes.append((line, ", ".join(map(str, objects)), "; ".join(changes)))
        else:
            self.summary.unchanged += 1

    def _check_cells(self, row: Row) -> None:
        for name in self.table.required:
            if name not in row:
                raise ValidationError({name: _("This is missing.")})
        for name, cell in row.items():
            if "\0" in str(cell):
                raise ValidationError({name: _("It contains a NUL character.")})
            if sheets.is_error(cell):
                raise ValidationError({name: _("{} is a spreadsheet's error.").format(cell)})

    def _update(self, instance: Model, values: dict[str, object]) -> list[str]:
        """Applies the values to the object, and describes each change."""
        is_new = instance._state.adding
        changes = [_("new {}").format(instance._meta.verbose_name)] if is_new else []
        for name, value in values.items():
            if is_new:
                changes.append(f"{name} {value}")
            elif getattr(instance, name) != value:
                changes.append(f"{name} {getattr(instance, name)} → {value}")
            setattr(instance, name, value)
        if changes:
            instance.full_clean(exclude=["profile"])  # A new assignment gets its profile's id when it is saved.
            if isinstance(instance, Device) and not is_new:
                self.changed_devices[instance.pk] = instance
            else:
                instance.save()
        return changes


def _describe(error: ValidationError) -> str:
    parts = []
    for name, errors in error.update_error_dict({}).items():
        prefix = "" if name == NON_FIELD_ERRORS else f"{name}: "
        parts += [prefix + message for message in ValidationError(errors).messages]
    return " ".join(parts)
