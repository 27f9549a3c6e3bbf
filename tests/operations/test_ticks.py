"""A tick that waits or hangs holds up no other work, and the operator hears of it."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psycopg
import pytest
from django.conf import settings
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from apps.automation import running
from apps.automation.models import Automation, AutomationRun
from apps.automation.tasks import run_due
from apps.commands import delivery, lockouts
from apps.commands.models import Lockout
from apps.core import redis_link, sql, ticks
from apps.core.models import LoggedEvent
from apps.devices.models import Device, Station
from apps.ledger import pending
from apps.ledger.tasks import catch_up
from apps.observer.tasks import watch
from apps.ops.retention import expiry
from apps.ops.tasks import expire
from apps.pipeline.tasks import check_silence
from apps.rules import silence
from qapu_project import celery, celery_app
from tests.pumps.wells import Valley
from tests.support import worker
from tests.support.field import OFF
from tests.support.packets import new_id

AT_ONE = {"kind": "cron", "cron": "0 13 * * *"}  # an hour after the clock's start


@pytest.fixture
def field_class():
    return Valley


@pytest.fixture(scope="module")
def committed_station(django_db_setup, django_db_blocker):
    """Another connection can lock only a row that is older than the test's transaction."""
    with django_db_blocker.unblock():
        (device,) = Device.objects.bulk_create([Device(device_id=new_id())])  # This logs no event.
        (station,) = Station.objects.bulk_create([Station(device=device)])
    yield station
    with django_db_blocker.unblock(), transaction.atomic():
        sql.execute("DELETE FROM stations WHERE id = %s", [station.pk])
        sql.execute("DELETE FROM devices WHERE device_id = %s", [station.device_id])


@pytest.fixture
def holder(committed_station, qapu):
    """A transaction that keeps that station locked until it is rolled back."""
    sql.execute("SET LOCAL lock_timeout = '2s'")
    with psycopg.connect(**connection.get_connection_params()) as other:
        other.execute("SELECT FROM stations WHERE id = %s FOR NO KEY UPDATE", [committed_station.pk])
        yield other


def schedule_stop(station, author):
    Automation.objects.create(station=station, command_id="stop", author=author, next_time=timezone.now(), **AT_ONE)


def watch_twice(qapu, after_minutes):
    for seconds in (60 * after_minutes, 60):
        qapu.clock.shift(seconds)
        watch()


def overdue():
    alerts = LoggedEvent.objects.filter(event="system.pumps.overdue.v1")
    return [alert.envelope["data"]["devices"] for alert in alerts]


def test_a_locked_pump_keeps_no_other_from_its_scheduled_stop_and_gets_its_own_later(
    committed_station, holder, field, pump, admin_user
):
    schedule_stop(committed_station, admin_user)
    pump.schedule("stop", **AT_ONE)
    field.qapu.wait(minutes=60)
    while running.run_due(timezone.now()):
        pass
    assert [run.device_id for run in AutomationRun.objects.all()] == [pump.id]
    holder.rollback()
    run_due()
    assert AutomationRun.objects.filter(device=committed_station.device_id).exists()


def test_a_locked_pump_keeps_no_other_from_its_stop_for_silence(committed_station, holder, field, pump, monkeypatch):
    monkeypatch.setattr(silence, "candidates", lambda _: [committed_station.device_id, pump.id])
    pump.protect_from("silence", limit=600)
    for _ in range(7):
        pump.qapu.clock.shift(110)
        check_silence()
    field.run()
    assert pump.switched == ["stop"]


def test_a_silence_check_may_find_all_its_pumps_locked(committed_station, holder, qapu, monkeypatch):
    monkeypatch.setattr(silence, "candidates", lambda _: [committed_station.device_id])
    check_silence()
    assert not qapu.events("system.tick.failed")


@pytest.mark.parametrize("then", ["stays locked", "is freed", "reports"])
def test_the_operator_is_told_of_a_silent_pump_that_stays_locked(committed_station, holder, pump, monkeypatch, then):
    silent = [committed_station.device_id, pump.id]
    monkeypatch.setattr(silence, "candidates", lambda _: silent)
    for minute in range(6):
        if minute == 2 and then == "is freed":
            holder.rollback()
        elif minute == 2 and then == "reports":
            silent.clear()
        check_silence()
        watch()
        pump.qapu.clock.shift(60)
    assert overdue() == ([[committed_station.device_id]] if then == "stays locked" else [])


def test_the_operator_is_told_of_a_scheduled_start_whose_pump_stays_locked(committed_station, holder, qapu, admin_user):
    start = {"command_id": "start", "author": admin_user, "next_time": timezone.now()}
    Automation.objects.create(station=committed_station, **start, **AT_ONE)
    running.run_due(timezone.now())
    watch_twice(qapu, after_minutes=3)
    assert overdue() == [[committed_station.device_id]]


def test_a_start_is_not_overdue_while_it_may_wait_for_a_burn(qapu, field, pump):
    pump.schedule("start", **AT_ONE)
    lockouts.add(pump.id, Lockout.Kind.BURN)
    watch_twice(qapu, after_minutes=67)
    assert overdue() == []
    watch_twice(qapu, after_minutes=3)
    assert overdue() == [[pump.id]]


@pytest.mark.parametrize("left", ["call", "answer", "nothing"])
def test_the_operator_is_told_of_what_the_sender_leaves_undone(qapu, field, pump, left):
    pump.ask("report")
    if left == "answer":
        assert delivery.begin_calls({pump.id: pump.address}, timezone.now())[pump.id]
    elif left == "nothing":
        field.run()
    watch_twice(qapu, after_minutes=2.5)
    assert overdue() == ([] if left == "nothing" else [[pump.id]])


def test_a_device_that_cannot_be_reached_is_not_overdue(qapu, field, pump):
    pump.go_offline()
    pump.ask("stop")
    for _ in range(6):
        field.run(minutes=1)
        watch()
    assert overdue() == []


def test_a_tick_that_is_at_work_takes_no_second_thread(monkeypatch):
    calls = []

    def tick_again_meanwhile():
        calls.append("began")
        if len(calls) == 1:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(catch_up).result()

    monkeypatch.setattr(pending, "catch_up", tick_again_meanwhile)
    catch_up()
    assert len(calls) == 1
    catch_up()
    assert len(calls) == 2


def test_a_tick_with_work_left_is_followed_by_another_however_soon_that_begins(qapu, monkeypatch):
    has_more, queues, enqueue = [True, True, False], [], redis_link.enqueue

    def send_and_run_at_once(work):
        enqueue(work)
        message = worker.take()
        queues.append(message.delivery_info["routing_key"])
        worker.run(message)

    monkeypatch.setattr(running, "run_due", lambda _: has_more.pop(0))
    monkeypatch.setattr(redis_link, "enqueue", send_and_run_at_once)
    run_due()
    assert not has_more
    assert queues == ["qapu.automation"] * 2


def test_every_periodic_task_is_such_a_tick():
    celery_app.loader.import_default_modules()
    names = {entry["task"] for entry in settings.CELERY_BEAT_SCHEDULE.values()} - {"apps.ops.tasks.run_command"}
    assert [name for name in names if celery_app.tasks[name].run.__code__ is not catch_up.run.__code__] == []


@pytest.mark.parametrize(("state", "alerts"), [("lock_not_available", 1), ("query_canceled", 1), ("disk_full", 0)])
def test_the_operator_is_told_of_a_tick_that_timed_out(qapu, monkeypatch, state, alerts):
    failing = transaction.atomic(lambda: sql.execute(f"DO 'BEGIN RAISE {state}; END'"))
    monkeypatch.setattr(pending, "catch_up", failing)
    for _ in range(2):
        with pytest.raises(OperationalError):
            catch_up()
    assert len(qapu.events("system.tick.failed")) == alerts


def test_a_workers_statements_have_celerys_time_limit(db, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "OPTIONS", dict(connection.settings_dict["OPTIONS"]))
    celery.limit_statements()
    with psycopg.connect(**connection.get_connection_params()) as session:
        assert session.execute("SHOW statement_timeout").fetchone() == ("2min",)


def test_expiry_may_read_a_large_table_for_longer(db, monkeypatch):
    usual, limits = sql.fetch("SHOW statement_timeout"), []
    monkeypatch.setattr(expiry, "expire", lambda _: limits.extend(sql.fetch("SHOW statement_timeout")))
    expire()
    assert limits == [("23h",)]
    assert sql.fetch("SHOW statement_timeout") == usual


def test_work_that_times_out_at_each_try_keeps_no_other_from_its_turn(qapu, monkeypatch):
    tried = []
    monkeypatch.setattr(ticks, "time", SimpleNamespace(monotonic=lambda: 120 * sum("slow" in each for each in tried)))

    @transaction.atomic
    def step(each):
        tried.append(each)
        if "slow" in each:
            sql.execute("DO 'BEGIN RAISE query_canceled; END'")

    name = new_id()
    for _ in range(4):
        ticks.process_due(name, ["slow", "also slow", "quick"], step)
    assert tried == ["slow", "also slow", "quick", "slow", "quick", "also slow"]


@pytest.mark.parametrize("kind", ["scheduled", "planned"])
@pytest.mark.parametrize("catches_up", [False, True])
def test_the_operator_is_told_of_a_stop_that_stays_overdue(qapu, field, kind, catches_up):
    if kind == "scheduled":
        field.add_pump().schedule("stop", **AT_ONE)
    else:
        field.add_pump(OFF).ask("start", duration_sec=3600)
        field.run()
    qapu.clock.shift(63 * 60)
    watch()  # After a restart, this may come before the first tick.
    if catches_up:
        field.run()
    qapu.clock.shift(60)
    watch()
    assert len(qapu.events("system.pumps.overdue")) == (0 if catches_up else 1)
