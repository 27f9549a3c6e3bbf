import pytest

from apps.pipeline.tasks import check_silence
from apps.rules.models import DeviceRuleState
from tests.support.packets import minutes, packet

SILENT = {"kind": "silence", "operator": ">=", "threshold": 600}


@pytest.fixture
def wait(clock):
    def tick_through(first, last):
        for minute in range(first, last + 1):
            clock.move_to(minutes(minute), tick=False)
            check_silence()

    return tick_through


def test_silence_triggers_once_and_the_next_packet_resets_it_however_old_it_is(device, wait):
    device.watch(SILENT, notify_on_reset=True)
    device.send(AT=1)
    wait(0, 15)
    device.send(minutes(-600), AT=1)
    assert device.alarms() == [("trigger", 10), ("reset", 15)]
    assert device.actions() == ["triggered", "reset"]


def test_a_duplicate_shows_that_the_device_is_alive(device, wait):
    device.watch(SILENT)
    device.send(AT=1)
    wait(0, 11)
    device.send(AT=1)
    wait(12, 13)
    assert device.alarms() == [("trigger", 10), ("reset", 12)]


@pytest.mark.parametrize("check_comes_first", [True, False])
def test_a_check_and_a_packet_at_the_same_moment_leave_no_open_alarm(qapu, device, wait, clock, check_comes_first):
    device.watch(SILENT)
    device.send(AT=1)
    wait(0, 9)
    clock.move_to(minutes(10), tick=False)
    steps = [check_silence, lambda: qapu.accept(packet(device.id, minutes(10), AT=2))]
    for step in steps if check_comes_first else steps[::-1]:
        step()
    qapu.settle()
    assert not DeviceRuleState.objects.filter(is_active=True).exists()
    assert qapu.call("get", device.path)["state"] == "online"
    assert len(device.alarms()) == (2 if check_comes_first else 0)


def test_an_hours_outage_alerts_the_operator_once_and_no_customer(qapu, wait):
    back, gone = qapu.add_device(), qapu.add_device()
    back.watch(SILENT, all_devices=True)
    for device in (back, gone):
        device.send(AT=1)
    wait(0, 1)
    wait(61, 68)
    back.report(minutes(68), AT=1)
    assert back.alarms() == []
    assert gone.alarms() == []
    assert len(qapu.events("system.outage.detected")) == 1
    wait(69, 72)
    assert back.alarms() == []
    assert gone.alarms() == [("trigger", 71)]


def test_a_whole_fleet_that_falls_silent_alerts_the_operator_once_and_no_customer(qapu, wait):
    back, gone, *_ = fleet = [qapu.add_device() for _ in range(20)]
    back.watch(SILENT | {"threshold": 2400}, all_devices=True)
    qapu.upload([packet(device.id, AT=1) for device in fleet])
    wait(0, 50)
    assert gone.alarms() == []
    assert len(qapu.events("system.fleet.silent")) == 1
    back.report(minutes(50), AT=1)
    wait(51, 70)
    back.report(minutes(70), AT=1)
    wait(71, 92)
    assert back.alarms() == []
    assert gone.alarms() == [("trigger", 90)]


def test_a_fleet_that_reports_on_the_hour_still_has_its_silent_device_found(qapu, wait):
    gone, *fleet = [qapu.add_device() for _ in range(21)]
    gone.watch(SILENT | {"threshold": 3900})
    gone.send(AT=1)
    for hour in range(3):
        qapu.upload([packet(device.id, minutes(60 * hour), AT=1) for device in fleet])
        wait(60 * hour, 60 * hour + 60)
    assert gone.alarms() == [("trigger", 125)]
    assert len(qapu.events("system.fleet.silent")) == 1


def test_an_outage_does_not_end_an_alarm_that_was_open(device, wait):
    device.watch(SILENT)
    device.send(AT=1)
    wait(0, 10)
    wait(70, 72)
    assert device.alarms() == [("trigger", 10)]


def test_silence_combines_with_the_last_known_values(qapu, wait):
    running, stopped = qapu.add_device(), qapu.add_device()
    pump_runs = {"kind": "bit", "variable": "STATUS", "bit": 0, "operator": "==", "threshold": 1}
    running.watch(SILENT, pump_runs, all_devices=True)
    running.send(STATUS=15)
    stopped.send(STATUS=14)
    wait(0, 11)
    assert running.alarms() == [("trigger", 10)]
    assert stopped.alarms() == []


@pytest.mark.parametrize(("payload", "last"), [({"VRMS_R": 270}, "trigger"), ({"VRMS_R": 230}, "reset"), ({}, "reset")])
def test_a_group_of_silence_or_a_value_is_judged_on_both_when_the_device_returns(device, wait, payload, last):
    device.watch(SILENT, ("VRMS_R", ">", 250), match_type="any", cooldown_sec=3600)
    device.send(VRMS_R=230)
    wait(0, 11)
    device.report(minutes(11), **payload)
    assert device.alarms()[-1][0] == last
