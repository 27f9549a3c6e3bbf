import zlib
from datetime import date, timedelta

import psycopg
import pytest
from django.db import connection

from apps.core import outbox, publishing
from apps.core.envelope import Cause, Fault
from apps.core.locks import Lock
from apps.core.models import DeadLetter, LoggedEvent, OutboxMessage, Topic
from apps.core.publishing import EVENT_TYPES, Event, Subscription, publish, subscriptions_to
from apps.core.tasks import wake_outbox
from apps.devices.events import Installed
from apps.ledger.events import Committed
from apps.observer.models import PipelineRun
from apps.ops.tasks import expire
from apps.telemetry.events import PeriodFinalised
from qapu_project import queues
from tests.support import worker
from tests.support.packets import FULL, NOW

ROUTINE = [
    "ingest.accepted",
    "stream.created",
    "calibration.ready",
    "raw.persisted",
    "synth.ready",
    "window.ready",
    "rule.completed",
    "observer.completed",
]
received, failures = [], []


def on_any(event: Event):
    received.append(event)


def on_period(event: PeriodFinalised):
    received.append(event)


def on_committed(event: Committed):
    received.append(event)


def on_installed(event: Installed):
    if failures:
        raise failures.pop()
    received.append(event)


@pytest.fixture
def subscribe(qapu, monkeypatch):
    received.clear()
    failures.clear()

    def add(event_type, handler):
        subscriptions = [*subscriptions_to(event_type), Subscription(handler, "tick")]
        monkeypatch.setitem(publishing.SUBSCRIPTIONS, event_type, subscriptions)

    return add


def deliver_at(clock, *seconds):
    for second in seconds:
        clock.move_to(NOW + timedelta(seconds=second), tick=False)
        wake_outbox()
        worker.drain()


def test_routine_events_are_stored_only_for_a_subscriber(qapu, device):
    device.send(AT=1)
    assert [row.event for row in LoggedEvent.objects.all()] == ["device.inventory.created.v1", "audit.change.v1"]
    assert not OutboxMessage.objects.exists()


def test_a_subscriber_receives_every_stage_under_the_packets_trace(qapu, subscribe, clock):
    for name in ROUTINE:
        subscribe(publishing.CATALOGUE[f"{name}.v1"], on_any)
    qapu.accept(FULL)
    qapu.settle()
    deliver_at(clock, 0)
    assert {event.cause.trace_id for event in received} == {PipelineRun.objects.get().trace_id}
    assert {event.cause.context.imei for event in received} == {"356938035643809"}
    assert [event.cause.context.stream_id is None for event in received] == [True] + [False] * 7


def test_a_subscriber_receives_each_finalised_period_with_typed_fields(device, subscribe, clock):
    subscribe(PeriodFinalised, on_period)
    device.send("2026-06-09 10:00", AT=1)
    deliver_at(clock, 0)
    assert [(event.period, event.start) for event in received] == [
        ("1d", date(2026, 6, 9)),
        ("1w", date(2026, 6, 8)),
        ("1m", date(2026, 6, 1)),
    ]


def test_an_event_that_no_packet_caused_has_the_whole_envelope_and_a_trace_of_its_own(qapu):
    publish(Installed(Cause(), owner=1), Installed(Cause(), owner=1))
    first, second = qapu.events("device.installed")
    assert first.keys() == {"event", "meta", "context", "data", "error"}
    assert first["meta"].keys() == {"trace_id", "producer_service", "produced_at", "process_ms"}
    context = ["device_id", "raw_id", "stream_id", "device_time", "stream_time", "iccid", "imei", "firmware"]
    assert first["context"] == dict.fromkeys(context)
    assert first["meta"]["trace_id"] != second["meta"]["trace_id"]


def test_a_handler_is_tried_again_with_backoff_then_dead_lettered_and_can_be_replayed(subscribe, clock):
    subscribe(Installed, on_installed)
    failures.extend([OSError("down")] * 6)
    publish(Installed(Cause(), owner=1))
    deliver_at(clock, 0, 4)
    assert len(failures) == 5
    deliver_at(clock, 5, 35, 155, 755, 2555)
    assert DeadLetter.objects.get().queue == "qapu.dlq.tick"
    assert not OutboxMessage.objects.exists()
    assert not received
    outbox.replay(DeadLetter.objects.all())
    deliver_at(clock, 2600)
    assert len(received) == 1
    assert not DeadLetter.objects.exists()


def test_an_error_that_is_not_retryable_is_dead_lettered_at_once(subscribe, clock):
    subscribe(Installed, on_installed)
    failures.append(Fault("HOPELESS", "No."))
    publish(Installed(Cause(), owner=1))
    deliver_at(clock, 0)
    assert DeadLetter.objects.get().error_code == "HOPELESS"


def test_a_message_whose_worker_died_is_claimed_again(subscribe, clock):
    subscribe(Installed, on_installed)
    failures.append(SystemExit())
    publish(Installed(Cause(), owner=1))
    with pytest.raises(SystemExit):
        outbox.deliver_next("tick")
    deliver_at(clock, 0)
    assert len(received) == 1


def test_a_devices_jobs_keep_their_order_and_another_devices_pass_one_that_is_under_way(subscribe, clock):
    subscribe(Installed, on_installed)
    publish(*(Installed(Cause.of_device(name), owner=n) for n, name in enumerate("AAB")))
    with psycopg.connect(**connection.get_connection_params()) as other_worker:
        other_worker.execute("SELECT pg_advisory_lock(%s, %s)", [int(Lock.OUTBOX), zlib.crc32(b"tick:A") >> 1])
        deliver_at(clock, 0)
        other_worker.execute("SELECT pg_advisory_unlock_all()")
    deliver_at(clock, 1)
    assert [event.owner for event in received] == [2, 0, 1]


def test_each_topic_is_kept_for_its_own_time(qapu, clock):
    for topic in Topic:
        LoggedEvent.objects.create(topic=topic, trace_id=Cause().trace_id, envelope={}, create_time=NOW)
    kept = []
    for days in (6, 8, 15, 91):
        clock.move_to(NOW + timedelta(days), tick=False)
        expire()
        kept.append(sorted({row.topic.rpartition(".")[2] for row in LoggedEvent.objects.all()}))
    long = ["alerts", "audit"]
    assert kept == [[*long, "error", "event", "events"], [*long, "error", "events"], [*long, "events"], ["audit"]]


def test_every_subscription_is_on_a_served_queue():
    used = {each.queue for event_type in EVENT_TYPES for each in subscriptions_to(event_type)} - {None}
    assert used
    assert {f"qapu.{queue}" for queue in used} <= set(queues.ALL)


def test_every_event_says_what_it_means():
    assert [each.name for each in EVENT_TYPES if not each.meaning.endswith(".")] == []


def test_a_subscriber_receives_the_ledgers_new_head(device, subscribe, clock):
    subscribe(Committed, on_committed)
    device.send(AT=1)
    deliver_at(clock, 0)
    assert [(event.device_id, event.sequence) for event in received] == [(device.id, 1)]
