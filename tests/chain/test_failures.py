import pytest
from django.core.management import CommandError

from apps.core import outbox, sql
from apps.core.models import DeadLetter
from apps.observer.models import PipelineRun
from apps.observer.tasks import sweep
from apps.pipeline.chain import STAGES
from apps.telemetry import packing
from apps.telemetry.models import RawPacket
from tests.support import worker
from tests.support.packets import minutes, packet
from tests.support.traps import trap

TABLES = {
    "stream": "streams",
    "raw_writer": "measurements_energy",
    "synthesis": "synthesis_energy",
    "window": "windows_1d",
    "rule": "device_clocks",
}


def poisoned(**options):
    return trap(sql.execute, "measurements_energy", "NEW.ae_tot = 666", **options)


def counts(run):
    return run.retry_total, run.attempt_total, run.error_total, float(run.error_rate_pct)


@pytest.mark.parametrize("stage", TABLES)
def test_a_stage_that_fails_once_is_the_only_one_to_run_again(qapu, device, stage):
    with trap(sql.execute, TABLES[stage], "true", times=1):
        qapu.accept(packet(device.id, AE_TOT=1))
        ran = worker.drain()
    assert [name for name in set(ran) if ran.count(name) > 1] == [f"qapu.{stage}"]
    assert counts(PipelineRun.objects.get()) == (1, 2, 1, 50)
    assert device.used() == 1
    assert [event["data"]["stage"] for event in qapu.events("observer.retry.requested")] == [stage]


@pytest.mark.parametrize("stage", TABLES)
def test_a_packet_that_fails_for_good_is_replayed_from_its_stage_under_a_new_trace(qapu, device, stage):
    with trap(sql.execute, TABLES[stage], "true"):
        device.send(AE_TOT=1)
    failed, index = PipelineRun.objects.get(), [each.name for each in STAGES].index(stage)
    assert counts(failed) == (3, 4, 4, 100)
    assert failed.terminal_status == "permanent_failed"
    assert failed.failed_stage == stage
    assert [getattr(failed, f"{s.name}_process_ms") is not None for s in STAGES] == [
        n < index for n in range(len(STAGES))
    ]
    assert (failed.stream_id is None) == (stage == "stream")
    assert DeadLetter.objects.get().queue == f"qapu.dlq.{stage}"
    assert len(qapu.events(STAGES[index].failed.name.removesuffix(".v1"))) == 4
    assert len(qapu.events("observer.escalated")) == 1
    assert qapu.status() == {"pending": 0, "completed": 0, "permanent_failed": 1}
    assert f"{failed.trace_id}  {device.id}  {stage}" in qapu.command("replay")

    qapu.command("replay", failed.trace_id)
    assert worker.drain() == [each.task_name for each in STAGES[index:]]
    assert counts(PipelineRun.objects.exclude(trace_id=failed.trace_id).get()) == (0, 1, 0, 0)
    assert qapu.status() == {"pending": 0, "completed": 1, "permanent_failed": 0}
    assert device.used() == 1
    assert DeadLetter.objects.count() == 0
    with pytest.raises(CommandError, match="not a failed run"):
        qapu.command("replay", failed.trace_id)


def test_one_bad_packet_in_a_batch_fails_alone_and_the_rest_use_up_no_attempt(qapu, settings):
    settings.QAPU_LANES = 1
    devices = [qapu.add_device() for _ in range(10)]
    devices[0].watch(("AE_TOT", "==", 1), all_devices=True)
    amounts = {(device, minute): minute % 2 for minute in range(-12, 0) for device in devices} | {(devices[3], -7): 666}
    with poisoned():
        qapu.upload(packet(device.id, minutes(minute), AE_TOT=amount) for (device, minute), amount in amounts.items())
        qapu.settle()
    assert sorted(map(counts, PipelineRun.objects.all())) == [(0, 1, 0, 0)] * 119 + [(3, 4, 4, 100)]
    assert [len(device.alarms()) for device in devices] == [11, 11, 11, 9, *[11] * 6]  # so each was seen in order


def test_while_a_packet_waits_for_its_retry_only_its_own_device_waits(qapu, device, settings):
    settings.QAPU_LANES = 1
    other = qapu.add_device()
    with poisoned(times=1):
        qapu.accept(packet(device.id, minutes(-1), AE_TOT=666))
        worker.drain(at_most=3)
        retry = worker.take()
        assert retry.headers["eta"]
        qapu.upload([packet(device.id, AE_TOT=1), packet(other.id, AE_TOT=1)])
        worker.drain()
        assert device.series("AE_TOT") == []
        assert other.series("AE_TOT") == [1]
        worker.run(retry)
        worker.drain()
    assert device.series("AE_TOT") == [666, 1]


def test_the_sweep_and_the_tasks_retries_share_one_count(qapu, device, clock):
    with poisoned():
        qapu.accept(packet(device.id, AE_TOT=666))
        worker.drain(at_most=4)
        qapu.wipe_redis()
        clock.move_to(minutes(1), tick=False)
        sweep()
        assert worker.drain() == ["qapu.raw_writer"] * 2
    assert counts(PipelineRun.objects.get()) == (3, 4, 4, 100)


def test_a_full_disk_uses_up_no_attempt(qapu, device, clock):
    with poisoned(action="RAISE disk_full", times=6):
        qapu.accept(packet(device.id, AE_TOT=666))
        for minute in range(1, 8):
            worker.drain()
            clock.move_to(minutes(minute), tick=False)
            sweep()
    assert counts(PipelineRun.objects.get()) == (0, 1, 0, 0)


def test_a_replay_keeps_the_settings_that_the_stream_began_with(qapu, device):
    with poisoned():
        device.send(AE_TOT=666)
    device.change(ct_ratio=40)
    outbox.replay(DeadLetter.objects.all())
    with qapu.committing(execute=True):
        outbox.deliver_next("raw_writer")
    qapu.settle()
    assert device.used() == 666


def test_a_devices_failed_packets_are_replayed_in_order(qapu, device):
    device.watch(("AT", ">", 0))
    with poisoned():
        device.upload((minutes(-3 + index), {"AE_TOT": 666, "AT": at}) for index, at in enumerate([1, 0, 1]))
    assert "Packets started again: 3" in qapu.command("replay", "--device", device.id)
    qapu.settle()
    assert device.alarms() == [("trigger", -3), ("reset", -2), ("trigger", -1)]


def test_an_error_that_is_not_retryable_is_a_dead_letter_at_once(qapu, device):
    qapu.accept(packet(device.id, AT=1))
    qapu.wipe_redis()
    RawPacket.objects.update(body=packing.pack(b"damaged"))
    qapu.settle()
    assert counts(PipelineRun.objects.get()) == (0, 1, 1, 100)
    assert DeadLetter.objects.get().error_code == "PARSE_ERROR"
