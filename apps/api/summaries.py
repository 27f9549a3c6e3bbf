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
from apps.devices import access, addresses, names
from apps.devices.models import Device, Placement
from apps.telemetry import latest, staleness

DEFAULT_VARIABLES = ("STATUS", "VRMS_A", "IRMS_A", "P_TOT", "WPOUT", "AT", "AH", "B_SOC")
OWNER_SETTINGS = ["name", "time_zone", "ct_ratio", "energy_mode", "rain_mode"]
OWNER_SETTINGS += ["resume_after_power_cut", "notify_offline"]
STAFF_SETTINGS = ["project", "max_power_kw", "rest_sec", "start_sec", "failed_inputs", "rules_may_start", "is_active"]
DEVICE_FIELDS = ["device_id", *OWNER_SETTINGS, *STAFF_SETTINGS]
MAX_ALARMS = 5
COORDINATES = ("Latitude", "Longitude")
IS_LOCKED_OUT = Exists(Lockout.objects.filter(station__device=OuterRef("pk"), clear_time=None))


def select_rows(devices: QuerySet[Device], user: User) -> QuerySet:
    placement = Placement.objects.filter(device=OuterRef("pk"), end_time=None).order_by()
    return access.with_roles(devices, user).values(
        *DEVICE_FIELDS,
        "kind",
        "owned_since",
        "own_role",
        "project_role",
        last_seen=F("contact__last_seen"),
        site=Subquery(placement.values("site")),
        latitude=Subquery(placement.values("site__latitude")),
        longitude=Subquery(placement.values("site__longitude")),
        locked_out=IS_LOCKED_OUT,
    )


def complete(rows: Sequence[dict[str, Any]], user: User, variables: Collection[str] | None) -> list[dict[str, Any]]:
    """Add the state, values and alarms to rows from `select_rows`. If `variables` is None, all are included."""
    device_ids = [row["device_id"] for row in rows]
    now = timezone.now()
    newest = latest.load(
        device_ids, None if variables is None else {*variables, *COORDINATES, *staleness.needed_to_judge(variables)}
    )
    pumps = overview.describe_pumps(device_ids, now)
    irrigators = names.names_for(user, [pump.for_user for pump in pumps.values()])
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
        _localize(row, ("last_seen", "owned_since"), zone)
        entries = entries_since(newest[device_id], since)
        row["values"] = describe_values(entries, variables, zone, pump, now)
        if row["latitude"] is None or row["longitude"] is None:
            row["latitude"], row["longitude"] = _reported_position(entries)
        row["kind"] = row["kind"] or None
        name = irrigators.get(pump.for_user) if pump and pump.for_user else None
        row["pump"] = of_pump(pump, name) if pump else None
        row["pump_running"] = pump.is_running if pump else None
        row["open_alarm_count"] = len(alarms[device_id])
        row["open_alarms"] = alarms[device_id][:MAX_ALARMS]
        for alarm_row in row["open_alarms"]:
            _localize(alarm_row, ("time", "acknowledge_time"), zone)
    return list(rows)


def _localize(row: dict[str, Any], fields: Collection[str], zone: ZoneInfo) -> None:
    for name in fields:
        row[name] = row[name].astimezone(zone) if row[name] else None


def _reported_position(entries: latest.Latest) -> tuple[float, float] | tuple[None, None]:
    """A receiver without a fix reports 0, 0."""
    position = [entries[name][1] for name in COORDINATES if name in entries]
    return (position[0], position[1]) if len(position) == 2 and any(position) else (None, None)


def _connection_state(last_seen: datetime | None, now: datetime) -> str:
    if not last_seen:
        return "never_seen"
    return "online" if now - last_seen <= addresses.MAX_ADDRESS_AGE else "silent"


def entries_since(entries: latest.Latest, since: datetime | None) -> latest.Latest:
    earliest = since.timestamp() if since else 0
    return {name: entry for name, entry in entries.items() if entry[0] >= earliest}


def describe_values(
    entries: latest.Latest,
    variables: Collection[str] | None,
    zone: ZoneInfo,
    pump: overview.Overview | None,
    now: datetime,
) -> dict[str, dict[str, object]]:
    stale = staleness.find_stale(entries, pump.is_running if pump else None, now)
    return {
        name: {"value": entry[1], "time": datetime.fromtimestamp(entry[0], zone), "stale": name in stale}
        for name, entry in sorted(entries.items())
        if variables is None or name in variables
    }


def of_pump(pump: overview.Overview, for_user_name: str | None) -> dict[str, object]:
    fields = ["state", "report_time", "start_pending", "stop_pending", "stop_delivered", "stops_at", "may_start_at"]
    fields += ["for_user", "field"]
    obstacles = [errors.fault_body(refusal) for refusal in pump.blocked_by]
    return {name: getattr(pump, name) for name in fields} | {"for_user_name": for_user_name, "blocked_by": obstacles}
