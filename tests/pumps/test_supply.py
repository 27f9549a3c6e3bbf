"""Faults of the supply stop a running pump, and pass by themselves."""

import pytest

from tests.pumps.wells import NO_POWER, OVER_CURRENT, OVER_VOLTAGE, UNDER_VOLTAGE, messages
from tests.support.field import OFF, RUNS
from tests.support.packets import NAN


@pytest.fixture
def browned_out(pump):
    """A pump that 170 V has stopped. The voltage stays there, the lock-out is cleared, and the rest is over."""
    pump.protect_from("under_voltage")
    pump.shows(RUNS, after=60, VRMS=[170] * 3)
    pump.shows(OFF, VRMS=[170] * 3)
    pump.clear_lockouts()
    pump.shows(OFF, after=300, VRMS=[170] * 3)
    return pump


def trip_and_recover(pump, after=5):
    pump.shows(RUNS, after=after, VRMS_R=260)
    pump.shows(OFF, VRMS_R=230)
    pump.field.run(seconds=300)


def test_a_start_by_api_into_the_same_low_voltage_is_refused_naming_the_supply(browned_out):
    refusal = browned_out.ask("start").json()
    assert refusal["message"] == "The supply is faulty. Under-voltage."


def test_a_start_at_the_panel_into_the_same_low_voltage_is_stopped_again(browned_out):
    browned_out.shows(RUNS, VRMS=[170] * 3)
    assert browned_out.switched == ["stop", "stop"]


def test_a_voltage_that_sags_only_under_load_stops_the_pump_each_time(pump):
    pump.protect(UNDER_VOLTAGE, cooldown_sec=1800)
    pump.shows(RUNS, VRMS_R=196, IRMS=[134] * 3)
    pump.shows(OFF, VRMS_R=215, IRMS=[0] * 3)
    pump.field.run(seconds=300)
    pump.order("start")
    pump.shows(RUNS, VRMS_R=196, IRMS=[134] * 3)
    assert pump.switched == ["stop", "start", "stop"]


def test_a_power_cut_does_not_lock_out_an_idle_pump(idle):
    idle.protect_from("under_voltage")
    idle.protect_from("lost_phase")
    idle.shows(OFF, VRMS=[230] * 3)
    idle.shows(NO_POWER, VRMS=[0] * 3)
    assert idle.lockouts() == []
    idle.shows(OFF, VRMS=[230] * 3)
    idle.order("start")
    assert idle.switched == ["start"]


def test_the_lock_out_clears_itself_once_the_supply_has_been_good_for_the_rest_time(field, pump):
    pump.protect(OVER_VOLTAGE)
    pump.shows(RUNS, VRMS_R=260)
    pump.shows(OFF, VRMS_R=260)
    pump.shows(OFF, after=600, VRMS_R=230)
    field.run(seconds=299)
    assert pump.refusal("start") == "LOCKED_OUT"
    field.run(seconds=1)
    assert pump.lockouts() == []
    assert pump.switched == ["stop"]


def test_a_relapse_begins_that_time_again(field, pump):
    pump.protect(OVER_VOLTAGE)
    pump.shows(RUNS, VRMS_R=260)
    pump.shows(OFF, VRMS_R=230)
    pump.shows(OFF, after=200, VRMS_R=260)
    pump.shows(OFF, VRMS_R=230)
    field.run(seconds=299)
    assert pump.refusal("start") == "LOCKED_OUT"


def test_the_owner_is_notified_that_it_will_clear_itself(pump):
    pump.protect(OVER_VOLTAGE)
    pump.shows(RUNS, VRMS_R=260)
    assert "locked out until the supply has been good" in messages(pump.owner)


def test_the_third_within_24_hours_waits_for_a_person(pump):
    pump.protect(OVER_VOLTAGE)
    for _ in range(2):
        trip_and_recover(pump)
    assert pump.lockouts() == []
    trip_and_recover(pump)
    assert pump.refusal("start") == "LOCKED_OUT"
    assert "until someone clears that" in messages(pump.owner)


def test_a_third_on_another_day_clears_itself(pump):
    pump.protect(OVER_VOLTAGE)
    for after in (5, 5, 24 * 3600):
        trip_and_recover(pump, after)
    assert pump.lockouts() == []


def test_three_packets_of_one_fault_count_as_one(pump):
    pump.protect(OVER_VOLTAGE)
    for _ in range(2):
        pump.shows(RUNS, VRMS_R=260)
    trip_and_recover(pump)
    assert pump.lockouts() == []


def test_a_group_that_also_reads_a_current_is_not_of_the_supply(pump):
    pump.protect(OVER_VOLTAGE, OVER_CURRENT, match_type="any")
    trip_and_recover(pump)
    assert pump.refusal("start") == "LOCKED_OUT"


def test_a_good_supply_does_not_clear_the_lock_out_of_an_over_current_that_came_with_the_fault(field, pump):
    pump.protect(UNDER_VOLTAGE)
    pump.protect(OVER_CURRENT)
    pump.shows(RUNS, VRMS_R=196, IRMS_R=134)
    pump.shows(OFF, VRMS_R=230, IRMS_R=0)
    field.run(seconds=300)
    assert pump.refusal("start") == "LOCKED_OUT"


def test_a_supply_lock_out_clears_itself_although_one_voltage_sensor_is_dead(field, pump):
    pump.protect_from("under_voltage")
    pump.shows(RUNS, after=60, VRMS=[170, 170, NAN])
    pump.shows(OFF, VRMS=[230, 230, NAN])
    assert len(pump.lockouts()) == 1
    field.run(minutes=5)
    assert pump.lockouts() == []


def test_a_protection_that_a_transfer_has_copied_still_refuses_a_start_into_its_fault(qapu, field, idle):
    other = field.add_pump(OFF)
    idle.protect(UNDER_VOLTAGE, by=qapu, devices=[idle.id, other.id])
    idle.shows(OFF, VRMS_R=170)
    idle.transfer()
    assert idle.refusal("start") == "SUPPLY_FAULT"
