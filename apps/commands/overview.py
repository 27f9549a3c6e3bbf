"""What people are shown of a pump: whether it runs, what is pending, when it stops, and why it may not start."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from apps.commands import pumps, safety
from apps.commands.control import changes
from apps.commands.controller import Controller
from apps.commands.models import START
from apps.commands.safety import Refused
from apps.rules.transitions import Group

STATES = {True: "running", False: "off", None: "unknown"}


@dataclass(frozen=True)
class Overview:
    is_running: bool | None
    report_time: datetime | None
    start_pending: bool
    stop_pending: bool
    stop_delivered: bool
    stops_at: datetime | None
    may_start_at: datetime | None
    blocked_by: list[Refused]

    @property
    def state(self) -> str:
        return STATES[self.is_running]


def describe_pumps(device_ids: Collection[str], now: datetime) -> dict[str, Overview]:
    """Weather stations are left out."""
    found = [pump for pump in pumps.read(device_ids).values() if not pump.is_weather_station]
    groups = safety.load_supply_groups(found)
    return {pump.device_id: _describe(pump, groups, now) for pump in found}


def planned_ends(device_id: str) -> dict[str, datetime]:
    """Return the end times of the current run and of the queued starts, by the trace id of their requests."""
    pump = pumps.read([device_id])[device_id]
    ends = {str(start.trace_id): start.end_time for start in pump.waiting(START) if start.end_time}
    if (run := pump.state.run) and run.ends_at and run.end_origin:
        ends[run.end_origin.trace_id] = run.ends_at
    return ends


def _describe(pump: Controller, groups: Mapping[str, list[Group]], now: datetime) -> Overview:
    def local(time: datetime | None) -> datetime | None:
        return time.astimezone(ZoneInfo(pump.settings.time_zone)) if time else None

    state = pump.state
    return Overview(
        is_running=state.reports_running(now),
        report_time=local(state.report.made) if state.report else None,
        start_pending=any(command.command_id == START for command in pump.commands),
        stop_pending=state.stop is not None,
        stop_delivered=state.stop is not None and state.stop.is_acked,
        stops_at=local(_stops_at(pump)),
        may_start_at=local(_may_start_at(pump, now)),
        blocked_by=list(safety.start_blockers(pump, groups, now)),
    )


def _stops_at(pump: Controller) -> datetime | None:
    run = pump.state.run
    if (starts := pump.waiting(START)) and not (run and run.is_resuming):
        latest = max(filter(None, (start.end_time for start in starts)), default=None)
        return changes.end_after_start(pump.state, pump.settings, latest)
    return run.ends_at if run and not pump.state.stop else None


def _may_start_at(pump: Controller, now: datetime) -> datetime | None:
    """When the pump's rest, and a lock-out that clears itself, will be over."""
    times = [pump.state.rest_ends_at(pump.settings, now)]
    if pump.state.supply_good_since and any(lockout.clears_itself for lockout in pump.open_lockouts):
        times.append(pump.state.supply_good_since + pump.settings.rest)
    return max(filter(None, times), default=None)
