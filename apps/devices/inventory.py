"""Keeps each device's modem, SIM and firmware in step with what its packets say, with history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec
from django.db.models import Model, Q
from django.utils import timezone
from django.utils.translation import gettext

from apps.core import locks, sql
from apps.core.envelope import Cause
from apps.core.publishing import Event, publish, publish_all
from apps.devices import events, models, versions

LAST_TO_FLASH_AT_ONCE = "04.00.07"  # Up to this version, the code that now means "download" meant "burn".


class ReportedParts(msgspec.Struct):
    """What one packet says of its device. The cause's context names the parts."""

    cause: Cause
    device_id: str
    time: datetime
    clock_flagged: bool
    modem_firmware: str | None


@dataclass(frozen=True)
class Part:
    """Modems, SIMs and firmware versions are all tracked in the same way."""

    name: str
    context_field: str
    model: type[Model]
    history: type[models.Assignment]
    changed_event: type[events.PartChanged]
    created_event: type[Event] | None = None  # for a part that no packet has named before

    def named_by(self, report: ReportedParts) -> str | None:
        return getattr(report.cause.context, self.context_field)


MODEM = Part("modem", "imei", models.Modem, models.ModemAssignment, events.ModemChanged, events.ModemCreated)
SIM = Part("sim", "iccid", models.Sim, models.SimAssignment, events.SimChanged, events.SimCreated)
FIRMWARE = Part("firmware", "firmware", models.Firmware, models.FirmwareAssignment, events.FirmwareChanged)
PARTS = (MODEM, SIM, FIRMWARE)
REPORT_COLUMNS = ["device_id", *(f"{part.name}_time" for part in PARTS)]


def firmware_of(device_id: str) -> str | None:
    running = models.FirmwareAssignment.objects.filter(device=device_id, end_time=None)
    return running.values_list("firmware_id", flat=True).first()


def sim_of(device_id: str) -> str | None:
    fitted = models.SimAssignment.objects.filter(device=device_id, end_time=None)
    return fitted.values_list("sim_id", flat=True).first()


def assign_sim(device_id: str, iccid: str, now: datetime) -> str | None:
    """Assign a SIM to a device at the staff's request. Return the device that it was taken from, if any.

    The caller holds the device's lock and the inventory's.
    """
    old = sim_of(device_id)
    if old == iccid:
        return None
    ending = models.SimAssignment.objects.filter(Q(device=device_id) | Q(sim=iccid), end_time=None)
    taken_from = ending.filter(sim=iccid).values_list("device_id", flat=True).first()
    start = max([now, *ending.values_list("start_time", flat=True)])
    ending.update(end_time=start, update_time=now)
    models.SimAssignment.objects.create(device_id=device_id, sim_id=iccid, start_time=start)
    # Older packets that are still on their way must not restore the old SIM.
    models.InventoryReport.objects.update_or_create(device_id=device_id, defaults={"sim_time": start})
    publish(events.SimChanged(Cause.of_device(device_id), old=old, new=iccid, taken_from=taken_from))
    return taken_from


def firmware_command_problem(device: models.Device) -> str | None:
    """Why the device must get neither `download_firmware` nor `burn`, or None if it may."""
    reported = firmware_of(device.pk)
    version = versions.parse(reported)
    if not reported:
        return gettext("It has not reported its version.")
    if not version:
        return gettext("Its version, {}, cannot be compared.").format(reported)
    lowest = device.model.lowest_firmware if device.model else ""
    if lowest_version := versions.parse(lowest):
        if version < lowest_version:
            message = gettext("It runs {version}, and its model's lowest version for updates is {lowest}.")
            return message.format(version=reported, lowest=lowest)
    elif version <= (versions.parse(LAST_TO_FLASH_AT_ONCE) or ()):
        message = gettext("It runs {version}; up to {last}, a download command flashes the device at once.")
        return message.format(version=reported, last=LAST_TO_FLASH_AT_ONCE)
    return None


def record(reports: Sequence[ReportedParts]) -> list[Event]:
    """Apply reports in their order of arrival, and return the events. The caller holds the devices' locks."""
    device_ids = list({report.device_id for report in reports})
    query = f"SELECT {', '.join(REPORT_COLUMNS)} FROM inventory_reports WHERE device_id = ANY(%s)"
    newest: dict[str, list[datetime | None]] = defaultdict(lambda: [None] * len(PARTS))
    newest |= {device_id: times for device_id, *times in sql.fetch(query, [device_ids])}

    changes: list[Event] = []
    for index, part in enumerate(PARTS):
        current = []
        for report in filter(part.named_by, reports):
            times = newest[report.device_id]
            if report.clock_flagged:  # Its time is a guess, which must not make a good packet count as late.
                current.append(report)
            elif report.time >= (times[index] or report.time):
                times[index] = report.time
                current.append(report)
        if current and _has_changed(part, current):
            locks.hold(locks.Lock.INVENTORY)  # A modem or SIM may come from a device of another lane.
            changes += _update_assignments(part, current)
        if part is MODEM:
            _record_modem_firmware(current)

    rows = [(device_id, *times) for device_id, times in newest.items()]
    sql.upsert(models.InventoryReport, REPORT_COLUMNS, rows, key=["device_id"])
    publish_all(changes)
    return changes


def _has_changed(part: Part, reports: list[ReportedParts]) -> bool:
    table = part.history._meta.db_table
    query = f"SELECT device_id, {part.name}_id FROM {table} WHERE end_time IS NULL AND device_id = ANY(%s)"
    stored: dict[str, str] = dict(sql.fetch(query, [list({report.device_id for report in reports})]))
    return any(stored.get(report.device_id) != part.named_by(report) for report in reports)


def _update_assignments(part: Part, reports: list[ReportedParts]) -> list[Event]:
    """Close and open assignments until they agree with the reports."""
    changes = _register(part, reports)
    field = f"{part.name}_id"
    is_physical = part is not FIRMWARE  # A modem or SIM can be in only one device at a time.
    history = part.history._default_manager
    involved = Q(device_id__in={report.device_id for report in reports})
    if is_physical:
        involved |= Q(**{f"{field}__in": set(map(part.named_by, reports))})
    stored = list(history.filter(involved, end_time=None))
    by_device = {row.device_id: row for row in stored}
    by_part = {getattr(row, field): row for row in stored} if is_physical else {}
    confirmed = dict(
        models.InventoryReport.objects.filter(device__in=by_device).values_list("device_id", f"{part.name}_time")
    )
    guarded = _guarded_sims(reports) if part is SIM else set()

    opened = []
    for report in reports:
        name = part.named_by(report)
        own = by_device.get(report.device_id)  # the device's open assignment
        other = by_part.get(name)  # the named part's open assignment
        old = getattr(own, field, None)
        if old != name:
            if other and report.time < (confirmed.get(other.device_id) or other.start_time):
                continue  # The part has been seen in another device since.
            if other and (name, report.device_id) in guarded:
                name = other = None  # The device does not get that SIM, but it no longer has its own.
                if not own:
                    continue
            start = max([report.time, *(row.start_time for row in (own, other) if row)])
            for row in filter(None, (own, other)):
                row.end_time, row.update_time = start, timezone.now()
                del by_device[row.device_id]
                by_part.pop(getattr(row, field), None)
            if name:
                opened.append(part.history(device_id=report.device_id, start_time=start, **{field: name}))
                by_device[report.device_id] = opened[-1]
                if is_physical:
                    by_part[name] = opened[-1]
            if part is SIM and old and name:
                _move_static_address(report.device_id, old, name)
            if own or other:
                taken_from = other.device_id if other else None
                changes.append(part.changed_event(report.cause, old=old, new=name, taken_from=taken_from))
            elif part is FIRMWARE:
                changes.append(events.FirmwareRecorded(report.cause, old=None, new=name, taken_from=None))
            changes.append(events.DeviceUpdated(report.cause, part=part.name, old=old, new=name))
        confirmed[report.device_id] = report.time

    history.bulk_update([row for row in stored if row.end_time], ["end_time", "update_time"])
    history.bulk_create(opened)
    return changes


def _move_static_address(device_id: str, old_iccid: str, new_iccid: str) -> None:
    """A new SIM that sends from the old one's static address has been given that address by the network.

    If the old SIM kept it, the device could not be called, and any address could send in its name.
    """
    sent_from = models.DeviceContact.objects.filter(device=device_id).values("address")
    old = models.Sim.objects.filter(pk=old_iccid, static_ip__in=sent_from).first()
    new = models.Sim.objects.filter(pk=new_iccid, static_ip=None).first()
    if old and new:
        old.static_ip, new.static_ip = None, old.static_ip
        old.save()
        new.save()


def _guarded_sims(reports: list[ReportedParts]) -> set[sql.Row]:
    """(ICCID, device) pairs where the SIM has a static address that the device has not sent from.

    Naming such a SIM does not take it from another device, or anyone with a token could have that motor called.
    """
    query = (
        "SELECT k.* FROM unnest(%s::varchar[], %s::varchar[]) k(iccid, device_id) JOIN sims USING (iccid)"
        " WHERE static_ip IS NOT NULL"
        " AND NOT EXISTS (SELECT FROM address_uses u WHERE (u.address, u.device_id) = (static_ip, k.device_id))"
    )
    return set(sql.fetch(query, sql.columns({(report.cause.context.iccid, report.device_id) for report in reports})))


def _register(part: Part, reports: list[ReportedParts]) -> list[Event]:
    """Add the parts that no packet has named before."""
    first = {part.named_by(report): report for report in reversed(reports)}
    new = first.keys() - set(part.model._default_manager.filter(pk__in=first).values_list("pk", flat=True))
    part.model._default_manager.bulk_create([part.model(pk=name) for name in new], ignore_conflicts=True)
    return [part.created_event(first[name].cause) for name in new] if part.created_event else []


def _record_modem_firmware(reports: list[ReportedParts]) -> None:
    if reported := {report.cause.context.imei: report.modem_firmware for report in reports if report.modem_firmware}:
        stored = sql.fetch("SELECT imei, firmware FROM modems WHERE imei = ANY(%s)", [list(reported)])
        if changed := [(imei, reported[imei]) for imei, firmware in stored if firmware != reported[imei]]:
            locks.hold(locks.Lock.INVENTORY)
            sql.upsert(models.Modem, ["imei", "firmware"], changed, key=["imei"])
