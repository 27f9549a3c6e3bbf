"""A stop waits for nothing: not for messages, other pumps, someone's upload, or Celery."""

import pytest
from django.utils import timezone

from apps.core import sql
from apps.observer.standby import Standby
from apps.observer.tasks import sweep
from apps.pipeline import rule_checks
from tests.pumps.wells import HOUR, OVER_CURRENT, OVER_VOLTAGE, STOP_STEP
from tests.support import worker
from tests.support.field import RUNS

CHECKPOINTS_READ = """
    SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'pipeline_checkpoints'
"""


def old_packets(count, **payload):
    return [(HOUR + age, {"STATUS": RUNS, **payload}) for age in range(count, 0, -1)]


def work_until_its_stop_is_due(pump):
    """Run Celery's messages one at a time."""
    while not pump.row()["stop_pending"]:
        assert worker.drain(at_most=1), "Nothing is left to do, and no stop is due."


def test_a_neighbours_live_packet_is_finished_before_a_large_upload(qapu, field, settings):
    settings.QAPU_LANES, settings.QAPU_BATCH_SIZE = 1, 20
    uploader, neighbour = field.add_pump(), field.add_pump()
    neighbour.protect(OVER_CURRENT)
    qapu.clock.shift(2 * HOUR)
    uploader.post_upload(*old_packets(100, AT=20))
    neighbour.post(RUNS, IRMS_R=150)
    work_until_its_stop_is_due(neighbour)
    assert len(uploader.series("AT")) < 100
    qapu.settle()
    assert len(uploader.series("AT")) == 100


def test_a_stop_does_not_read_through_a_neighbours_waiting_packets(qapu, field, monkeypatch):
    uploader, neighbour = field.add_pump(), field.add_pump()
    neighbour.protect(OVER_CURRENT)
    qapu.clock.shift(2 * HOUR)
    for _ in range(3):
        uploader.post_upload(*old_packets(1000, AT=20))
        qapu.clock.shift(HOUR)
    sql.execute("ANALYZE pipeline_checkpoints")
    apply_packets, rows_read = rule_checks.apply_packets, {}

    def counted(packets, *arguments, **options):
        ((before,),) = sql.fetch(CHECKPOINTS_READ)
        apply_packets(packets, *arguments, **options)
        rows_read[packets[0].device_id] = sql.fetch(CHECKPOINTS_READ)[0][0] - before

    monkeypatch.setattr(rule_checks, "apply_packets", counted)
    neighbour.post(RUNS, IRMS_R=150)
    work_until_its_stop_is_due(neighbour)
    assert rows_read[neighbour.id] < 1500  # The upload has 3,000 packets, and its running batch 500.


def test_a_devices_live_packet_does_not_overtake_its_own_upload(qapu, field, pump, settings):
    settings.QAPU_BATCH_SIZE = 40
    pump.protect(OVER_VOLTAGE)
    qapu.clock.shift(2 * HOUR)
    pump.post_upload(*old_packets(59, VRMS_R=262), (HOUR, {"STATUS": RUNS, "VRMS_R": 230}))
    pump.shows(RUNS, VRMS_R=262)
    events = [(event["type"], event["historical"]) for event in pump.rule_events()]
    assert events == [("trigger", True), ("reset", True), ("trigger", False)]
    assert pump.switched == ["stop"]


def test_a_stop_goes_out_before_any_alarms_messages_are_written(qapu, field):
    noisy, pump = field.add_pump(), field.add_pump()
    for _ in range(5):
        noisy.protect(OVER_VOLTAGE, actions=[{"channel": "inbox"}])
    pump.protect(OVER_VOLTAGE, actions=[{"channel": "inbox"}, STOP_STEP])
    qapu.clock.shift(5)
    for each in (noisy, pump):
        each.post(RUNS, VRMS_R=262)
    work_until_its_stop_is_due(pump)
    field.call_pumps()
    assert pump.switched == ["stop"]
    assert noisy.owner.inbox() + pump.owner.inbox() == []


def test_a_stop_does_not_wait_for_another_modem_that_hangs(field):
    hanging, pump = field.add_pump(), field.add_pump()
    hanging.answer = "hold"
    hanging.order("stop")
    pump.order("stop")
    assert pump.statuses() == [("stop", "acked")]


@pytest.fixture
def without_celery(qapu, field):
    """Lets time pass with only the standby and the sender at work."""
    standby = Standby()

    def run(seconds):
        qapu.clock.shift(seconds)
        standby.run_once(timezone.now())
        field.call_pumps()

    return run


def test_the_standby_makes_a_protective_stop(qapu, pump, without_celery):
    pump.protect(OVER_CURRENT)
    qapu.clock.shift(1)
    pump.post(RUNS, IRMS_R=150)
    qapu.wipe_redis()
    without_celery(10)
    assert pump.switched == ["stop"]


def test_the_standby_makes_a_schedules_stop(pump, without_celery):
    pump.plan("stop", "10 12 * * *")
    without_celery(600)
    assert pump.switched == ["stop"]


def test_the_standby_makes_a_runs_planned_stop(idle, without_celery):
    idle.start(duration_sec=60)
    without_celery(60)
    assert idle.switched == ["start", "stop"]


def test_what_the_standby_has_done_is_not_done_again_when_celery_returns(field, pump, without_celery):
    pump.protect(OVER_CURRENT)
    pump.qapu.clock.shift(1)
    pump.post(RUNS, IRMS_R=150)
    without_celery(10)
    field.run()
    assert pump.switched == ["stop"]
    assert len(pump.owner.inbox()) == 1


def test_the_standby_leaves_the_work_to_a_celery_that_ticks(qapu, pump, without_celery):
    pump.protect(OVER_CURRENT)
    qapu.clock.shift(60)
    sweep()
    pump.post(RUNS, IRMS_R=150)
    without_celery(2)
    assert pump.switched == []


def test_a_stop_does_not_wait_for_the_answer_to_a_report(field, pump):
    pump.answer = "hold"
    pump.order("report")
    pump.answer = 200
    pump.order("stop")
    assert pump.received[:2] == ["report", "stop"]
