"""A stop stays due until it is settled."""

import pytest

from tests.pumps.wells import NO_POWER, OVER_CURRENT, messages
from tests.support.field import OFF, RUNS

ROUNDED = 2**31  # 15 with bit 31, as a float32 holds it


@pytest.fixture
def unreachable(pump):
    """A running pump for which its owner's stop waits."""
    pump.go_offline()
    pump.order("stop")
    return pump


def modem_returns(pump):
    pump.listen()
    pump.field.run(minutes=1)


def test_a_stop_outlasts_a_schedules_start_that_expires(field, unreachable):
    unreachable.plan("start", "10 12 * * *")
    field.run(minutes=10)
    field.run(minutes=6)
    assert ("start", "expired") in unreachable.statuses()
    modem_returns(unreachable)
    assert unreachable.switched == ["stop"]


def test_a_later_start_that_is_delivered_settles_it(field, unreachable):
    unreachable.order("start")
    modem_returns(unreachable)
    field.run(minutes=2)
    assert unreachable.switched == ["start"]
    assert not unreachable.row()["stop_pending"]


@pytest.mark.parametrize("answer", [None, 500], ids=["unanswered", "refused"])
def test_a_later_start_that_may_not_have_been_taken_does_not(unreachable, answer):
    unreachable.order("start")
    unreachable.answer = answer
    modem_returns(unreachable)
    assert unreachable.switched[:2] == ["start", "stop"]


def test_a_packet_from_before_the_last_start_does_not_settle_it(idle):
    idle.qapu.clock.shift(60)
    idle.order("start")
    idle.go_offline()
    idle.order("stop")
    idle.shows(OFF, after=1, age=3)
    modem_returns(idle)
    assert idle.switched == ["start", "stop"]


def test_a_packet_from_before_the_request_does_not_settle_it(pump):
    pump.go_offline()
    pump.qapu.clock.shift(60)
    pump.order("stop")
    pump.shows(OFF, after=1, age=3)
    modem_returns(pump)
    assert pump.switched == ["stop"]


@pytest.mark.parametrize(
    ("status", "payload"),
    [(ROUNDED, {"IRMS": [110] * 3}), (ROUNDED, {}), (OFF, {"IRMS": [6, 6, 0]}), (NO_POWER, {})],
    ids=["rounded, with current", "rounded", "current on two phases", "without power"],
)
def test_a_packet_that_is_inconclusive_does_not_settle_it(unreachable, status, payload):
    unreachable.shows(status, **payload)
    modem_returns(unreachable)
    assert unreachable.switched == ["stop"]


@pytest.mark.parametrize("currents", [[5, 5, 5], [80, 0, 0]], ids=["5 A", "one phase"])
def test_a_packet_that_shows_the_pump_off_settles_it(unreachable, currents):
    unreachable.shows(OFF, IRMS=currents)
    modem_returns(unreachable)
    assert unreachable.switched == []
    assert not unreachable.row()["stop_pending"]


def test_a_running_current_is_over_a_tenth_of_the_nameplates(pump):
    motor = {"type": "motor", "device": pump.id, "nameplate": {"rated_current_a": 200}}
    pump.owner.call("post", f"/v1/sites/{pump.put_at_a_site()}/equipment", motor)
    pump.shows(OFF, IRMS=[21] * 3)
    assert pump.row()["state"] == "running"
    pump.shows(OFF, IRMS=[19] * 3)
    assert pump.row()["state"] == "off"


def test_an_acknowledgement_by_a_pump_that_was_shown_off_settles_it(field, idle):
    idle.order("stop")
    field.run(minutes=5)
    assert idle.received == ["stop"]
    assert idle.owner.inbox() == []


def test_a_stop_just_after_a_start_is_repeated_and_the_owner_notified_when_the_contactor_sticks(field, idle):
    idle.order("start")
    idle.order("stop")
    for _ in range(3):
        field.run(minutes=1)
    assert idle.switched == ["start", "stop", "stop", "stop", "stop"]
    assert "“stop”. The pump has not reported that it followed" in messages(idle.owner)


def test_after_an_acknowledgement_a_report_is_asked_for(field, pump):
    pump.order("stop")
    field.run(seconds=30)
    assert pump.received == ["stop", "report"]


def test_it_is_repeated_five_times_and_then_whenever_a_packet_shows_the_pump_running(field, pump):
    pump.order("stop")
    for _ in range(7):
        field.run(minutes=1)
    assert pump.switched == ["stop"] * 6
    pump.shows(RUNS, after=600)
    assert pump.switched == ["stop"] * 7
    assert len(pump.owner.inbox()) == 1


def test_a_stop_whose_answer_is_lost_is_sent_again(field, pump):
    pump.answer = None
    pump.order("stop")
    pump.answer = 200
    field.run(seconds=10)
    assert pump.switched == ["stop", "stop"]


def test_a_start_whose_answer_is_lost_is_sent_only_once(field, idle):
    idle.answer = None
    idle.order("start")
    idle.shows(OFF, after=60)
    assert idle.switched == ["start"]


def test_once_it_is_settled_a_start_at_the_panel_is_left_alone(field, pump):
    pump.order("stop")
    pump.shows(OFF)
    pump.shows(RUNS)
    field.run(minutes=2)
    assert pump.switched == ["stop"]


def test_a_stop_takes_back_a_start_that_still_waits(idle):
    idle.go_offline()
    idle.order("start")
    idle.order("stop")
    modem_returns(idle)
    assert idle.switched == ["stop"]


def test_a_protections_stop_waits_for_the_modem_although_the_fault_has_ended(pump):
    pump.protect(OVER_CURRENT)
    pump.go_offline()
    pump.shows(RUNS, IRMS_R=150)
    pump.shows(RUNS, after=7200, IRMS_R=50)
    modem_returns(pump)
    assert pump.switched == ["stop"]


@pytest.mark.parametrize(("language", "words"), [("en", "could not be reached"), ("tr", "Cihaza ulaşılamadı")])
def test_the_owner_is_notified_of_a_stop_that_does_not_get_through(field, unreachable, language, words):
    unreachable.owner.call("patch", "/v1/me", {"language": language})
    field.run(minutes=3)
    field.run(minutes=3)
    assert messages(unreachable.owner).count(words) == 1
