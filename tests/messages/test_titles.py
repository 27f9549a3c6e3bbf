"""The title of a message with several notices counts the things that it names."""

import pytest
from django.utils import timezone

from apps.actions import handlers
from apps.commands import events as commands
from apps.commands.models import Reason
from apps.core.envelope import Cause
from apps.core.publishing import publish
from apps.observer import events
from apps.observer.tasks import watch

OVER = {"variable": "VRMS_R", "operator": ">", "threshold": 250}


def titles(person):
    return [(message["title"], len(message["notices"])) for message in person.inbox()]


@pytest.mark.parametrize(("waits", "title"), [([0], "2 alarms"), ([60, 120], "2 alarms that nobody has acknowledged")])
def test_an_alarm_counts_once_however_often_it_triggers_or_escalates(qapu, pump, waits, title):
    steps = [{"channel": "inbox", "unacknowledged_sec": seconds} for seconds in waits]
    for name in ("High", "Too high"):
        pump.watch(OVER, name=name, actions=steps, multi_trigger=True)
    for volts in (260, 261):
        pump.send_status(VRMS_R=volts)
    qapu.wait(seconds=120)
    assert titles(pump.owner) == [(title, 4)]


def test_a_command_counts_once_however_many_problems_it_has(pump):
    for command_id in (1, 12):
        stop = {"command_id": command_id, "command": "stop", "source": "api", "parameters": {}}
        stop |= {"cause": Cause.of_device(pump.id), "author_id": pump.owner.user.pk}
        for reason in (Reason.UNREACHABLE, Reason.NOT_FOLLOWED):
            handlers.on_command_overdue(commands.Overdue(status="queued", reason=reason, **stop))
        handlers.on_command_failed(commands.Failed(status="nacked", reason=Reason.NACKED, **stop))
    assert titles(pump.owner) == [("Problems with 2 commands", 6)]


def test_an_alert_counts_once_although_it_is_raised_in_two_hours(qapu):
    operator, now = qapu.add_person(is_superuser=True), timezone.now()
    qapu.clock.shift(now.replace(minute=59) - now)
    for _ in range(2):
        publish(events.Stalled(Cause(), lag_sec=200), events.DiskFilling(Cause(), free_pct=5))
        watch()
        qapu.clock.shift(120)
    assert titles(operator) == [("Qapu has 2 alerts", 4)]
