"""A motor rests after a stop, however late the stop and the packets around it arrive."""

import pytest
from django.utils import timezone

from apps.commands import delivery
from tests.support.field import OFF, RUNS

REST = 300


def send_slowly(pump, command, *, seconds, answer=200):
    """The command's call lasts that long, and the device may have got the command at any time in it."""
    assert pump.ask(command).status_code == 201
    assert delivery.begin_calls({pump.id: pump.address}, timezone.now())[pump.id]
    pump.qapu.clock.shift(seconds)
    delivery.record_answers({pump.id: answer}, timezone.now())


def test_the_rest_counts_from_the_end_of_a_slow_stop(pump):
    send_slowly(pump, "stop", seconds=15)
    pump.qapu.clock.shift(REST - 5)
    assert pump.refusal("start") == "RESTING"
    pump.qapu.clock.shift(6)
    assert pump.refusal("start") is None


@pytest.mark.parametrize("answer", [200, None], ids=["acknowledged", "unanswered"])
def test_a_pump_that_is_started_at_its_panel_while_a_stop_is_on_its_way_rests(idle, answer):
    idle.ask("stop")
    delivery.begin_calls({idle.id: idle.address}, timezone.now())
    idle.qapu.clock.shift(2)
    idle.send_status(RUNS)
    delivery.record_answers({idle.id: answer}, timezone.now())
    assert idle.refusal("start") == "RESTING"


def test_a_late_packet_of_the_run_that_was_stopped_does_not_end_the_rest(pump):
    pump.qapu.clock.shift(60)
    pump.order("stop")
    pump.shows(OFF, after=2, age=2.5)
    assert not pump.row()["stop_pending"]
    pump.shows(RUNS, after=1, age=3.2)
    assert pump.refusal("start") == "RESTING"


def test_a_packet_from_while_a_start_was_on_its_way_does_not_settle_the_stop_after_it(idle):
    send_slowly(idle, "start", seconds=0)
    idle.go_offline()
    idle.order("stop")
    idle.listen()
    idle.field.run(seconds=5)
    idle.shows(OFF, after=1, age=4)
    assert idle.switched == ["stop"]
    assert idle.row()["stop_pending"]
    idle.shows(OFF)
    assert not idle.row()["stop_pending"]


def test_a_start_whose_answer_is_lost_and_its_stop_leave_a_rest_whatever_packets_were_late(idle):
    idle.qapu.clock.shift(60)
    idle.go_offline()
    idle.order("stop")
    send_slowly(idle, "start", seconds=0.2, answer=None)
    idle.listen()
    idle.field.run()
    assert idle.switched == ["stop"]
    idle.shows(OFF, after=2, age=2.5)
    idle.shows(RUNS, after=1, age=3.1)
    assert idle.refusal("start") == "RESTING"
