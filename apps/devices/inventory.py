"""Keeps each device's modem, SIM and firmware in step with what its packets say, with history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from django.db.models import Q
from django.utils import timezone

from apps.core import locks, sql
from apps.core.envelope import Cause
from apps.core.publishing import Event, publish, publish_all
from apps.devices import events, models, versions

LAST_TO_FLASH_AT_ONCE = "04.00.07"  # up to this version, the code that now means "download" meant "burn"


class Report(msgspec.Struct):
    """What one packet says of its device. The cause's context names the parts."""

    cause: Cause
    device_id: str
    time: datetime
    clock_flagged: bool
    modem_firmware: str | None


@dataclass(frozen=True)
class Part:
    name: str
    context_field: str
    model: Any
    history: Any
    is_physical: bool  # can be in only one device at a time
    created: type[Event] | None
    first: type[events.PartChanged] | None
    changed: type[events.PartChanged]

    def named_by(self, report: Report) -> str | None:
        return getattr(report.cause.context, self.context_field)


PARTS = (
    Part("modem", "imei", models.Modem, models.ModemAssignment, True, events.ModemCreated, None, events.ModemChanged),
    Part("sim", "iccid", models.Sim, models.SimAssignment, True, events.SimCreated, None, events.SimChanged),
    Part(
        "firmware",
        "firmware",
        models.Firmware,
        models.FirmwareAssignment,
        is_physical=False,
        created=None,
        first=events.FirmwareRecorded,
        changed=events.FirmwareChanged,
    ),
)
REPORT_COLUMNS = {"device_id": "varchar"} | {f"{part.name}_time": "timestamptz" for part in PARTS}


def firmware_of(device_id: str) -> str | None:
    running = models.FirmwareAssignment.objects.filter(device=device_id, end_time=None)
    return running.values_list("firmware_id", flat=True).first()


def sim_of(device_id: str) -> str | None:
    fitted = models.SimAssignment.objects.filter(device=device_id, end_time=None)
    return fitted.values_list("sim_id", flat=True).first()


def assign_sim(device_id: str, iccid: str, now: datetime) -> str | None:
    """Put a SIM into a device on staff's word. Returns the device that it was taken from, if any.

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
    # Older packets that are still on their way must not bring the old SIM back.
    models.InventoryReport.objects.update_or_create(device_id=device_id, defaults={"sim_time": start})
    publish(events.SimChanged(Cause.of_device(device_id), old=old, new=iccid, taken_from=taken_from))
    return taken_from


def firmware_command_problem(device: models.Device) -> str | None:
    """Why the device must get neither `download_firmware` nor `burn`, or None if it may."""
    reported = firmware_of(device.pk)
    version = versions.parse(reported)
    if not version:
        return f"Its version, {reported}, cannot be compared." if reported else "It has not reported its version."
    lowest = device.model.lowest_firmware if device.model else ""
    if lowest_version := versions.parse(lowest):
        if version < lowest_version:
            return f"It runs {reported}, and its model's lowest version for updates is {lowest}."
    elif version <= (versions.parse(LAST_TO_FLASH_AT_ONCE) or ()):
        return f"It runs {reported}; up to {LAST_TO_FLASH_AT_ONCE}, a download command flashes the device at once."
    return None


def record(reports: Sequence[Report]) -> list[Event]:
    """Apply reports in their order of arrival, and return the events. The caller holds the devices' locks."""
    device_ids = list({report.device_id for report in reports})
    query = f"SELECT {', '.join(REPORT_COLUMNS)} FROM inventory_reports WHERE device_id = ANY(%s)"
    newest: dict[str, list[datetime | None]] = defaultdict(lambda: [None] * len(PARTS))
    newest |= {device_id: times for device_id, *times in sql.fetch(query, [device_ids])}

    changes: list[Event] = []
    for index, part in enumerate(PARTS):
        news = []
        for report in filter(part.named_by, reports):
            times = newest[report.device_id]
            if report.clock_flagged:  # its time is a guess, which must not make a good packet count as late
                news.append(report)
            elif report.time >= (times[index] or report.time):
                times[index] = report.time
                news.append(report)
        if news and _differ(part, news):
            locks.hold(locks.Lock.INVENTORY)  # a modem or SIM may come from a device of another lane
            changes += _move(part, news)
        if part.model is models.Modem:
            _record_modem_firmware(news)

    rows = [(device_id, *times) for device_id, times in newest.items()]
    sql.upsert(models.InventoryReport, REPORT_COLUMNS, rows, key=["device_id"])
    publish_all(changes)
    return changes


def _differ(part: Part, reports: list[Report]) -> bool:
    table = part.history._meta.db_table
    query = f"SELECT device_id, {part.name}_id FROM {table} WHERE end_time IS NULL AND device_id = ANY(%s)"
    current: dict[str, str] = dict(sql.fetch(query, [list({report.device_id for report in reports})]))
    return any(current.get(report.device_id) != part.named_by(report) for report in reports)


def _move(part: Part, reports: list[Report]) -> list[Event]:
    """Close and open assignments until they agree with the reports."""
    changes = _register(part, reports)
    field = f"{part.name}_id"
    involved = Q(device_id__in={report.device_id for report in reports})
    if part.is_physical:
        involved |= Q(**{f"{field}__in": set(map(part.named_by, reports))})
    stored = list(part.history.objects.filter(involved, end_time=None))
    by_device = {row.device_id: row for row in stored}
    by_part = {getattr(row, field): row for row in stored} if part.is_physical else {}
    confirmed = dict(
        models.InventoryReport.objects.filter(device__in=by_device).values_list("device_id", f"{part.name}_time")
    )

    guarded = _guarded_sims(reports) if part.model is models.Sim else set()

    opened = []
    for report in reports:
        name = part.named_by(report)
        own, other = by_device.get(report.device_id), by_part.get(name)
        old = getattr(own, field, None)
        if old != name:
            if other and report.time < (confirmed.get(other.device_id) or other.start_time):
                continue  # the part has been seen in another device since
            if other and (name, report.device_id) in guarded:
                name = other = None  # it does not get that SIM, but it no longer has its own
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
                if part.is_physical:
                    by_part[name] = opened[-1]
            if part.model is models.Sim and old and name:
                _pass_on_static_address(report.device_id, old, name)
            if event := part.changed if own or other else part.first:
                changes.append(event(report.cause, old=old, new=name, taken_from=other.device_id if other else None))
            changes.append(events.DeviceUpdated(report.cause, part=part.name, old=old, new=name))
        confirmed[report.device_id] = report.time

    part.history.objects.bulk_update([row for row in stored if row.end_time], ["end_time", "update_time"])
    part.history.objects.bulk_create(opened)
    return changes


def _pass_on_static_address(device_id: str, old_iccid: str, new_iccid: str) -> None:
    """A new SIM that sends from the old one's static address has been given that address by the network.

    If the old SIM kept it, the device could not be called, and any address could send in its name.
    """
    sent_from = models.DeviceContact.objects.filter(device=device_id).values("address")
    old = models.Sim.objects.filter(pk=old_iccid, static_ip__in=sent_from).first()
    new = old and models.Sim.objects.filter(pk=new_iccid, static_ip=None).first()
    if old and new:
        old.static_ip, new.static_ip = None, old.static_ip
        old.save()
        new.save()


def _guarded_sims(reports: list[Report]) -> set[sql.Row]:
    """(ICCID, device) pairs where the SIM has a static address that the device has not sent from.

    Naming such a SIM does not take it from another device, or anyone with a token could have that motor called.
    """
    query = (
        "SELECT k.* FROM unnest(%s::varchar[], %s::varchar[]) k(iccid, device_id) JOIN sims USING (iccid)"
        " WHERE static_ip IS NOT NULL"
        " AND NOT EXISTS (SELECT FROM address_uses u WHERE (u.address, u.device_id) = (static_ip, k.device_id))"
    )
    return set(sql.fetch(query, sql.columns({(report.cause.context.iccid, report.device_id) for report in reports})))


def _register(part: Part, reports: list[Report]) -> list[Event]:
    """Add the parts that no packet has named before."""
    first = {part.named_by(report): report for report in reversed(reports)}
    new = first.keys() - set(part.model.objects.filter(pk__in=first).values_list("pk", flat=True))
    part.model.objects.bulk_create([part.model(pk=name) for name in new], ignore_conflicts=True)
    return [part.created(first[name].cause) for name in new] if part.created else []


def _record_modem_firmware(reports: list[Report]) -> None:
    if versions := {report.cause.context.imei: report.modem_firmware for report in reports if report.modem_firmware}:
        stored = sql.fetch("SELECT imei, firmware FROM modems WHERE imei = ANY(%s)", [list(versions)])
        if changed := [(imei, versions[imei]) for imei, firmware in stored if firmware != versions[imei]]:
            locks.hold(locks.Lock.INVENTORY)
            sql.upsert(models.Modem, {"imei": "varchar", "firmware": "varchar"}, changed, key=["imei"])
