import pytest

from tests.support.packets import minutes, packet


@pytest.fixture
def pump(device):
    device.watch(("IRMS_R", ">", 100), notify_on_reset=True)
    return device


def arrive(pump, at, made, amps):
    pump.qapu.clock.move_to(minutes(at), tick=False)
    pump.send(minutes(made), IRMS_R=amps)


def test_a_packet_older_than_the_last_evaluated_one_is_not_evaluated(pump):
    pump.send(minutes(0), IRMS_R=50)
    pump.send(minutes(-5), IRMS_R=150)
    assert pump.alarms() == []
    assert pump.series("IRMS_R") == [150, 50]


def test_a_packet_six_hours_late_is_recorded_and_causes_no_action(pump):
    pump.send(minutes(-360), IRMS_R=150)
    pump.send(minutes(0), IRMS_R=50)
    assert [(event["type"], event["historical"]) for event in pump.rule_events()] == [
        ("trigger", True),
        ("reset", False),
    ]
    assert pump.actions() == []


def test_a_historical_trigger_acts_once_on_the_first_live_packet_that_confirms_it(qapu, pump):
    pump.upload((minutes(minute), {"IRMS_R": 150}) for minute in (-360, -16, -15, 0))
    assert pump.alarms() == [("trigger", -360)]
    assert pump.actions() == ["triggered"]
    released = qapu.events("rule.triggered")[-1]["data"]
    assert released["released"] is True
    assert released["rule_event_id"] == pump.rule_events()[0]["id"]


def test_a_clock_that_is_always_three_hours_behind_does_not_silence_the_alarms(qapu, pump):
    for at, amps in [(0, 50), (10, 50), (20, 50), (30, 150), (40, 50)]:
        arrive(pump, at, at - 180, amps)
    assert pump.actions() == ["triggered", "reset"]
    assert [event["data"] for event in qapu.events("device.clock.behind")] == [{"behind_sec": 10800}]


def test_a_really_late_packet_from_such_a_clock_is_still_historical(pump):
    for at in (0, 10, 20):
        arrive(pump, at, at - 180, 50)
    arrive(pump, 400, 30 - 180, 150)
    assert len(pump.alarms()) == 1
    assert pump.actions() == []


@pytest.mark.parametrize("made", [lambda at: at - 180, lambda at: -60], ids=["jumps back", "stops"])
def test_a_clock_that_goes_wrong_is_recognised_within_three_packets(qapu, pump, made):
    arrive(pump, -60, -60, 50)
    for at in (0, 10, 20, 30):
        arrive(pump, at, made(at), 150 + at)
    assert pump.actions() == ["triggered"]
    assert len(qapu.events("device.clock.behind")) == 1


@pytest.mark.parametrize("arrivals", [(0, 0, 0, 0), (0, 3, 6, 9)], ids=["at once", "slowly"])
def test_a_backlog_is_not_taken_for_a_wrong_clock(qapu, pump, arrivals):
    for index, at in enumerate(arrivals):
        arrive(pump, at, -360 + 10 * index, 150)
    assert pump.actions() == []
    assert qapu.events("device.clock.behind") == []


def test_a_device_without_a_clock_is_live(pump):
    pump.send(None, IRMS_R=150)
    assert pump.actions() == ["triggered"]


def test_a_wrong_clock_is_recognised_in_a_device_that_uploads_two_packets_at_a_time(qapu, pump):
    for at, amps in [(0, 50), (20, 50), (40, 50), (60, 150)]:
        qapu.clock.move_to(minutes(at), tick=False)
        pump.upload((minutes(at - 180 - earlier), {"IRMS_R": amps}) for earlier in (10, 0))
    assert pump.actions() == ["triggered"]
    assert len(qapu.events("device.clock.behind")) == 1


def test_a_clock_that_is_just_short_of_too_late_does_not_silence_the_alarms(qapu, pump):
    for at in (0, 10, 20):
        qapu.clock.move_to(minutes(at), tick=False)
        qapu.accept(packet(pump.id, minutes(at - 14.99), IRMS_R=150))
        qapu.wait(seconds=2)
    assert pump.actions() == ["triggered"]


def test_with_a_clock_that_has_stopped_a_duration_runs_on_the_time_of_receipt(device):
    device.watch({"variable": "IRMS_R", "operator": ">", "threshold": 100, "duration_sec": 600})
    for at in (0, 10, 20, 30, 40, 50):
        arrive(device, at, -60, at if at < 30 else 150 + at)
    assert device.alarms() == [("trigger", 40)]
    assert device.actions() == ["triggered"]


def test_a_duration_is_not_cut_short_at_the_moment_that_a_clock_is_found_to_have_stopped(device):
    device.watch({"variable": "IRMS_R", "operator": ">", "threshold": 100, "duration_sec": 600})
    for at in range(0, 31, 3):
        arrive(device, at, 0, at if at < 15 else 150 + at)
    assert device.alarms() == [("trigger", 30)]
