from datetime import datetime

from django.utils.translation import gettext_noop

from apps.core.models import Topic
from apps.core.publishing import Event
from apps.rules.transitions import RuleResult


class GroupChanged(Event):
    rule_event_id: int | None
    alarm_id: int | None
    group_id: int
    group_name: str
    time: datetime
    historical: bool  # the packet was too old to cause any step
    released: bool  # a live packet has confirmed a historical trigger
    act: bool  # whether the group's steps are due
    had_acted: bool  # whether they were done for the trigger before this
    announce: bool  # false for a reset, unless the group has `notify_on_reset`
    masked: bool  # the device's PUBLISH register has the group's bit clear
    is_protection: bool = False
    rules: list[RuleResult]


class Triggered(GroupChanged, name="rule.triggered.v1", service="rule", topic=Topic.EVENT):
    """A group triggered or, with `data.released`, a historical trigger proved still true on a live packet."""


class Reset(GroupChanged, name="rule.reset.v1", service="rule", topic=Topic.EVENT):
    """A triggered group became false."""


class Blind(Event, name="rule.blind.v1", service="rule", topic=Topic.EVENT):
    """A group has lacked values for three packets and 65 minutes."""

    group_id: int
    group_name: str
    variables: list[str]


class ClockBehind(Event, name="device.clock.behind.v1", service="rule", topic=Topic.ALERTS):
    meaning = gettext_noop("A device's clock or time zone is wrong; its packets count as live.")
    behind_sec: int


class Outage(Event, name="system.outage.detected.v1", service="rule", topic=Topic.ALERTS):
    meaning = gettext_noop("Qapu was not running; silence is counted from its return.")
    start: datetime
    end: datetime


class FleetSilent(Event, name="system.fleet.silent.v1", service="rule", topic=Topic.ALERTS):
    meaning = gettext_noop("No device reports any more. Check the web server and the APN.")
    since: datetime
