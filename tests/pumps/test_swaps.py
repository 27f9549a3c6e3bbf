"""Due stops, rest times and lock-outs stay with the motor, and nothing waits for the old device."""

import pytest

from tests.pumps.pages import submit
from tests.pumps.wells import NO_POWER, OVER_CURRENT, OVER_VOLTAGE
from tests.support.field import OFF, RUNS


@pytest.fixture
def spare(field):
    return field.add_spare()


def test_a_timed_run_that_began_just_before_is_stopped_by_the_new_device(field, idle, spare):
    idle.order("start", duration_sec=60)
    idle.swap_for(spare)
    field.run(minutes=1)
    assert spare.switched == ["stop"]
    assert idle.switched == ["start"]


def test_an_over_current_packet_that_is_still_in_the_chain_stops_the_new_device(field, pump, spare):
    pump.protect(OVER_CURRENT)
    pump.qapu.clock.shift(5)
    pump.post(RUNS, IRMS_R=150)
    pump.qapu.clock.shift(0.03)
    pump.swap_for(spare)
    field.run()
    assert spare.switched == ["stop"]
    assert pump.switched == []
    assert spare.refusal("start") == "LOCKED_OUT"


def test_a_stop_in_flight_goes_to_the_new_device_and_not_again_to_the_old(field, pump, spare):
    pump.answer = "hold"
    pump.order("stop")
    pump.swap_for(spare)
    field.run(minutes=1)
    assert spare.switched == ["stop"]
    assert pump.switched == ["stop"]


def test_a_waiting_stop_goes_to_the_new_device_after_a_swap_in_the_admin(field, pump, spare, admin_client):
    pump.go_offline()
    pump.order("stop")
    submit(admin_client, "/admin/devices/placement/add/", site=pump.put_at_a_site(), device=spare.id, replaces=pump.id)
    pump.listen()
    field.run(minutes=1)
    assert spare.switched == ["stop"]
    assert pump.switched == []
    assert pump.statuses() == [("stop", "superseded")]


def test_a_waiting_start_reaches_neither_device(field, idle, spare):
    idle.ask("start")
    idle.swap_for(spare)
    field.run()
    assert idle.switched + spare.switched == []


def test_the_rest_time_holds_and_a_fleet_wide_alarm_of_the_old_device_is_closed(qapu, pump, spare):
    pump.protect(("PCB_T", ">", 60), by=qapu, devices=[], all_devices=True, actions=[])
    pump.order("stop")
    pump.shows(OFF, PCB_T=80)
    assert qapu.call("get", pump.path)["open_alarm_count"] == 1
    pump.swap_for(spare)
    assert spare.refusal("start") == "RESTING"
    assert qapu.call("get", pump.path)["open_alarm_count"] == 0


def test_protections_and_schedules_go_on_with_the_new_device(field, pump, spare):
    pump.protect(OVER_CURRENT)
    pump.plan("report", "10 12 * * *")
    pump.swap_for(spare)
    field.run(minutes=10)
    spare.shows(RUNS, IRMS_R=150)
    assert spare.received == ["report", "stop"]


def test_a_maintenance_lock_out_stays_with_the_motor_and_a_sim_changes_does_not(qapu, idle, spare):
    idle.owner.call("post", f"{idle.path}/lockouts", {"note": "Bearing"})
    for iccid in ("899001000000000456", "899001000000000457"):
        idle.shows(OFF, iot={"ICCID": iccid})
    assert {lockout["kind"] for lockout in idle.lockouts()} == {"maintenance", "sim_change"}
    idle.swap_for(spare)
    assert [lockout["note"] for lockout in spare.lockouts()] == ["Bearing"]
    assert idle.lockouts() == []


def test_a_supply_lock_out_clears_itself_on_the_new_devices_word(field, pump, spare):
    pump.protect(OVER_VOLTAGE)
    pump.shows(RUNS, VRMS_R=262)
    pump.shows(OFF, VRMS_R=262)
    pump.swap_for(spare)
    spare.shows(OFF, after=600, VRMS_R=230)
    assert spare.refusal("start") == "LOCKED_OUT"
    field.run(minutes=5)
    assert spare.lockouts() == []


def test_a_packet_from_the_bench_that_is_still_in_the_chain_does_not_settle_the_motors_stop(field, pump, spare):
    pump.go_offline()
    pump.order("stop")
    pump.qapu.clock.shift(5)
    spare.post(OFF)
    pump.qapu.clock.shift(1)
    pump.swap_for(spare)
    field.run()
    assert spare.switched == ["stop"]


def test_a_device_that_is_put_to_use_again_no_longer_passes_its_stops_on(field, pump, spare):
    pump.swap_for(spare)
    for is_active in (True, False):
        pump.change(is_active=is_active)
    pump.order("stop")
    assert spare.switched == []


def test_a_run_keeps_its_end_if_the_new_devices_first_packet_shows_a_power_cut(field, idle, spare):
    idle.start(duration_sec=600)
    idle.swap_for(spare)
    spare.shows(NO_POWER)
    spare.shows(RUNS, after=60)
    field.run(minutes=10)
    assert spare.switched == ["stop"]


def test_a_stop_outlasts_a_power_cut_that_is_all_the_new_device_has_shown(field, pump, spare):
    pump.swap_for(spare)
    spare.go_offline()
    spare.order("stop")
    for _ in range(2):
        spare.shows(NO_POWER)
    spare.listen()
    field.run(minutes=1)
    assert spare.switched == ["stop"]
