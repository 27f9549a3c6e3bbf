"""What people are shown of a pump: whether it runs, what is pending, when it stops, and why it may not start."""

from collections.abc import Collection, Mapping
from datetime import datetime
from zoneinfo import ZoneInfo

from apps.commands import limits, pumps, safety
from apps.commands.control import changes
from apps.commands.controller import Controller
from apps.commands.models import START
from apps.commands.safety import Refused
from apps.rules.transitions import Group

STATES = {True: "running", False: "off", None: "unknown"}


class Overview:
    def __init__(
        self, pump: Controller, groups: Mapping[str, list[Group]], limited: list[Refused], now: datetime
    ) -> None:
        def local(time: datetime | None) -> datetime | None:
            return time.astimezone(ZoneInfo(pump.settings.time_zone)) if time else None

        report, stop = pump.state.report, pump.state.stop
        self.is_running = pump.state.reports_running(now)
        self.state = STATES[self.is_running]
        self.report_time = local(report.made) if report else None
        self.start_pending = any(command.command_id == START for command in pump.commands)
        self.stop_pending = stop is not None
        self.stop_delivered = stop is not None and stop.is_acked
        self.stops_at = local(_stops_at(pump))
        self.may_start_at = local(_may_start_at(pump, now))
        self.blocked_by = [*safety.start_blockers(pump, groups, now), *limited]
        turn = pump.state.turn
        self.for_user, self.field = (turn.user_id, turn.field) if turn else (None, "")


def describe_pumps(device_ids: Collection[str], now: datetime) -> dict[str, Overview]:
    """Weather stations are left out."""
    found = [pump for pump in pumps.read(device_ids).values() if not pump.is_weather_station]
    groups = safety.load_supply_groups(found)
    limited = limits.blockers([pump.device_id for pump in found], now)
    return {pump.device_id: Overview(pump, groups, limited[pump.device_id], now) for pump in found}


def planned_ends(device_id: str) -> dict[str, datetime]:
    """Return the end times of the current run and of the queued starts, by the trace id of their requests."""
    pump = pumps.read([device_id])[device_id]
    ends = {str(start.trace_id): start.end_time for start in pump.waiting(START) if start.end_time}
    if (run := pump.state.run) and run.ends_at and run.end_origin:
        ends[run.end_origin.trace_id] = run.ends_at
    return ends


def _stops_at(pump: Controller) -> datetime | None:
    run = pump.state.run
    if (starts := pump.waiting(START)) and not (run and run.is_resuming):
        latest = max(filter(None, (start.end_time for start in starts)), default=None)
        end = changes.end_after_start(pump.state, pump.settings, latest, starts[-1].for_user_id)
        return min(filter(None, [end, starts[-1].latest_end]), default=None)
    return run.stops_at if run and not pump.state.stop else None


def _may_start_at(pump: Controller, now: datetime) -> datetime | None:
    """When the pump's rest, and a lock-out that clears itself, will be over."""
    times = [pump.state.rest_ends_at(pump.settings, now)]
    if pump.state.supply_good_since and any(lockout.clears_itself for lockout in pump.open_lockouts):
        times.append(pump.state.supply_good_since + pump.settings.rest)
    return max(filter(None, times), default=None)
