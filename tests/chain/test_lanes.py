from contextlib import contextmanager
from datetime import timedelta
from uuid import UUID, uuid4

import psycopg
import pytest
from django.db import connection

from apps.core import locks, redis_link
from apps.ingest import intake
from apps.observer.models import PipelineRun
from apps.observer.tasks import sweep
from apps.pipeline import backlog, buffer, lanes, runner
from apps.pipeline.chain import STAGES
from apps.pipeline.models import Batch, Checkpoint
from apps.telemetry import dictionary
from qapu_project import celery_app
from tests.support import worker
from tests.support.live import wait_for
from tests.support.packets import minutes, new_id, packet

CHAIN = [stage.task_name for stage in STAGES]


def test_all_that_waits_in_a_lane_goes_through_one_chain_of_tasks_with_three_retries(qapu, device):
    for minute in range(3):
        qapu.accept(packet(device.id, minutes(-minute), AT=1))
    assert worker.drain() == CHAIN
    assert {celery_app.tasks[name].max_retries for name in CHAIN} == {3}
    assert qapu.status() == {"pending": 0, "completed": 3, "permanent_failed": 0}


def test_a_chain_starts_the_next_if_more_has_come(qapu, device, settings):
    settings.QAPU_BATCH_SIZE = 2
    qapu.upload([packet(device.id, minutes(-minute), AT=1) for minute in range(5)])
    assert worker.drain() == CHAIN * 3


def test_an_upload_of_many_devices_is_taken_device_by_device_and_in_order(qapu, settings):
    settings.QAPU_LANES, settings.QAPU_BATCH_SIZE = 1, 20
    first, second = qapu.add_device(), qapu.add_device()
    qapu.upload([packet(each.id, minutes(minute), AT=1) for minute in range(-100, -70) for each in (first, second)])
    worker.drain(at_most=1)
    taken = Checkpoint.objects.exclude(batch=None).order_by("raw_id").values_list("device_time", flat=True)
    assert list(taken.filter(device_id=first.id)) == [minutes(minute) for minute in range(-100, -80)]
    assert list(taken.filter(device_id=second.id)) == [minutes(minute) for minute in range(-100, -82)]


def test_a_live_lane_that_is_behind_takes_its_packets_device_by_device(qapu, settings):
    settings.QAPU_LANES, settings.QAPU_BATCH_SIZE = 1, 4
    first, second = qapu.add_device(), qapu.add_device()
    qapu.upload([packet(each.id, minutes(minute), AT=1) for minute in (-3, -2, -1) for each in (first, second)])
    worker.drain(at_most=1)
    left = Checkpoint.objects.filter(batch=None).order_by("raw_id").values_list("device_id", "device_time")
    assert list(left) == [(second.id, minutes(-2)), (second.id, minutes(-1))]


def test_a_lane_that_is_far_behind_takes_no_upload_ahead_of_an_earlier_live_packet(qapu, settings, monkeypatch):
    settings.QAPU_LANES, settings.QAPU_BATCH_SIZE = 1, 2
    monkeypatch.setattr(intake, "SMALL_UPLOAD_PACKETS", 1)  # All but the newest packet of an upload are backlog.
    device, other = qapu.add_device(), qapu.add_device()
    device.watch(("AT", ">", 5))
    qapu.accept(packet(device.id, minutes(-4), AT=1))
    qapu.upload([packet(other.id, minutes(minute), AT=1) for minute in (-12, -11, -10)])
    for minute in range(2 - lanes.LIVE_BATCHES_AHEAD * settings.QAPU_BATCH_SIZE, 0):  # as far as the lane looks
        qapu.accept(packet(other.id, minutes(minute), AT=1))
    qapu.accept(packet(device.id, minutes(-3), AT=9))
    qapu.upload([packet(device.id, minutes(minute), AT=1) for minute in (-2, -1)])
    qapu.settle()
    assert device.alarms() == [("trigger", -3), ("reset", -2)]


def test_the_chain_is_no_longer_behind_once_it_has_taken_the_last_packets_of_a_rush(qapu, device):
    for minute in range(backlog.MANY_PACKETS + 1):
        qapu.accept(packet(device.id, minutes(-minute), AT=1))
    Checkpoint.objects.update(create_time=minutes(-1))
    assert backlog.is_behind()
    worker.drain(at_most=1)
    assert not backlog.is_behind()
    Checkpoint.objects.update(create_time=minutes(1))
    assert backlog.is_behind()


def device_of_lane(qapu, lane):
    return qapu.add_device(next(each for each in iter(new_id, None) if locks.slot_of(each) % 4 == lane))


def begin_rush(qapu, monkeypatch):
    """Lane 0 has taken its packets, and has run their first stage."""
    monkeypatch.setattr(lanes, "LONGEST_WAIT", timedelta(minutes=10))  # Redis counts it by the real clock.
    device = device_of_lane(qapu, 0)
    qapu.upload([packet(device.id, minutes(-minute), AT=1) for minute in range(lanes.RUSH_PACKETS)])
    worker.drain(at_most=1)


def test_in_a_rush_one_chain_takes_the_packets_of_all_lanes(qapu, monkeypatch):
    others = [device_of_lane(qapu, lane) for lane in (1, 2, 3)]
    begin_rush(qapu, monkeypatch)
    for device in others:
        qapu.accept(packet(device.id, AT=2))
    assert worker.drain(at_most=len(CHAIN) - 1) == CHAIN[1:]
    assert worker.drain().count(CHAIN[-1]) == 1
    assert [device.series("AT") for device in others] == [[2]] * 3


def test_after_a_rush_a_packet_wakes_its_lane_at_once(qapu, monkeypatch):
    other = device_of_lane(qapu, 1)
    begin_rush(qapu, monkeypatch)
    worker.drain()
    qapu.accept(packet(other.id, AT=2))
    assert worker.drain() == CHAIN


def test_the_other_lanes_go_on_if_the_leader_hangs(qapu):
    other = device_of_lane(qapu, 1)
    device = device_of_lane(qapu, 0)
    qapu.upload([packet(device.id, minutes(-minute), AT=1) for minute in range(lanes.RUSH_PACKETS)])
    worker.drain(at_most=1)
    worker.take()
    wait_for(lambda: not redis_link.client().exists(lanes.LEADER))
    qapu.accept(packet(other.id, AT=2))
    assert worker.drain() == CHAIN
    assert other.series("AT") == [2]


@pytest.mark.parametrize(("waited", "batches"), [(0, 1), (2, 2)])
def test_a_second_lane_joins_a_leader_that_cannot_keep_up(qapu, settings, waited, batches):
    settings.QAPU_BATCH_SIZE = lanes.RUSH_PACKETS
    devices = [device_of_lane(qapu, lane) for lane in (0, 1)]
    redis_link.client().set(lanes.LEADER, 0)
    qapu.upload([packet(each.id, minutes(-minute), AT=1) for each in devices for minute in range(lanes.RUSH_PACKETS)])
    qapu.clock.shift(waited)
    worker.drain(at_most=2)
    assert Batch.objects.count() == batches


@contextmanager
def locked_elsewhere(device, function="pg_advisory_xact_lock"):
    with psycopg.connect(**connection.get_connection_params()) as other:
        other.execute(f"SELECT {function}(%s::int, %s::int)", [int(locks.Lock.DEVICE_SLOT), locks.slot_of(device.id)])
        yield


def devices_by_lane():
    return set(Checkpoint.objects.values_list("batch__lane", "device_id"))


@pytest.mark.parametrize("lane", [0, 1], ids=["its own", "another's"])
def test_a_locked_device_waits_in_a_batch_without_the_others(qapu, lane):
    free, locked = device_of_lane(qapu, 0), device_of_lane(qapu, lane)
    while locks.slot_of(free.id) == locks.slot_of(locked.id):
        free = device_of_lane(qapu, 0)
    with locked_elsewhere(locked):
        for device in (free, locked):
            qapu.accept(packet(device.id, AT=1))
        assert lanes.fill(uuid4(), 0)
        assert lanes.fill(uuid4(), lanes.WAITING_LANE)
    assert devices_by_lane() == {(0, free.id), (lanes.WAITING_LANE, locked.id)}
    qapu.clock.shift(lanes.STALL_TIMEOUT)  # The sweep gives these batches their chains.
    qapu.settle()
    assert [free.series("AT"), locked.series("AT")] == [[1], [1]]


@pytest.mark.parametrize("in_rush", [False, True])
def test_a_locked_devices_packet_wakes_the_waiting_lane_once_and_needs_no_sweep(qapu, monkeypatch, in_rush):
    locked = device_of_lane(qapu, 1)
    if in_rush:
        begin_rush(qapu, monkeypatch)
    with locked_elsewhere(locked):
        qapu.accept(packet(locked.id, AT=1))
        while not redis_link.client().exists(f"qapu:lane:{lanes.WAITING_LANE}"):
            assert worker.drain(at_most=1)
    assert worker.drain().count(CHAIN[-1]) == 1
    assert locked.series("AT") == [1]


def test_the_parts_of_a_split_batch_share_their_locks_with_the_lanes(qapu, device):
    qapu.upload([packet(device.id, minutes(-minute), AT=1) for minute in range(2)])
    assert lanes.fill(batch_id := uuid4(), 0)
    Batch.objects.update(lane=None)
    connection.cursor().execute("SET LOCAL lock_timeout = 1000")
    with locked_elsewhere(device, "pg_advisory_xact_lock_shared"):
        assert runner.run_stage(batch_id, 0).result is runner.StageResult.DONE


def test_messages_carry_ids_and_the_buffer_has_an_entry_for_each_packet_in_flight(qapu, device):
    qapu.upload([packet(device.id, minutes(-minute), AT=123.456) for minute in range(2)])
    for _ in range(5):
        message = worker.take()
        assert "123.456" not in str(message.decode())
        worker.run(message)
    fields = redis_link.client().hkeys(f"device_buffer:{device.id}")
    assert sorted(field.split(b":")[1] for field in fields) == sorted([b"packet", b"measurements", b"synthesis"] * 2)
    worker.drain()
    assert not redis_link.client().exists(f"device_buffer:{device.id}")


def test_a_clean_run_has_its_row(qapu, device):
    device.send(AT=1)
    run = PipelineRun.objects.get()
    assert run.retry_total == 0
    assert run.attempt_total == 1
    assert run.error_total == 0
    assert run.error_rate_pct == 0
    assert run.terminal_status == "completed"
    assert run.failed_stage is None
    assert run.start_event == "ingest.accepted.v1"
    assert run.buffer_key == f"device_buffer:{device.id}"
    assert run.cleanup_done is True
    assert UUID(run.trace_id).version == 7
    assert None not in [
        run.stream_id,
        *(getattr(run, f"{name}_process_ms") for name in ["ingest", *(s.name for s in STAGES)]),
    ]


def test_every_message_may_come_twice(qapu, device):
    qapu.accept(packet(device.id, AE_TOT=1))
    while message := worker.take():
        worker.run(message)
        worker.run(message)
    assert device.used() == 1
    assert PipelineRun.objects.count() == 1
    assert len(qapu.events("observer.buffer.duplicate")) == len(CHAIN) - 1


@pytest.mark.parametrize("done", range(len(CHAIN)))
def test_redis_may_be_wiped_before_any_stage(qapu, clock, done):
    device = qapu.add_device(ct_ratio=2, energy_mode="counter")
    device.watch(("AE_DELTA", ">", 5))
    qapu.upload([packet(device.id, minutes(-1), AE_TOT=10), packet(device.id, AE_TOT=13)])
    worker.drain(at_most=done)
    qapu.wipe_redis()
    clock.move_to(minutes(1), tick=False)
    sweep()
    assert worker.drain() == CHAIN[done:]
    assert device.used() == 6
    assert device.alarms() == [("trigger", 0)]
    assert qapu.status()["completed"] == 2


def test_the_sweep_records_a_run_whose_signal_was_lost(qapu, device):
    qapu.accept(packet(device.id))
    worker.drain(at_most=len(CHAIN) - 1)
    celery_app.tasks[CHAIN[-1]].run(*worker.take().decode()[0])
    assert qapu.status()["pending"] == 1
    for _ in range(2):
        sweep()
    assert qapu.status()["pending"] == 0
    assert PipelineRun.objects.count() == 1


def test_the_sweep_drops_stale_buffer_entries_and_no_others(qapu, device):
    qapu.accept(packet(device.id))
    buffer.put(buffer.PACKET, [(device.id, "01900000-0000-7000-8000-000000000000")], [{}])
    sweep()
    assert redis_link.client().hlen(f"device_buffer:{device.id}") == 1
    assert len(qapu.events("observer.buffer.replaced")) == 1


def test_a_change_in_the_number_of_lanes_keeps_each_devices_order(qapu, settings, clock):
    devices = [qapu.add_device() for _ in range(6)]
    devices[0].watch(("AT", ">", 5), all_devices=True)
    qapu.upload([packet(device.id, minutes(-1), AT=9) for device in devices])
    worker.drain(at_most=4)
    settings.QAPU_LANES = 7
    qapu.upload([packet(device.id, AT=1) for device in devices])
    qapu.settle()
    assert [device.alarms() for device in devices] == [[("trigger", -1), ("reset", 0)]] * 6


def test_the_number_of_queries_does_not_grow_with_the_batch(qapu, settings, monkeypatch):
    settings.QAPU_LANES = 1
    monkeypatch.setattr(dictionary, "CACHE_SECONDS", 10**9)
    window_rule = {
        "kind": "statistic",
        "variable": "AT",
        "period": "1w",
        "statistic": "max",
        "operator": ">",
        "threshold": 5,
    }
    qapu.add_device().watch(("AT", ">", 5), window_rule, all_devices=True)
    statements = []
    for method in ("execute", "copy"):
        real = getattr(psycopg.Cursor, method)
        monkeypatch.setattr(psycopg.Cursor, method, lambda *a, real=real, **k: statements.append(1) or real(*a, **k))

    def count(size):
        ids = [qapu.add_device(new_id(), energy_mode="counter").id for _ in range(size)]
        statements.clear()
        for minute in (-5, 0, -9):  # the first ever, the next, and a late one
            qapu.upload(
                packet(
                    name, minutes(minute), iot={"ICCID": str(int(name, 16)).rjust(18, "8")}, AT=9, AE_TOT=20 + minute
                )
                for name in ids
            )
            worker.drain()
        return len(statements)

    count(1)  # makes the partitions
    assert count(2) == count(30)
