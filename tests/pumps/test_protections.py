"""A protection is a condition: while it is true, the pump is stopped."""

import pytest

from apps.pipeline.tasks import check_silence
from tests.pumps.wells import OVER_CURRENT, STOP_STEP, messages, rule
from tests.support.field import OFF, RUNS
from tests.support.packets import NAN

ANY_PHASE = [(f"IRMS_{phase}", ">", 100) for phase in "RST"]


def stop_and_release(pump, **fault):
    """The fault stops the pump, its lock-out is cleared, and it has rested."""
    pump.shows(RUNS, **fault)
    pump.shows(OFF)
    pump.clear_lockouts()
    pump.qapu.clock.shift(300)


@pytest.mark.parametrize(
    ("options", "currents"),
    [({}, [150, 150, 150]), ({"cooldown_sec": 1800}, [150, 150, 150]), ({}, [150, 150, NAN])],
    ids=["plain", "with a cooldown", "with a dead sensor"],
)
def test_a_second_over_current_gets_a_second_stop(pump, options, currents):
    pump.protect(*ANY_PHASE, match_type="any", **options)
    pump.shows(RUNS, IRMS=currents)
    pump.shows(OFF, IRMS=[0 * each for each in currents])
    pump.clear_lockouts()
    pump.qapu.clock.shift(300)
    pump.order("start")
    pump.shows(RUNS, IRMS=currents)
    assert pump.switched == ["stop", "start", "stop"]
    assert pump.refusal("start") == "LOCKED_OUT"


def test_a_pump_that_is_started_at_the_panel_is_stopped_and_locked_out_again(pump):
    pump.protect(OVER_CURRENT)
    stop_and_release(pump, IRMS_R=150)
    pump.shows(RUNS, IRMS_R=150)
    assert pump.switched == ["stop", "stop"]
    assert [lockout["kind"] for lockout in pump.lockouts()] == ["alarm"]


def test_the_owner_is_notified_of_a_stop_that_no_new_trigger_announces(pump):
    pump.protect(OVER_CURRENT, cooldown_sec=1800)
    stop_and_release(pump, IRMS_R=150)
    pump.shows(RUNS, IRMS_R=150)
    assert messages(pump.owner).count("The pump is being stopped.") == 2


def test_a_cooldown_holds_back_the_second_alarm_message(pump):
    pump.protect(OVER_CURRENT, cooldown_sec=1800, actions=[STOP_STEP, {"channel": "inbox"}])
    pump.shows(RUNS, IRMS_R=150)
    pump.shows(OFF, IRMS_R=0)
    pump.shows(RUNS, IRMS_R=150)
    assert [message["kind"] for message in pump.owner.inbox()].count("alarm") == 1


def test_a_group_without_a_stop_step_stops_nothing(pump):
    pump.protect(OVER_CURRENT, actions=[{"channel": "inbox"}])
    pump.shows(RUNS, IRMS_R=150)
    assert pump.switched == []
    assert pump.lockouts() == []


def test_a_pump_that_is_shown_off_is_locked_out_once_and_gets_no_stop(idle):
    idle.protect(("WL", "<", 2))
    idle.shows(OFF, WL=1)
    assert idle.refusal("start") == "LOCKED_OUT"
    idle.clear_lockouts()
    idle.shows(OFF, WL=1)
    assert idle.lockouts() == []
    assert idle.switched == []


def test_a_start_after_such_a_lock_out_is_stopped_while_the_fault_lasts(idle):
    idle.protect(("WL", "<", 2))
    idle.shows(OFF, WL=1)
    idle.clear_lockouts()
    idle.order("start")
    idle.shows(RUNS, WL=1)
    assert idle.switched == ["start", "stop"]


def test_current_on_two_phases_is_a_running_pump_whatever_its_status_says(idle):
    idle.protect(OVER_CURRENT)
    idle.shows(OFF, IRMS=[150, 150, 0])
    assert idle.switched == ["stop"]


def test_an_alarms_lock_out_waits_for_a_person(pump):
    pump.protect(OVER_CURRENT)
    pump.shows(RUNS, IRMS_R=150)
    pump.shows(OFF, IRMS_R=0)
    pump.shows(OFF, after=3600, IRMS_R=0)
    assert pump.refusal("start") == "LOCKED_OUT"


def test_the_silence_check_stops_a_silent_pump_and_locks_it_out(field, pump):
    pump.protect_from("silence", limit=600)
    for _ in range(11):
        pump.qapu.clock.shift(60)
        check_silence()
    field.run()
    assert pump.switched == ["stop"]
    assert pump.refusal("start") == "LOCKED_OUT"


def test_a_duration_begins_again_at_a_start_after_an_idle_day_at_no_pressure(idle):
    running = rule("STATUS", "==", 1, kind="bit", bit=0)
    idle.protect(running, rule("WPOUT", "<", 1, duration_sec=120))
    idle.shows(OFF, WPOUT=0)
    idle.shows(OFF, after=24 * 3600, WPOUT=0)
    idle.order("start")
    idle.shows(RUNS, WPOUT=0)
    idle.shows(RUNS, after=119, WPOUT=0)
    assert idle.switched == ["start"]
    idle.shows(RUNS, after=1, WPOUT=0)
    assert idle.switched == ["start", "stop"]


def test_a_duration_that_is_still_running_is_unknown_to_not(pump):
    pump.protect(rule("IRMS_R", ">", 10, duration_sec=600), match_type="not")
    pump.shows(RUNS, IRMS_R=80)
    assert pump.rule_events() == []
    pump.shows(RUNS, IRMS_R=3)
    assert pump.switched == ["stop"]


def test_not_with_a_silence_rule_and_an_unknown_value_does_not_trigger(field, pump):
    pump.protect({"kind": "silence", "threshold": 3900}, ("IRMS_R", ">", 10), match_type="not")
    pump.shows(RUNS, IRMS_R=NAN)
    pump.qapu.clock.shift(60)
    check_silence()
    field.run()
    assert pump.rule_events() == []
    assert pump.switched == []


def test_dry_running_triggers_with_one_dead_current_sensor(pump):
    pump.protect_from("dry_running", limit=30)
    pump.shows(RUNS, after=60, IRMS=[5, 5, NAN])
    assert pump.switched == ["stop"]


@pytest.mark.parametrize(("language", "words"), [("en", "is blind: AT"), ("tr", "ölçüm alamıyor: AT")])
def test_the_owner_is_notified_once_that_a_frost_rule_is_blind(idle, language, words):
    idle.owner.call("patch", "/v1/me", {"language": language})
    idle.protect_from("frost", actions=[])
    for seconds in (5, 1800):
        idle.shows(OFF, after=seconds, AT=NAN)
    assert idle.owner.inbox() == []
    for seconds in (2100, 1800):
        idle.shows(OFF, after=seconds, AT=NAN)
    assert messages(idle.owner).count(words) == 1


def test_three_failed_readings_within_minutes_do_not_make_a_rule_blind(idle):
    idle.protect_from("frost", actions=[])
    for _ in range(3):
        idle.shows(OFF, after=60, AT=NAN)
    assert idle.owner.inbox() == []


def test_a_second_maintenance_lock_out_by_the_same_person_is_kept_with_its_note(idle):
    for note in ("Bearing", "Cable"):
        idle.owner.call("post", f"{idle.path}/lockouts", {"note": note})
    cable, bearing = idle.lockouts()
    assert [bearing["note"], cable["note"]] == ["Bearing", "Cable"]
    idle.owner.call("post", f"{idle.path}/lockouts/{cable['id']}/clear")
    assert idle.refusal("start") == "LOCKED_OUT"
