"""Backtests a group on many devices, and counts its triggers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple

from django.db.models import QuerySet

from apps.devices.models import Device
from apps.rules import backtest
from apps.rules.models import RuleGroup
from apps.rules.transitions import RuleResult, Transition

LISTED_TRIGGERS = 100
Bounds = Callable[[tzinfo], tuple[datetime | None, datetime | None]]


class Limit(NamedTuple):
    """No further device is begun once either is reached."""

    devices: int
    packets: int


@dataclass
class Trigger:
    device: Device
    time: datetime
    rules: list[RuleResult]
    reset_time: datetime | None = None


@dataclass
class DeviceResult:
    device: Device
    result: backtest.BacktestResult
    triggers: list[Trigger]


@dataclass
class FleetResult:
    limit: Limit
    all_devices: int
    tested: list[DeviceResult] = field(default_factory=list)

    @property
    def last_day(self) -> date:
        return (self.tested[0].result.end - timedelta.resolution).date()

    @property
    def packets(self) -> int:
        return sum(each.result.packets for each in self.tested)

    @property
    def triggers(self) -> int:
        return sum(len(each.triggers) for each in self.tested)

    @property
    def is_truncated(self) -> bool:
        return any(each.result.truncated for each in self.tested)

    @property
    def latest_triggers(self) -> list[Trigger]:
        triggers = [trigger for each in self.tested for trigger in each.triggers]
        return sorted(triggers, key=lambda trigger: trigger.time, reverse=True)[:LISTED_TRIGGERS]


def run(group: RuleGroup, devices: QuerySet[Device], limit: Limit, bounds: Bounds | None = None) -> FleetResult:
    """`bounds` gives the period in a device's zone. Without it, the period is the last 30 days."""
    fleet = FleetResult(limit, devices.count())
    for device in devices.order_by("name", "pk")[: limit.devices]:
        if fleet.packets >= limit.packets:
            break
        start, end = bounds(device.zone) if bounds else (None, None)
        result = backtest.run(group, device, start, end)
        fleet.tested.append(DeviceResult(device, result, _triggers(device, result)))
    fleet.tested.sort(key=lambda each: -len(each.triggers))
    return fleet


def _triggers(device: Device, result: backtest.BacktestResult) -> list[Trigger]:
    """A reset ends every trigger since the last one, as a group may trigger again while it stays true."""
    triggers: list[Trigger] = []
    reset_time = None
    for event in reversed(result.events):
        if event["type"] == Transition.RESET.value:
            reset_time = event["time"]
        elif event["type"] == Transition.TRIGGER.value:
            triggers.append(Trigger(device, event["time"], event["rules"], reset_time))
    return triggers
