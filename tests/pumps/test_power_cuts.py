"""After a power cut a run goes on only if its owner has asked for that."""

import pytest

from tests.pumps.wells import HOUR, NO_POWER, THERMAL, messages
from tests.support.field import OFF, RUNS

REST_AND_SPREAD = 300 + 60


@pytest.fixture
def resuming(idle):
    idle.owner.call("patch", idle.path, {"resume_after_power_cut": True})
    return idle


@pytest.fixture
def cut_off(resuming):
    """A six-hour run, until 18:00:01, that has lost its power and may resume."""
    resuming.start(duration_sec=6 * HOUR)
    resuming.shows(NO_POWER, after=600)
    return resuming


def power_returns(pump, status=OFF, after=600):
    pump.shows(status, after=after)
    pump.field.run(seconds=REST_AND_SPREAD)


def test_by_default_the_owner_is_notified_and_the_pump_stays_off(idle):
    idle.start(duration_sec=6 * HOUR)
    idle.shows(NO_POWER, after=600)
    power_returns(idle)
    assert "A power cut has stopped the pump. Qapu will not start it again." in messages(idle.owner)
    assert idle.switched == ["start"]


def test_a_run_resumes_once_and_stops_at_its_planned_end(field, cut_off):
    assert "A power cut has stopped the pump. Qapu will start it again" in messages(cut_off.owner)
    power_returns(cut_off)
    cut_off.shows(RUNS)
    assert cut_off.row()["stops_at"] == "2026-07-14T18:00:01+03:00"
    cut_off.shows(RUNS, after=5 * HOUR)
    assert cut_off.switched == ["start", "start"]
    field.run(minutes=34)
    assert cut_off.switched == ["start", "start", "stop"]


def test_the_owner_is_warned_in_turkish_too(resuming):
    resuming.owner.call("patch", "/v1/me", {"language": "tr"})
    resuming.start(duration_sec=HOUR)
    resuming.shows(NO_POWER)
    assert "Motordan uzak durun" in messages(resuming.owner)


def test_a_pump_with_supply_protections_resumes_too(resuming):
    resuming.protect_from("under_voltage")
    resuming.protect_from("lost_phase")
    resuming.start(duration_sec=6 * HOUR)
    resuming.shows(NO_POWER, after=600, VRMS=[0] * 3)
    resuming.shows(OFF, after=600, VRMS=[230] * 3)
    resuming.field.run(seconds=REST_AND_SPREAD)
    assert resuming.switched == ["start", "start"]


def test_it_waits_for_a_whole_rest_time_of_good_supply(field, cut_off):
    cut_off.shows(OFF, after=600)
    cut_off.shows(NO_POWER, after=200)
    cut_off.shows(OFF)
    field.run(seconds=299)
    assert cut_off.switched == ["start"]
    field.run(seconds=61)
    assert cut_off.switched == ["start", "start"]


def test_pumps_of_one_cut_start_spread_over_a_minute(qapu, field):
    pumps = [field.add_pump(OFF, resume_after_power_cut=True) for _ in range(3)]
    for pump in pumps:
        pump.ask("start", duration_sec=HOUR)
    field.run()
    for status in (RUNS, NO_POWER, OFF):
        qapu.clock.shift(30)
        for pump in pumps:
            pump.post(status)
        qapu.work()
    qapu.clock.shift(290)
    for _ in range(7):
        field.run(seconds=10)
    assert [pump.switched for pump in pumps] == [["start", "start"]] * 3
    assert len({pump.commands()[-1]["sent_time"] for pump in pumps}) == 3


@pytest.mark.parametrize("during", [NO_POWER, NO_POWER + THERMAL], ids=["afterwards", "during the cut"])
def test_it_does_not_resume_with_the_thermal_bit_set(resuming, during):
    resuming.start(duration_sec=6 * HOUR)
    resuming.shows(during, after=600)
    power_returns(resuming, OFF + THERMAL)
    power_returns(resuming, OFF)
    assert resuming.switched == ["start"]


def test_a_pump_that_was_off_before_the_cut_is_not_started(resuming):
    resuming.start(duration_sec=6 * HOUR)
    resuming.shows(OFF, after=600)
    resuming.shows(NO_POWER)
    power_returns(resuming)
    assert resuming.switched == ["start"]


def test_a_run_without_an_end_does_not_resume(resuming):
    resuming.start()
    resuming.shows(NO_POWER)
    power_returns(resuming)
    assert resuming.switched == ["start"]


def test_a_run_from_the_panel_does_not_resume_although_it_has_an_end(resuming):
    resuming.shows(RUNS)
    resuming.owner.call("patch", f"{resuming.path}/run", {"duration_sec": HOUR})
    resuming.shows(NO_POWER)
    power_returns(resuming)
    assert resuming.switched == []


def test_it_does_not_resume_after_its_end(resuming):
    resuming.start(duration_sec=800)
    resuming.shows(NO_POWER)
    power_returns(resuming)
    assert resuming.switched.count("start") == 1


def test_it_does_not_resume_over_two_hours_after_the_cut(cut_off):
    power_returns(cut_off, after=2 * HOUR - 200)
    assert cut_off.switched == ["start"]


def test_two_hours_count_from_the_cut_and_not_from_when_its_packet_arrived(resuming):
    resuming.start(duration_sec=6 * HOUR)
    resuming.uploads((3 * HOUR, {"STATUS": NO_POWER}), (0, {"STATUS": OFF}), after=4 * HOUR)
    resuming.field.run(seconds=REST_AND_SPREAD)
    assert resuming.switched == ["start"]


def test_it_resumes_at_most_twice_and_the_owner_is_notified_so(cut_off):
    for _ in range(2):
        power_returns(cut_off)
        cut_off.shows(RUNS)
        cut_off.shows(NO_POWER)
    power_returns(cut_off)
    assert cut_off.switched == ["start"] * 3
    assert "Qapu will not start it again" in cut_off.owner.inbox()[-1]["body"]


def test_a_persons_stop_cancels_it(cut_off):
    cut_off.order("stop")
    power_returns(cut_off)
    assert cut_off.switched == ["start", "stop"]


def test_a_maintenance_lock_out_cancels_it_for_good(cut_off):
    cut_off.owner.call("post", f"{cut_off.path}/lockouts", {"note": "Bearing"})
    cut_off.clear_lockouts()
    power_returns(cut_off)
    assert cut_off.switched == ["start"]


def test_a_handover_cancels_it(cut_off):
    role = cut_off.add_operator().user.authorities.get()
    cut_off.owner.call("delete", f"{cut_off.path}/authorities/{role.pk}")
    power_returns(cut_off)
    assert cut_off.switched == ["start"]


def test_switching_the_setting_off_cancels_it(cut_off):
    cut_off.shows(OFF)
    cut_off.owner.call("patch", cut_off.path, {"resume_after_power_cut": False})
    cut_off.field.run(seconds=REST_AND_SPREAD)
    assert cut_off.switched == ["start"]


def test_switching_it_on_does_not_start_a_pump_whose_people_were_notified_that_it_stays_off(idle):
    idle.start(duration_sec=6 * HOUR)
    idle.shows(NO_POWER)
    power_returns(idle)
    idle.owner.call("patch", idle.path, {"resume_after_power_cut": True})
    idle.field.run(seconds=REST_AND_SPREAD)
    assert idle.switched == ["start"]


def test_a_transfer_switches_the_setting_off(qapu, cut_off):
    cut_off.transfer()
    assert qapu.call("get", cut_off.path)["resume_after_power_cut"] is False


def test_the_planned_stop_still_comes_when_the_panel_restarts_the_pump_by_itself(field, idle):
    idle.start(duration_sec=1800)
    idle.shows(NO_POWER, after=60)
    idle.shows(RUNS, after=60)
    field.run(minutes=28)
    assert idle.switched == ["start", "stop"]


def test_a_new_start_after_the_cut_voids_the_old_planned_stop(field, idle):
    idle.start(duration_sec=1800)
    idle.shows(NO_POWER)
    power_returns(idle, after=60)
    idle.start()
    field.run(minutes=30)
    assert idle.switched == ["start", "start"]
