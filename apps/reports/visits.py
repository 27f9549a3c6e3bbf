"""Finds the devices that someone should go and look at, with the reasons. Its number of queries is fixed."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple, TypedDict
from zoneinfo import ZoneInfo

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts import staff
from apps.accounts.models import User
from apps.core.models import LoggedEvent, Topic
from apps.devices.models import Device
from apps.telemetry import latest, statistics
from apps.telemetry.history import BEGINNING
from apps.telemetry.latest import Latest
from apps.telemetry.models import DayWindow, SensorFault
from apps.telemetry.shares import LONGEST_GAP
from apps.telemetry.statistics import Summary
from apps.wells import efficiency

WEAK_BATTERY_PCT = 20
WEAK_SIGNAL = 100  # RSSI has no sign, so this is -100 dBm.
LOOK_BACK = timedelta(days=30)
ALERTS_KEPT = timedelta(days=90)
NEGATIVE_ENERGY = "synth.energy.negative.v1"  # The pipeline, which publishes it, is a higher layer.
VARIABLES = ["B_SOC", "RSSI", "AE_DELTA", "AE_PARTIAL"]
CODES = ["SILENT", "SENSOR_FAULT", "WEAK_BATTERY", "WEAK_SIGNAL", "REVERSED_TRANSFORMER", "FALLING_EFFICIENCY"]


class Reason(TypedDict):
    code: str
    message: str
    since: datetime


class Visit(TypedDict):
    device_id: str
    name: str
    reasons: list[Reason]


class KnownDevice(NamedTuple):
    pk: str
    name: str
    time_zone: str
    owned_since: datetime | None
    create_time: datetime
    last_seen: datetime | None


class Finding(NamedTuple):
    device_id: str
    code: str
    message: str
    since: datetime


def needed(devices: QuerySet[Device], user: User) -> list[Visit]:
    """Return the active devices that need a visit. The one that has waited longest is first."""
    active = devices.filter(is_active=True)
    # A fleet has too many devices to build a model of each, or to send all their ids back in each query.
    rows = active.values_list("pk", "name", "time_zone", "owned_since", "create_time", "contact__last_seen")
    known = {row[0]: KnownDevice(*row) for row in rows}
    device_ids = active.values_list("pk", flat=True)
    newest = latest.load(known, VARIABLES)
    now = timezone.now()
    findings = [
        *(each for device in known.values() for each in _silence(device, now)),
        *_sensor_faults(device_ids),
        *_weak_batteries(newest, now),
        *_weak_signals(newest, now),
        *_reversed_transformers(device_ids, newest, now),
        *_falling_efficiencies(device_ids),
    ]
    sees_all = staff.sees_all(user, Device)
    reasons: dict[str, list[Reason]] = defaultdict(list)
    for device_id, code, message, since in findings:
        if not (device := known.get(device_id)):  # It was added or made active after the first query.
            continue
        since = since if sees_all else max(since, device.owned_since or BEGINNING)
        reasons[device_id].append(
            Reason(code=code, message=message, since=since.astimezone(ZoneInfo(device.time_zone)))
        )
    order = sorted(reasons, key=lambda device_id: (min(each["since"] for each in reasons[device_id]), device_id))
    return [Visit(device_id=device_id, name=known[device_id].name, reasons=reasons[device_id]) for device_id in order]


def _silence(device: KnownDevice, now: datetime) -> Iterator[Finding]:
    since = device.last_seen or device.create_time
    if now - since > LONGEST_GAP:
        message = _("It has stopped sending packets.") if device.last_seen else _("It has never sent a packet.")
        yield Finding(device.pk, "SILENT", message, since)


def _sensor_faults(device_ids: Collection[str]) -> Iterator[Finding]:
    """A fault has lasted since the sensor's last good reading, or since it was first noted."""
    faults = list(SensorFault.objects.filter(device__in=device_ids).order_by("variable"))
    newest = latest.load({fault.device_id for fault in faults}, {fault.variable for fault in faults})
    for fault in faults:
        good = newest[fault.device_id].get(fault.variable)
        if not good or fault.device_time.timestamp() >= good[0]:
            message = _("The sensor of {variable} gives no valid reading.").format(variable=fault.variable)
            since = _time(good[0]) if good else min(fault.create_time, fault.device_time)
            yield Finding(fault.device_id, "SENSOR_FAULT", message, since)


def _weak_batteries(newest: Mapping[str, Latest], now: datetime) -> Iterator[Finding]:
    for device_id, since in _weak_since("B_SOC", lambda percent: percent < WEAK_BATTERY_PCT, newest, now).items():
        time, percent, *_rest = newest[device_id]["B_SOC"]
        message = _("Its battery's charge is down to {percent} percent.").format(percent=round(percent))
        yield Finding(device_id, "WEAK_BATTERY", message, since or _time(time))


def _weak_signals(newest: Mapping[str, Latest], now: datetime) -> Iterator[Finding]:
    """A signal comes and goes, so one weak reading is not enough."""
    for device_id, since in _weak_since("RSSI", lambda rssi: rssi >= WEAK_SIGNAL, newest, now).items():
        if since:
            message = _("Its signal is weak, at {dbm} dBm.").format(dbm=-round(newest[device_id]["RSSI"][1]))
            yield Finding(device_id, "WEAK_SIGNAL", message, since)


def _weak_since(
    variable: str, is_weak: Callable[[float], bool], newest: Mapping[str, Latest], now: datetime
) -> dict[str, datetime | None]:
    """For each device whose newest value is weak, find since when its days' means have been, if the last one is."""
    weak = [device_id for device_id, own in newest.items() if variable in own and is_weak(own[variable][1])]
    found: dict[str, datetime | None] = dict.fromkeys(weak)
    for device_id, days in _recent_days(weak, [variable], now - LOOK_BACK).items():
        summaries = [day[variable] for day in days if variable in day]
        if run := list(takewhile(lambda each: is_weak(each.total / each.count), summaries)):
            found[device_id] = _time(run[-1].first_time)
    return found


def _reversed_transformers(
    device_ids: Collection[str], newest: Mapping[str, Latest], now: datetime
) -> Iterator[Finding]:
    """An idle pump shows nothing, so a transformer counts as reversed until energy is booked whole again."""
    events = LoggedEvent.objects.filter(topic=Topic.ALERTS, event=NEGATIVE_ENERGY, device_id__in=device_ids)
    events = events.filter(envelope__data__variable__startswith="AE")
    alerts: dict[str, list[tuple[datetime, str]]] = defaultdict(list)
    for event in events.filter(create_time__gte=now - ALERTS_KEPT):
        time = datetime.fromisoformat(event.envelope["context"]["device_time"])
        alerts[str(event.device_id)].append((time, event.envelope["data"]["variable"]))
    recent = _recent_days(alerts, ["AE_DELTA", "AE_PARTIAL"], now - ALERTS_KEPT)
    for device_id, own in alerts.items():
        booked_whole = _last_booked_whole(newest[device_id], recent[device_id])
        if current := [(time, variable) for time, variable in own if time.timestamp() > booked_whole]:
            variables = ", ".join(sorted({variable for _when, variable in current}))
            message = _("{variables} is negative, so a current transformer may be reversed.")
            yield Finding(device_id, "REVERSED_TRANSFORMER", message.format(variables=variables), min(current)[0])


def _last_booked_whole(newest: Latest, days: Sequence[Mapping[str, Summary]]) -> float:
    """Return when the pump last used energy of which nothing was left out, in seconds since 1970."""
    time, kwh, *_rest = newest.get("AE_DELTA", (0, 0))
    marked_time, is_marked, *_rest = newest.get("AE_PARTIAL", (0, 0))
    if kwh > 0 and not (is_marked and marked_time >= time):
        return time
    for day in days:
        energy, marks = day.get("AE_DELTA"), day.get("AE_PARTIAL")
        if energy and energy.total > 0 and not (marks and marks.total):
            return energy.last_time
    return 0


def _falling_efficiencies(device_ids: Collection[str]) -> Iterator[Finding]:
    for device_id, decline in efficiency.falling(device_ids).items():
        message = _("A m³ takes {percent} percent more energy than it used to.").format(percent=round(decline.percent))
        yield Finding(device_id, "FALLING_EFFICIENCY", message, decline.since)


def _recent_days(
    device_ids: Collection[str], variables: Sequence[str], since: datetime
) -> dict[str, list[dict[str, Summary]]]:
    """Return these variables of each device's last days, newest first."""
    windows = DayWindow.objects.filter(device__in=device_ids, start__gte=since.date()).order_by("-start")
    days = defaultdict(list)
    for device_id, content in windows.exclude(statistics=None).values_list("device_id", "statistics"):
        found = [each for variable in variables for each in statistics.decode_only(content or b"", variable).items()]
        days[device_id].append(dict(found))
    return days


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
