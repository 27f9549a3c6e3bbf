"""Builds the device list's rows, with each device's state, last values and open alarms, in a few queries."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Exists, F, OuterRef, QuerySet, Subquery
from django.utils import timezone

from apps.accounts.models import User
from apps.actions.alarms import open_alarms
from apps.api import errors
from apps.commands import overview
from apps.commands.models import Lockout
from apps.devices import access, addresses
from apps.devices.models import Device, Placement
from apps.telemetry import latest

DEFAULT_VARIABLES = ("STATUS", "VRMS_A", "IRMS_A", "P_TOT", "WPOUT", "AT", "AH", "B_SOC")
OWNER_SETTINGS = ["name", "time_zone", "ct_ratio", "energy_mode", "rain_mode"]
OWNER_SETTINGS += ["resume_after_power_cut", "notify_offline"]
STAFF_SETTINGS = ["project", "max_power_kw", "rest_sec", "start_sec", "failed_inputs", "rules_may_start", "is_active"]
DEVICE_FIELDS = ["device_id", *OWNER_SETTINGS, *STAFF_SETTINGS]
MAX_ALARMS = 5


def select_rows(devices: QuerySet[Device], user: User) -> QuerySet:
    return access.with_roles(devices, user).values(
        *DEVICE_FIELDS,
        "kind",
        "owned_since",
        "own_role",
        "project_role",
        last_seen=F("contact__last_seen"),
        site=Subquery(Placement.objects.filter(device=OuterRef("pk"), end_time=None).order_by().values("site")),
        locked_out=Exists(Lockout.objects.filter(station__device=OuterRef("pk"), clear_time=None)),
    )


def complete(rows: Sequence[dict[str, Any]], user: User, variables: Collection[str] | None) -> list[dict[str, Any]]:
    """Add the state, values and alarms to rows from `select_rows`. If `variables` is None, all are included."""
    device_ids = [row["device_id"] for row in rows]
    now = timezone.now()
    newest = latest.load(device_ids, variables)
    pumps = overview.describe_pumps(device_ids, now)
    alarms = defaultdict(list)
    triggered = open_alarms(user).filter(device__in=device_ids).order_by("-id")
    for device_id, *alarm in triggered.values_list("device_id", "id", "name", "time", "acknowledge_time"):
        alarms[device_id].append(dict(zip(("id", "name", "time", "acknowledge_time"), alarm, strict=True)))

    for row in rows:
        device_id = row["device_id"]
        zone = ZoneInfo(row["time_zone"])
        pump = pumps.get(device_id)
        since = None if access.has_unlimited_access(user) else row["owned_since"]
        row["role"] = access.role_of(user, row.pop("own_role"), row.pop("project_role"))
        row["state"] = _connection_state(row["last_seen"], now)
        for name in ("last_seen", "owned_since"):
            row[name] = row[name].astimezone(zone) if row[name] else None
        row["values"] = describe_values(newest[device_id], zone, since)
        row["kind"] = row["kind"] or None
        row["pump"] = of_pump(pump) if pump else None
        row["pump_running"] = pump.is_running if pump else None
        row["open_alarm_count"] = len(alarms[device_id])
        row["open_alarms"] = alarms[device_id][:MAX_ALARMS]
    return list(rows)


def _connection_state(last_seen: datetime | None, now: datetime) -> str:
    if not last_seen:
        return "never_seen"
    return "online" if now - last_seen <= addresses.MAX_ADDRESS_AGE else "silent"


def describe_values(entries: latest.Latest, zone: ZoneInfo, since: datetime | None) -> dict[str, dict[str, object]]:
    earliest = since.timestamp() if since else 0
    return {
        name: {"value": entry[1], "time": datetime.fromtimestamp(entry[0], zone)}
        for name, entry in sorted(entries.items())
        if entry[0] >= earliest
    }


def of_pump(pump: overview.Overview) -> dict[str, object]:
    names = ("state", "report_time", "start_pending", "stop_pending", "stop_delivered", "stops_at", "may_start_at")
    obstacles = [errors.fault_body(refusal) for refusal in pump.blocked_by]
    return {name: getattr(pump, name) for name in names} | {"blocked_by": obstacles}
