"""A planned stop belongs to its run, and a run that ends unasked is reported."""

import pytest

from tests.pumps.wells import HOUR, MOTOR_PROTECTION, NO_PHASE_T, NO_POWER, THERMAL, messages
from tests.support.field import OFF, RUNS


def change_end(pump, by=None, **fields):
    return (by or pump.owner).api.patch(f"{pump.path}/run", fields)


def test_a_timed_start_is_stopped_when_its_time_is_up(field, idle):
    idle.start(duration_sec=60)
    field.run(seconds=57)
    assert idle.switched == ["start"]
    field.run(seconds=1)
    assert idle.switched == ["start", "stop"]


@pytest.mark.parametrize("by_api", [True, False], ids=["by API", "at the panel"])
def test_the_end_of_a_run_that_was_stopped_by_hand_does_not_stop_the_next(field, idle, by_api):
    idle.change(rest_sec=0)
    idle.start(duration_sec=60)
    if by_api:
        idle.order("stop")
    idle.shows(OFF, after=8)
    idle.start(by=idle.add_operator())
    field.run(minutes=2)
    assert idle.switched[-1] == "start"


def test_nor_does_it_stop_a_later_run_from_the_panel(field, idle):
    idle.start(duration_sec=60)
    idle.shows(OFF, after=8)
    idle.shows(RUNS)
    field.run(minutes=2)
    assert idle.switched == ["start"]


@pytest.mark.parametrize("second", [{"duration_sec": 60}, {}], ids=["a shorter one", "one without a duration"])
def test_a_start_during_a_timed_run_leaves_its_end(field, idle, second):
    idle.start(duration_sec=1800)
    idle.order("start", **second)
    field.run(minutes=29)
    assert idle.switched == ["start", "start"]
    field.run(minutes=1)
    assert idle.switched == ["start", "start", "stop"]


def test_a_longer_start_lengthens_the_run(field, idle):
    idle.start(duration_sec=60)
    idle.order("start", duration_sec=1800)
    field.run(minutes=29)
    assert idle.switched == ["start", "start"]
    field.run(minutes=1)
    assert idle.switched == ["start", "start", "stop"]


def test_a_run_from_the_panel_takes_the_end_of_a_schedules_start(field, idle):
    idle.plan("start", "0 22 * * *", duration_sec=6 * HOUR)
    idle.shows(RUNS, after=9 * HOUR + 50 * 60)
    field.run(minutes=10)
    assert idle.row()["stops_at"] == "2026-07-15T04:00:00+03:00"
    idle.shows(RUNS, after=6 * HOUR - 1)
    assert "stop" not in idle.switched
    field.run(seconds=1)
    assert idle.switched[-1] == "stop"


def test_it_takes_that_end_although_the_start_never_arrives(field, pump):
    pump.go_offline()
    pump.order("start", duration_sec=1800)
    field.run(minutes=10)
    pump.listen()
    field.run(minutes=20)
    assert pump.switched == ["stop"]


def test_a_delayed_idle_packet_does_not_void_the_planned_stop(field, idle):
    idle.qapu.clock.shift(60)
    idle.order("start", duration_sec=600)
    idle.shows(OFF, after=2, age=5)
    field.run(minutes=10)
    assert idle.switched == ["start", "stop"]


def test_a_timed_start_whose_answer_is_lost_still_gets_its_stop(field, idle):
    idle.answer = None
    idle.order("start", duration_sec=600)
    idle.answer = 200
    field.run(minutes=10)
    assert idle.switched == ["start", "stop"]


@pytest.mark.parametrize(
    ("asked", "seconds"), [({"duration_sec": 120}, 120), ({"stops_at": "2026-07-14T09:30Z"}, 1797)]
)
def test_a_run_can_be_given_an_earlier_or_a_later_end(field, idle, asked, seconds):
    idle.start(duration_sec=600)
    assert change_end(idle, **asked).json() == idle.row()
    field.run(seconds=seconds - 1)
    assert idle.switched == ["start"]
    field.run(seconds=1)
    assert idle.switched == ["start", "stop"]


def test_a_run_from_the_panel_can_be_given_an_end(field, pump):
    change_end(pump, duration_sec=60)
    field.run(minutes=1)
    assert pump.switched == ["stop"]


def test_so_can_a_run_whose_start_still_waits(field, idle):
    idle.ask("start", duration_sec=3600)
    change_end(idle, duration_sec=60)
    field.run()
    field.run(minutes=1)
    assert idle.switched == ["start", "stop"]


def test_a_pump_that_is_off_has_no_end_to_change(idle):
    assert change_end(idle, duration_sec=60).json()["code"] == "NO_RUN"


def test_a_new_end_does_not_take_back_a_stop(pump):
    pump.ask("stop")
    assert change_end(pump, duration_sec=600).json()["code"] == "NO_RUN"


def test_a_bad_end_is_refused_with_its_cause(pump):
    for asked, cause in [
        ({}, "either stops_at or duration_sec"),
        ({"duration_sec": 60, "stops_at": "2026-07-14T10:00Z"}, "either stops_at or duration_sec"),
        ({"duration_sec": 0}, "duration_sec"),
        ({"stops_at": "2026-07-14T08:00Z"}, "within the next 14 days"),
        ({"stops_at": "9999-12-31T23:59Z"}, "stops_at"),
        ({"stops_at": "soon"}, "stops_at"),
    ]:
        response = change_end(pump, **asked)
        assert response.status_code == 400, asked
        assert cause in response.text


def test_an_end_without_an_offset_is_in_the_devices_time_zone(field):
    pump = field.add_pump(time_zone="Europe/Berlin")
    assert change_end(pump, stops_at="2026-07-14T18:00").json()["stops_at"] == "2026-07-14T18:00:00+02:00"


def test_deleting_a_run_stops_the_pump(field, pump):
    assert pump.owner.api.delete(f"{pump.path}/run").status_code == 202
    field.run()
    assert pump.switched == ["stop"]


def test_a_viewer_can_neither_change_a_run_nor_end_it(qapu, pump):
    viewer = qapu.add_person((pump, "viewer"))
    assert change_end(pump, by=viewer, duration_sec=60).status_code == 403
    assert viewer.api.delete(f"{pump.path}/run").status_code == 403


def test_a_bad_duration_is_refused_by_name(idle):
    for command, seconds in [("stop", 60), *(("start", bad) for bad in (0, -1, 1.5, "long", True, 15 * 86400, 10**20))]:
        response = idle.ask(command, duration_sec=seconds)
        assert response.status_code == 400, seconds
        assert "duration_sec" in response.text
    assert idle.commands() == []


def test_a_timed_start_that_is_sent_again_with_its_key_keeps_its_first_end(field, idle):
    idle.start(key="once", duration_sec=60)
    idle.order("start", key="once", duration_sec=60)
    assert idle.switched == ["start"]
    assert idle.row()["stops_at"] == "2026-07-14T12:01:01+03:00"


def test_that_key_with_another_duration_is_refused(idle):
    idle.ask("start", key="once", duration_sec=60)
    assert idle.ask("start", key="once", duration_sec=600).json()["code"] == "KEY_REUSED"


@pytest.mark.parametrize(
    ("status", "english", "turkish"),
    [
        (OFF, "at its panel", "panodan"),
        (OFF + THERMAL, "thermal relay", "Termik"),
        (OFF + MOTOR_PROTECTION, "motor protection relay", "Motor koruma"),
        (NO_PHASE_T, "a phase is missing", "bir faz yok"),
    ],
)
def test_a_run_that_ends_unasked_is_reported_to_the_owner_and_whoever_started_it(idle, status, english, turkish):
    starter, bystander = idle.add_operator(language="tr"), idle.add_operator()
    idle.start(by=starter)
    idle.shows(status, after=600)
    assert messages(idle.owner).count(english) == 1
    assert messages(starter).count(turkish) == 1
    assert bystander.inbox() == []


def test_a_run_that_ends_as_planned_is_not_reported(field, idle):
    idle.start(duration_sec=60)
    field.run(minutes=1)
    idle.shows(OFF)
    assert idle.owner.inbox() == []


def test_a_delayed_idle_packet_of_a_clock_that_is_ahead_does_not_void_the_planned_stop(field, idle):
    for _ in range(3):
        idle.shows(OFF, after=60, age=-30)
    field.run(seconds=20)
    idle.order("start", duration_sec=HOUR)
    idle.shows(RUNS, after=2, age=-30)
    idle.shows(OFF, after=3, age=-22)
    idle.shows(RUNS, after=600, age=-30)
    field.run(minutes=50)
    assert idle.switched == ["start", "stop"]


def test_a_run_ends_at_the_panel_although_its_clock_is_two_seconds_slow(field, idle):
    idle.change(rest_sec=0)
    field.run(seconds=10)
    idle.order("start", duration_sec=60)
    idle.shows(RUNS, after=1, age=2)
    idle.shows(OFF, after=9, age=2)
    idle.start(by=idle.add_operator())
    field.run(minutes=2)
    assert idle.switched == ["start", "start"]


def test_a_pump_that_was_started_at_its_panel_during_its_rest_takes_a_timed_starts_end(field, pump):
    pump.shows(OFF)
    pump.shows(RUNS, after=120)
    pump.order("start", duration_sec=HOUR)
    field.run(minutes=60)
    assert pump.switched == ["start", "stop"]


def test_a_start_that_waits_does_not_go_out_after_its_changed_end(field, idle):
    idle.go_offline()
    idle.order("start")
    assert change_end(idle, duration_sec=10).status_code == 200
    idle.listen()
    field.run(minutes=1)
    assert idle.switched == []


def test_a_pump_that_ignored_its_start_is_not_started_after_a_power_cut(field, idle):
    idle.change(resume_after_power_cut=True)
    idle.order("start", duration_sec=6 * HOUR)
    idle.shows(OFF, after=20)
    idle.shows(NO_POWER, after=HOUR)
    idle.shows(OFF, after=60)
    field.run(minutes=10)
    assert idle.switched == ["start"]
    assert "power cut" not in messages(idle.owner)


def test_a_timed_start_that_replaces_a_waiting_stop_does_not_bring_back_the_stopped_runs_end(field, idle):
    idle.start(duration_sec=6 * HOUR)
    idle.go_offline()
    idle.order("stop")
    idle.order("start", duration_sec=600)
    stops_at = idle.row()["stops_at"]
    idle.listen()
    field.run(minutes=1)
    assert idle.switched == ["start", "start"]
    assert idle.row()["stops_at"] == stops_at
    field.run(minutes=9)
    assert idle.switched == ["start", "start", "stop"]
