"""Compaction and retention wait for each other, and neither keeps the other out."""

import subprocess
import zlib
from datetime import timedelta
from types import SimpleNamespace

import psycopg
import pytest
from django.core.management import CommandError
from django.db import connection

from apps.core import locks, partitions, sql
from apps.ops import compaction, tasks
from apps.ops.models import Archive
from apps.ops.retention import archiving, turns
from apps.telemetry.models import Measurement, RawPacket
from qapu_project.settings import storage
from tests.compaction.conftest import MAY
from tests.support.compacting import compact, in_table
from tests.support.packets import NOW

TURN, NEXT = "", "next"


class Rival:
    """Another process's command. Whenever ours pauses, an hour passes and the rival takes its next step."""

    def __init__(self, session):
        self.session, self.steps, self.seconds = session, [], 0

    def take(self, name):
        return self._call("pg_try_advisory_lock", name)

    def release(self, name):
        assert self._call("pg_advisory_unlock", name)

    def _call(self, function, name):
        numbers = [int(locks.Lock.RETENTION), zlib.crc32(name.encode()) >> 1]
        return self.session.execute(f"SELECT {function}(%s::int, %s::int)", numbers).fetchone()[0]

    def sleep(self, _seconds):
        self.seconds += 3600
        if self.steps:
            self.steps.pop(0)()

    def ask_during(self, monkeypatch, module, name, work):
        """Ask for a turn while our command first calls that function, and then do `work` in it."""
        real, calls = getattr(module, name), []

        def have_turn():
            assert len(calls) == 1
            assert self.take(TURN)
            work()
            self.release(NEXT)
            self.steps.append(lambda: self.release(TURN))

        def ask(*arguments):
            calls.append(arguments)
            if len(calls) == 1:
                assert not self.take(TURN)
                assert self.take(NEXT)
                self.steps.append(have_turn)
            return real(*arguments)

        monkeypatch.setattr(module, name, ask)


@pytest.fixture
def rival(qapu, monkeypatch, settings, tmp_path):
    settings.STORAGES = settings.STORAGES | {"archive": storage(str(tmp_path))}
    monkeypatch.setattr(compaction, "release", lambda *_: True)  # A vacuum cannot run in the test's transaction.
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as session:
        other = Rival(session)
        monkeypatch.setattr(turns, "time", SimpleNamespace(monotonic=lambda: other.seconds, sleep=other.sleep))
        yield other
        session.execute("SELECT pg_advisory_unlock_all()")


def drop_mays_measurements():
    sql.execute(f"DROP TABLE {partitions.of_day(Measurement, MAY.date()).name}")


@pytest.mark.parametrize("command", ["archive", "purge", "compact"])
def test_a_command_waits_for_its_turn_and_fails_only_if_that_never_comes(qapu, rival, command):
    rival.take(TURN)
    with pytest.raises(CommandError, match="kept this waiting for 20 hours"):
        qapu.command(command)
    rival.steps = [lambda: rival.release(TURN)]
    assert "There is nothing to" in qapu.command(command)
    assert not rival.steps


@pytest.mark.parametrize("command", ["archive", "purge", "compact"])
def test_a_command_says_once_that_it_is_waiting(qapu, rival, command):
    assert "Waiting" not in qapu.command(command)
    rival.take(TURN)
    rival.take(NEXT)
    rival.steps = [lambda: None, lambda: rival.release(NEXT), lambda: None, lambda: rival.release(TURN)]
    assert qapu.command(command).count("Waiting for another compaction") == 1


def test_looking_needs_no_turn(qapu, rival):
    rival.take(TURN)
    assert "Damaged blocks: 0" in qapu.command("compact", "--check")
    assert "No archive" in qapu.command("restore")


def test_a_compaction_lets_a_purge_in_and_goes_on_without_what_that_has_removed(old, rival, monkeypatch):
    rival.ask_during(monkeypatch, compaction, "chunks", drop_mays_measurements)
    assert "Another command has emptied measurements/2026-05." in old.qapu.command("compact")
    assert in_table(RawPacket) == 1


def test_an_archive_lets_a_compaction_in_and_finds_the_rows_in_their_blocks(old, rival, monkeypatch, settings):
    settings.QAPU_KEEP_VALUES_DAYS = 90
    old.qapu.clock.move_to(NOW + timedelta(60), tick=False)
    rival.ask_during(monkeypatch, archiving, "archive", lambda: (compact(), drop_mays_measurements()))
    old.qapu.command("archive")
    assert rival.seconds
    assert Archive.objects.get(table="measurements").rows == 20


def test_a_daily_run_is_skipped_while_the_one_before_is_at_work(qapu, rival, monkeypatch):
    started = []
    monkeypatch.setattr(
        subprocess, "run", lambda command, **_: started.append(command[-1]) or SimpleNamespace(returncode=0)
    )
    rival.take("compact")
    tasks.run_command("compact")
    tasks.run_command("archive")
    assert started == ["archive"]
    assert not qapu.events("retention.failed")


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("echo Working >&2; echo The disk is full. >&2; exit 1", "The disk is full."),
        ("echo Working >&2; kill -9 $$", "It was killed by signal 9. The machine may have run out of memory."),
    ],
)
def test_the_alert_says_why_a_daily_run_failed(qapu, monkeypatch, script, problem):
    run = subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda _command, **options: run(["sh", "-c", script], **options))
    tasks.run_command("compact")
    assert [event["error"]["message"] for event in qapu.events("retention.failed")] == [problem]
