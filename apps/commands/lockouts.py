"""A lock-out refuses every start until it is cleared. It never blocks a stop."""

from collections.abc import Collection, Iterable
from datetime import datetime

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from apps.accounts.models import SYSTEM_ID, User
from apps.commands import events, pumps
from apps.commands.models import Lockout, Reason
from apps.commands.safety import Refused
from apps.core.envelope import Cause
from apps.core.publishing import Event, publish
from apps.devices import access
from apps.devices.events import SimChanged
from apps.devices.models import Device, DeviceKind

STAFF_ONLY = (Lockout.Kind.BURN, Lockout.Kind.SIM_CHANGE, Lockout.Kind.RESTORE)


def open_for_device(device_id: str) -> QuerySet[Lockout]:
    """Return the device's lock-outs that have not been cleared."""
    return Lockout.objects.filter(station__device=device_id, clear_time=None)


def add_for_maintenance(device_id: str, note: str, by: User) -> Lockout:
    with pumps.locked_one(device_id) as pump:
        if pump.is_weather_station:
            raise Refused(Reason.NO_PUMP)
        return pump.lock_out(Lockout.Kind.MAINTENANCE, note, by=by.pk)


def add(device_id: str, kind: Lockout.Kind, note: str = "", trace_id: str = "") -> None:
    with pumps.locked_one(device_id) as pump:
        pump.lock_out(kind, note, trace_id=trace_id)


def clear(lockout: Lockout, by: User) -> None:
    with pumps.locked_one(lockout.device_id) as pump:
        if not access.has_unlimited_access(by, "commands.change_lockout"):
            if lockout.kind in STAFF_ONLY:
                raise Refused(Reason.FORBIDDEN, _("Staff clear this kind of lock-out."))
            if not access.may_command(by, lockout.device_id):
                raise Refused(Reason.FORBIDDEN)
        for each in pump.open_lockouts:
            if each.pk == lockout.pk:
                pump.clear(each, by.pk)


def clear_kind(device_ids: Collection[str], kind: Lockout.Kind, by: int = SYSTEM_ID) -> None:
    with pumps.locked(device_ids) as controllers:
        for pump in controllers.values():
            pump.clear_all(kind, by)


def after_sim_changes(changes: Iterable[Event]) -> None:
    """Lock out, in the transaction that moves the SIM, each device whose calls may now reach another motor."""
    trace_ids = {
        device_id: change.cause.trace_id
        for change in changes
        if isinstance(change, SimChanged)
        for device_id in filter(None, (change.device_id, change.taken_from))
    }
    if trace_ids:
        with pumps.locked(trace_ids) as controllers:
            for device_id, pump in controllers.items():
                pump.lock_out(Lockout.Kind.SIM_CHANGE, trace_id=trace_ids[device_id])


def after_restore(backup_time: datetime) -> int:
    """Lock out every pump, as a backup lacks the later lock-outs, stops and swaps. Return the number of pumps."""
    device_ids = Device.objects.exclude(kind=DeviceKind.WEATHER_STATION).values_list("pk", flat=True)
    with pumps.locked(list(device_ids)) as controllers:
        for pump in controllers.values():
            pump.lock_out(Lockout.Kind.RESTORE, f"{backup_time:%Y-%m-%d %H:%M %Z}")
        publish(events.Restored(Cause(), backup_time=backup_time, pumps=len(controllers)))
    return len(controllers)


def open_after_restore() -> QuerySet[Lockout]:
    return Lockout.objects.filter(kind=Lockout.Kind.RESTORE, clear_time=None)


def release_fleet(by: int = SYSTEM_ID) -> int:
    device_ids = list(open_after_restore().values_list("station__device", flat=True))
    clear_kind(device_ids, Lockout.Kind.RESTORE, by)
    return len(device_ids)
