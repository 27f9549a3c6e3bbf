"""Starting takes time, and a start into a known fault is refused."""

import pytest

from tests.pumps.wells import MOTOR_PROTECTION, NO_PHASE_T, OVER_CURRENT, THERMAL, UNDER_VOLTAGE, rule
from tests.support.field import OFF, RUNS
from tests.support.packets import NAN


@pytest.mark.parametrize("first_amps", [340, 0])
def test_the_current_templates_let_a_pump_start(idle, first_amps):
    idle.protect_from("over_current", limit=100)
    idle.protect_from("dry_running", limit=30)
    idle.order("start")
    idle.shows(RUNS, after=1, IRMS=[first_amps] * 3)
    idle.shows(RUNS, after=5, IRMS=[58] * 3)
    idle.shows(RUNS, after=15, IRMS=[58] * 3)
    assert idle.switched == ["start"]
    assert idle.lockouts() == []


def test_a_start_at_the_panel_has_the_same_allowance_for_a_sagging_voltage(idle):
    idle.protect_from("under_voltage")
    idle.shows(RUNS, VRMS=[190] * 3)
    idle.shows(RUNS, VRMS=[228] * 3)
    assert idle.switched == []


def test_a_locked_rotor_is_asked_for_a_report_when_its_allowance_ends_and_is_stopped(field, idle):
    idle.protect_from("over_current", limit=100)
    idle.shows(RUNS, IRMS=[340] * 3)
    field.run(seconds=14)
    assert idle.received == []
    field.run(seconds=1)
    assert idle.received == ["report"]
    idle.shows(RUNS, after=1, IRMS=[340] * 3)
    assert idle.switched == ["stop"]


def test_a_locked_rotor_is_stopped_although_the_packet_of_the_start_was_lost(field, idle):
    idle.protect_from("over_current", limit=100)
    idle.order("start")
    field.run(seconds=15)
    assert idle.received == ["start", "report"]
    idle.shows(RUNS, after=1, IRMS=[340] * 3)
    field.run(seconds=15)
    idle.shows(RUNS, after=1, IRMS=[340] * 3)
    assert idle.switched == ["start", "stop"]


def test_a_soft_starter_gets_the_starting_time_that_staff_set(idle):
    idle.change(start_sec=40)
    idle.protect_from("over_current", limit=100)
    idle.shows(RUNS, IRMS=[200] * 3)
    idle.shows(RUNS, after=39, IRMS=[200] * 3)
    assert idle.switched == []
    idle.shows(RUNS, after=1, IRMS=[200] * 3)
    assert idle.switched == ["stop"]


def test_a_plain_rule_gets_no_allowance(idle):
    idle.protect(OVER_CURRENT)
    idle.shows(RUNS, IRMS_R=340)
    assert idle.switched == ["stop"]


def test_a_report_is_asked_for_when_a_protections_duration_runs_out(field, pump):
    pump.protect(rule(*OVER_CURRENT, duration_sec=60))
    pump.shows(RUNS, IRMS_R=150)
    field.run(seconds=59)
    assert pump.received == []
    field.run(seconds=1)
    assert pump.received == ["report"]


def test_a_backtest_allows_for_starts_as_the_live_rules_do(qapu, idle):
    group = idle.protect_from("over_current", limit=100)
    amps_by_age = {9000: 0, 8000: 340, 7995: 58, 7000: 0, 6000: 340, 5980: 340}
    readings = [(age, {"STATUS": RUNS if amps else OFF, "IRMS": [amps] * 3}) for age, amps in amps_by_age.items()]
    idle.uploads(*readings, after=10_000)
    events = qapu.call("get", f"/v1/rule-groups/{group}/backtest", {"device_id": idle.id})["events"]
    assert [event["time"] for event in events] == ["2026-07-14T13:07:00+03:00"]
    assert [event["time"] for event in idle.rule_events()] == ["2026-07-14T13:07:00+03:00"]


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (NO_PHASE_T, "PHASE_MISSING", "Phase T"),
        (OFF + THERMAL, "RELAY_TRIPPED", "Thermal"),
        (OFF + MOTOR_PROTECTION, "RELAY_TRIPPED", "Motor protection"),
    ],
)
def test_a_start_into_a_known_fault_is_refused_with_the_cause(idle, status, code, cause):
    idle.shows(status)
    response = idle.ask("start")
    assert response.status_code == 409
    assert response.json()["code"] == code
    assert cause in response.json()["message"]


def test_a_phase_that_the_device_has_never_reported_refuses_nothing(field):
    pump = field.add_pump(NO_PHASE_T)
    pump.order("start")
    assert pump.switched == ["start"]


def test_only_the_newest_packet_refuses_a_start(idle):
    idle.shows(OFF + THERMAL)
    idle.shows(OFF, after=60)
    idle.shows(OFF + THERMAL, age=30)
    assert idle.refusal("start") is None


def test_a_packet_of_over_65_minutes_ago_refuses_nothing(idle):
    idle.shows(OFF + THERMAL)
    idle.qapu.clock.shift(64 * 60)
    assert idle.refusal("start") == "RELAY_TRIPPED"
    idle.qapu.clock.shift(2 * 60)
    assert idle.refusal("start") is None


def test_an_unknown_verdict_refuses_nothing(idle):
    idle.protect(UNDER_VOLTAGE)
    idle.shows(OFF, VRMS_R=170)
    assert idle.refusal("start") == "SUPPLY_FAULT"
    idle.shows(OFF, VRMS_R=NAN)
    assert idle.refusal("start") is None


def test_a_waiting_start_is_not_sent_into_a_fault_that_came_meanwhile(idle):
    idle.go_offline()
    idle.order("start")
    idle.listen()
    idle.shows(OFF + THERMAL)
    assert idle.switched == []
    assert idle.commands()[0]["reason"] == "RELAY_TRIPPED"


@pytest.mark.parametrize(("name", "status"), [("phase_t", NO_PHASE_T), ("thermal_relay", OFF + THERMAL)])
def test_an_input_that_staff_mark_as_failed_neither_refuses_a_start_nor_stops_the_pump(idle, name, status):
    idle.protect_from("lost_phase")
    idle.shows(status)
    idle.change(failed_inputs=[name])
    idle.order("start")
    idle.shows(status + 1)
    assert idle.switched == ["start"]


def test_with_a_failed_running_input_the_current_says_whether_the_pump_runs(pump):
    pump.change(failed_inputs=["running"])
    pump.shows(RUNS, IRMS=[0] * 3)
    assert pump.row()["state"] == "off"


def test_an_owner_cannot_mark_an_input_as_failed(idle):
    assert idle.owner.api.patch(idle.path, {"failed_inputs": ["thermal_relay"]}).status_code == 403


def test_an_unknown_input_is_refused_by_name(qapu, idle):
    response = qapu.api.patch(idle.path, {"failed_inputs": ["phase_x"]})
    assert response.status_code == 400
    assert "phase_x" in response.text
