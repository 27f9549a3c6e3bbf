"""Old news stops nothing, and no time stamp keeps later packets from the rules."""

import pytest
from django.utils import timezone

from tests.pumps.wells import HOUR, OVER_CURRENT, OVER_VOLTAGE, messages
from tests.support.field import OFF, RUNS
from tests.support.packets import packet


@pytest.mark.parametrize("ahead", [290, 3 * HOUR, 400 * 24 * HOUR])
def test_a_stamp_from_the_future_does_not_hide_the_next_packets_over_current(pump, ahead):
    pump.protect(OVER_CURRENT)
    pump.shows(RUNS, age=-ahead, IRMS_R=50)
    pump.shows(RUNS, IRMS_R=150)
    assert pump.switched == ["stop"]


def test_nor_does_a_change_of_time_zone(qapu, field):
    def shows_at(local_time, amps):
        qapu.clock.shift(60)
        pump.post(RUNS, f"2026-07-14 {local_time}", IRMS_R=amps)
        field.run()

    pump = field.add_pump(time_zone="UTC")
    pump.protect(OVER_CURRENT)
    shows_at("09:01:00", 50)
    pump.owner.call("patch", pump.path, {"time_zone": "Europe/Istanbul"})
    shows_at("09:02:00", 150)
    assert pump.switched == ["stop"]


def test_a_clock_that_is_ahead_does_not_make_an_old_packet_settle_a_stop(field, pump):
    for _ in range(3):
        pump.shows(RUNS, after=60, age=-120)
    pump.go_offline()
    pump.qapu.clock.shift(60)
    pump.order("stop")
    pump.shows(OFF, after=1, age=-120 + 10)
    pump.listen()
    field.run(minutes=1)
    assert pump.switched == ["stop"]


def test_a_clock_that_is_known_to_be_behind_settles_a_stop_at_once(field):
    pump = field.add_pump()
    for _ in range(8):
        pump.shows(RUNS, after=300, age=120)
    pump.order("stop")
    pump.shows(OFF, age=120)
    assert not pump.row()["stop_pending"]


def test_a_packet_without_a_usable_stamp_settles_a_stop_only_a_minute_after_the_request(qapu, pump):
    pump.go_offline()
    pump.qapu.clock.shift(120)
    pump.order("stop")
    for seconds, is_pending in [(30, True), (31, False)]:
        qapu.clock.shift(seconds)
        pump.send_status(OFF, "2000-01-01 00:00:00", PCB_T=seconds)
        assert pump.row()["stop_pending"] is is_pending


def test_a_supply_fault_that_the_same_upload_shows_to_be_over_is_reported_and_stops_nothing(pump):
    pump.protect_from("over_voltage")
    pump.uploads((14 * 60, {"STATUS": RUNS, "VRMS": [262] * 3}), (0, {"STATUS": RUNS, "VRMS": [230] * 3}))
    assert [event["type"] for event in pump.rule_events()] == ["trigger", "reset"]
    assert pump.switched == []
    assert pump.lockouts() == []
    assert "262 V" in messages(pump.owner)
    assert "being stopped" not in messages(pump.owner)


def test_an_over_current_is_over_if_the_pump_is_shown_running_without_it(pump):
    pump.protect(OVER_CURRENT)
    pump.uploads((600, {"STATUS": RUNS, "IRMS_R": 300}), (0, {"STATUS": RUNS, "IRMS_R": 58}))
    assert pump.switched == []
    assert pump.lockouts() == []


def test_300_amperes_and_then_none_still_locks_the_pump_out(pump):
    pump.protect(OVER_CURRENT)
    pump.uploads((600, {"STATUS": RUNS, "IRMS_R": 300}), (0, {"STATUS": OFF, "IRMS_R": 0}))
    assert pump.refusal("start") == "LOCKED_OUT"


def test_a_fault_in_an_uploads_newest_packet_stops_the_pump_wherever_that_is_in_the_file(pump):
    pump.protect(OVER_VOLTAGE)
    pump.uploads((0, {"STATUS": RUNS, "VRMS_R": 262}), (600, {"STATUS": RUNS, "VRMS_R": 230}))
    assert pump.switched == ["stop"]


def test_a_fault_of_an_hour_ago_stops_nothing(pump):
    pump.protect(OVER_VOLTAGE)
    pump.shows(RUNS, after=2 * HOUR, age=HOUR, VRMS_R=262)
    assert pump.switched == []


@pytest.mark.parametrize(
    ("volts", "commands"),
    [([262, 262, 230], []), ([230, 262, 262], ["stop"])],
    ids=["the fault is over", "the fault lasts"],
)
def test_an_upload_that_is_split_across_batches_is_judged_as_a_whole(settings, pump, volts, commands):
    settings.QAPU_BATCH_SIZE = 2
    pump.protect(OVER_VOLTAGE)
    pump.uploads(*((age, {"STATUS": RUNS, "VRMS_R": each}) for age, each in zip((600, 300, 0), volts, strict=True)))
    assert pump.switched == commands


def test_so_is_one_that_has_its_newest_packet_first(settings, pump):
    settings.QAPU_BATCH_SIZE = 2
    pump.protect(OVER_VOLTAGE)
    pump.uploads(*((age, {"STATUS": RUNS, "VRMS_R": volts}) for age, volts in [(0, 230), (300, 262), (600, 262)]))
    assert pump.switched == []


def test_old_news_stops_nothing_although_its_upload_waited_in_the_chain(field, pump):
    pump.protect(OVER_VOLTAGE)
    pump.qapu.clock.shift(1200)
    pump.post_upload((600, {"STATUS": RUNS, "VRMS_R": 262}), (0, {"STATUS": RUNS, "VRMS_R": 230}))
    field.run(minutes=1)
    assert pump.switched == []


def test_an_over_current_in_a_packet_without_a_status_stops_a_pump_that_was_last_off(qapu, field, idle):
    idle.protect(OVER_CURRENT)
    qapu.clock.shift(1800)
    qapu.accept(packet(idle.id, timezone.now(), IRMS_R=150), address=idle.address)
    field.run()
    assert idle.switched == ["stop"]
