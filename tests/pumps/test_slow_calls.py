"""A command may arrive at any time until its call ends. That loses no stop, and shortens no rest."""

import pytest
from django.utils import timezone

from apps.commands import delivery, pumps
from tests.support.field import OFF, RUNS

REST = 300


def begin_call(pump, command, **fields):
    assert pump.ask(command, **fields).status_code == 201
    assert delivery.begin_calls({pump.id: pump.address}, timezone.now())[pump.id]


def end_call(pump, *, after, answer=200):
    pump.qapu.clock.shift(after)
    delivery.record_answers({pump.id: answer}, timezone.now())


def send_packet(pump, status, *, after):
    pump.qapu.clock.shift(after)
    pump.post(status)
    pump.field.work()


def test_the_rest_counts_from_the_end_of_a_slow_stop(pump):
    begin_call(pump, "stop")
    end_call(pump, after=15)
    pump.qapu.clock.shift(REST - 5)
    assert pump.refusal("start") == "RESTING"
    pump.qapu.clock.shift(6)
    assert pump.refusal("start") is None


@pytest.mark.parametrize("answer", [200, None], ids=["acknowledged", "unanswered"])
def test_a_pump_that_is_started_at_its_panel_while_a_stop_is_on_its_way_rests(idle, answer):
    begin_call(idle, "stop")
    send_packet(idle, RUNS, after=2)
    end_call(idle, after=1, answer=answer)
    assert idle.refusal("start") == "RESTING"


def test_a_late_packet_of_the_run_that_was_stopped_does_not_end_the_rest(pump):
    pump.qapu.clock.shift(60)
    pump.order("stop")
    pump.shows(OFF, after=2, age=2.5)
    assert not pump.row()["stop_pending"]
    pump.shows(RUNS, after=1, age=3.2)
    assert pump.refusal("start") == "RESTING"


def test_a_start_whose_answer_is_lost_and_its_stop_leave_a_rest_whatever_packets_were_late(idle):
    idle.qapu.clock.shift(60)
    idle.go_offline()
    idle.order("stop")
    begin_call(idle, "start")
    end_call(idle, after=0.2, answer=None)
    idle.listen()
    idle.field.run()
    assert idle.switched == ["stop"]
    idle.shows(OFF, after=2, age=2.5)
    idle.shows(RUNS, after=1, age=3.1)
    assert idle.refusal("start") == "RESTING"


def test_the_rest_counts_from_the_packet_that_shows_an_unanswered_stop_although_none_showed_the_run(idle):
    idle.order("start")
    idle.qapu.clock.shift(60)
    begin_call(idle, "stop")
    send_packet(idle, OFF, after=16)
    end_call(idle, after=4, answer=None)
    idle.qapu.clock.shift(REST - 10)
    assert idle.refusal("start") == "RESTING"


@pytest.mark.parametrize("is_planned", [False, True], ids=["requested", "planned"])
def test_an_idle_packet_from_before_a_slow_start_arrives_does_not_settle_its_stop(field, idle, is_planned):
    begin_call(idle, "start", **({"duration_sec": 5} if is_planned else {}))
    if not is_planned:
        idle.ask("stop")
    idle.qapu.clock.shift(6)
    pumps.reconcile_due(timezone.now())
    send_packet(idle, OFF, after=10)
    end_call(idle, after=3)
    field.run()
    assert idle.switched == ["stop"]


@pytest.mark.parametrize("was_sent_before", [False, True])
def test_nor_does_it_settle_that_stop_once_it_is_acknowledged(field, pump, was_sent_before):
    pump.change(rest_sec=0)
    if was_sent_before:
        pump.order("stop")
    pump.qapu.clock.shift(1)
    begin_call(pump, "start")
    pump.ask("stop")
    end_call(pump, after=5, answer=None)
    field.run()
    pump.shows(OFF, after=1, age=4)
    assert pump.row()["stop_pending"]
    pump.shows(OFF)
    assert not pump.row()["stop_pending"]


def test_a_call_that_is_given_up_is_reset_so_that_the_kernel_does_not_deliver_its_start_later(field, idle):
    idle.answer = "hold"
    idle.order("start")
    field.sender.calls[idle.id].deadline = 0
    field.sender.poll(0)
    with pytest.raises(ConnectionResetError):
        idle.held[0].recv(512)


def test_a_packet_from_while_the_contactor_was_closing_does_not_settle_a_later_acknowledged_stop(field, idle):
    idle.order("start")
    idle.go_offline()
    idle.order("stop")
    idle.shows(OFF, after=1)
    idle.listen()
    field.run(seconds=8)
    assert idle.switched == ["start", "stop"]
    assert idle.row()["stop_pending"]


@pytest.mark.parametrize("is_planned", [False, True], ids=["requested", "planned"])
def test_a_pump_that_is_stopped_at_its_panel_while_a_start_is_on_its_way_keeps_its_stop(field, pump, is_planned):
    begin_call(pump, "start", **({"duration_sec": 60} if is_planned else {}))
    send_packet(pump, RUNS, after=2)
    if not is_planned:
        pump.ask("stop")
    send_packet(pump, OFF, after=2)
    end_call(pump, after=5)
    pump.shows(RUNS)
    field.run(minutes=1)
    assert pump.switched[:1] == ["stop"]
