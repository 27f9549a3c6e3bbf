import zlib
from datetime import timedelta

import psycopg
import pytest
from django.db import connection
from django.utils.module_loading import import_string

from apps.core import outbox
from apps.core.envelope import Cause, Fault
from apps.core.locks import Lock
from apps.core.models import DeadLetter, LoggedEvent, OutboxMessage
from apps.core.publishing import CATALOGUE, publish
from apps.core.routes import AT_ONCE, Route
from apps.core.tasks import wake_outbox
from apps.devices.events import TokenIssued
from apps.observer.models import PipelineRun
from apps.ops.tasks import expire
from qapu_project import queues
from qapu_project.event_routes import EVENT_ROUTES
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
heard, failures = [], []


def listen(envelope):
    if failures:
        raise failures.pop()
    heard.append(envelope)


@pytest.fixture
def subscribe(qapu, settings):
    heard.clear()
    failures.clear()

    def to(*names):
        settings.QAPU_EVENT_ROUTES = {f"{name}.v1": [Route("tick", f"{__name__}.listen")] for name in names}

    return to


def deliver_at(clock, *seconds):
    for second in seconds:
        clock.move_to(NOW + timedelta(seconds=second), tick=False)
        wake_outbox()
        worker.drain()


def test_routine_events_are_stored_only_for_a_subscriber(qapu, device):
    device.send(AT=1)
    assert [row.event for row in LoggedEvent.objects.all()] == ["device.inventory.created.v1", "audit.change.v1"]
    assert not OutboxMessage.objects.exists()


def test_a_subscriber_hears_every_stage_under_the_packets_trace(qapu, subscribe, clock):
    subscribe(*ROUTINE)
    qapu.accept(FULL)
    qapu.settle()
    deliver_at(clock, 0)
    assert [envelope.event for envelope in heard] == [f"{name}.v1" for name in ROUTINE]
    assert {envelope.meta.trace_id for envelope in heard} == {PipelineRun.objects.get().trace_id}
    assert {envelope.context.imei for envelope in heard} == {"356938035643809"}
    assert [envelope.context.stream_id is None for envelope in heard] == [True] + [False] * 7


def test_a_subscriber_hears_of_each_finalised_period(device, subscribe, clock):
    subscribe("window.ready")
    device.send("2026-06-09 10:00", AT=1)
    deliver_at(clock, 0)
    assert [(e.data["period"], e.data["start"]) for e in heard if e.data["period"]] == [
        ("1d", "2026-06-09"),
        ("1w", "2026-06-08"),
        ("1m", "2026-06-01"),
    ]


def test_an_event_that_no_packet_caused_has_the_whole_envelope_and_a_trace_of_its_own(qapu):
    publish(TokenIssued(Cause()), TokenIssued(Cause()))
    first, second = qapu.events("device.token.issued")
    assert first.keys() == {"event", "meta", "context", "data", "error"}
    assert first["meta"].keys() == {"trace_id", "producer_service", "produced_at", "process_ms"}
    context = ["device_id", "raw_id", "stream_id", "device_time", "stream_time", "iccid", "imei", "firmware"]
    assert first["context"] == dict.fromkeys(context)
    assert first["meta"]["trace_id"] != second["meta"]["trace_id"]


def test_a_handler_is_tried_again_with_backoff_then_dead_lettered_and_can_be_replayed(subscribe, clock):
    subscribe("device.token.issued")
    failures.extend([OSError("down")] * 6)
    publish(TokenIssued(Cause()))
    deliver_at(clock, 0, 4)
    assert len(failures) == 5
    deliver_at(clock, 5, 35, 155, 755, 2555)
    assert (DeadLetter.objects.get().queue, OutboxMessage.objects.count(), heard) == ("qapu.dlq.tick", 0, [])
    outbox.replay(DeadLetter.objects.all())
    deliver_at(clock, 2600)
    assert (len(heard), DeadLetter.objects.count()) == (1, 0)


def test_an_error_that_is_not_retryable_is_dead_lettered_at_once(subscribe, clock):
    subscribe("device.token.issued")
    failures.append(Fault("HOPELESS", "No."))
    publish(TokenIssued(Cause()))
    deliver_at(clock, 0)
    assert DeadLetter.objects.get().error_code == "HOPELESS"


def test_a_message_whose_worker_died_is_claimed_again(subscribe, clock):
    subscribe("device.token.issued")
    failures.append(SystemExit())
    publish(TokenIssued(Cause()))
    with pytest.raises(SystemExit):
        outbox.deliver_next("tick")
    deliver_at(clock, 0)
    assert len(heard) == 1


def test_a_devices_jobs_keep_their_order_and_another_devices_pass_one_that_is_under_way(subscribe, clock):
    subscribe("device.token.issued")
    publish(*(TokenIssued(Cause.of_device(name), n=n) for n, name in enumerate("AAB")))
    with psycopg.connect(**connection.get_connection_params()) as other_worker:
        other_worker.execute("SELECT pg_advisory_lock(%s, %s)", [int(Lock.OUTBOX), zlib.crc32(b"tick:A") >> 1])
        deliver_at(clock, 0)
        other_worker.execute("SELECT pg_advisory_unlock_all()")
    deliver_at(clock, 1)
    assert [envelope.data["n"] for envelope in heard] == [2, 0, 1]


def test_each_topic_is_kept_for_its_own_time(qapu, clock, subscribe):
    subscribe()
    publish(*(event(Cause()) for event in CATALOGUE.values()))
    kept = []
    for days in (6, 8, 15, 91):
        clock.move_to(NOW + timedelta(days), tick=False)
        expire()
        kept.append(sorted({row.topic.rpartition(".")[2] for row in LoggedEvent.objects.all()}))
    long = ["alerts", "audit"]
    assert kept == [[*long, "error", "event", "events"], [*long, "error", "events"], [*long, "events"], ["audit"]]


def test_every_route_leads_from_a_known_event_to_a_handler_on_a_served_queue():
    assert EVENT_ROUTES.keys() <= CATALOGUE.keys()
    for service, handler, _ in (route for routes in EVENT_ROUTES.values() for route in routes):
        assert callable(import_string(handler))
        assert service == AT_ONCE or f"qapu.{service}" in queues.ALL


def test_every_subscriber_is_in_its_apps_file_of_handlers_or_notices():
    handlers = [import_string(route.handler) for routes in EVENT_ROUTES.values() for route in routes]
    assert {handler.__module__.rpartition(".")[2] for handler in handlers} == {"handlers", "notices"}


def test_a_subscriber_hears_of_the_ledgers_new_head(device, subscribe, clock, settings):
    subscribe("ledger.committed")
    settings.QAPU_EVENT_ROUTES |= EVENT_ROUTES
    device.send(AT=1)
    deliver_at(clock, 0)
    assert [(envelope.context.device_id, envelope.data["sequence"]) for envelope in heard] == [(device.id, 1)]
