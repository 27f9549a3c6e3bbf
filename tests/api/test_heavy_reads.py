"""A user may run only a few heavy reads at once."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psycopg
import pytest
from django.db import connection

from apps.api import heavy_reads
from apps.core import sql
from tests.api.test_every_route import OPERATIONS, caller_for, request_for
from tests.support.live import wait_for

HEAVY = re.compile(
    r".*/(series|windows|chart|costs|reactive|season|evidence|ledger/verify|backtest"
    r"|irrigations|outages|efficiency|permits|statements|report|shares|visits|me/export)"
)
OWN_LOCKS = """SELECT classid::int, objid::int FROM pg_locks
    WHERE locktype = 'advisory' AND pid = pg_backend_pid() AND classid = %s"""


def own_locks():
    return sql.fetch(OWN_LOCKS, [int(heavy_reads.locks.Lock.HEAVY_READ)])


@contextmanager
def busy_in_another_process(user):
    """Another connection takes each slot that this one is given. It never unlocks them, as if its process died."""
    settings = {name: connection.get_connection_params().get(name) for name in ("host", "port", "user", "password")}
    with psycopg.connect(dbname=connection.settings_dict["NAME"], **settings) as other:
        for _ in range(heavy_reads.SLOTS_PER_USER):
            with heavy_reads.slot(user.pk):
                (lock,) = own_locks()
            other.execute("SELECT pg_advisory_lock(%s::int, %s::int)", lock)
        yield


def test_every_heavy_route_and_no_other_is_refused_while_the_users_slots_are_taken(qapu, farm, monkeypatch):
    chart = f"{farm.device.path}/chart?variables=AT"
    with busy_in_another_process(farm.owner.user), monkeypatch.context() as patch:
        patch.setattr(heavy_reads, "WAIT_SECONDS", 0)
        for method, template in OPERATIONS:
            if method == "get":
                response = caller_for(method, template, qapu, farm).api.get(*request_for(method, template, farm))
                assert (response.status_code == 429) == bool(HEAVY.match(template)), template
        response = farm.owner.api.get(chart)
        assert response["Retry-After"] == "5"
        assert response.json()["details"] == {"retry_after_sec": 5}
        assert farm.viewer.api.get(chart).status_code == 200
        assert farm.owner.api.post(f"{farm.device.path}/commands", {"command": "stop"}).status_code == 201
    assert farm.owner.api.get(chart).status_code == 200


def test_an_export_needs_a_slot_for_each_page_and_holds_none_between_them(farm, monkeypatch):
    path = f"{farm.device.path}/series.csv?variable=VRMS_R"
    for _ in farm.owner.api.get(path).streaming_content:
        assert own_locks() == []
    response = farm.owner.api.get(path)
    monkeypatch.setattr(heavy_reads, "EXPORT_WAIT_SECONDS", 0)
    with busy_in_another_process(farm.owner.user), pytest.raises(heavy_reads.TooManyHeavyReads):
        response.getvalue()


def test_a_screens_charts_wait_their_turn_and_one_more_is_refused_at_once(db, monkeypatch):
    def read():
        try:
            with heavy_reads.slot(1):
                return heavy_reads._running.count(1)
        finally:
            connection.close()

    monkeypatch.setattr(heavy_reads, "WAIT_SECONDS", 60)
    with ThreadPoolExecutor(heavy_reads.QUEUE_PER_USER) as pool, ExitStack() as running:
        for _ in range(heavy_reads.SLOTS_PER_USER):
            running.enter_context(heavy_reads.slot(1))
        charts = [pool.submit(read) for _ in range(heavy_reads.QUEUE_PER_USER)]
        wait_for(lambda: len(heavy_reads._waiting) == len(charts), 30, 0.01)
        with pytest.raises(heavy_reads.TooManyHeavyReads):
            running.enter_context(heavy_reads.slot(1))
        running.enter_context(heavy_reads.slot(2))
    assert max(chart.result() for chart in charts) <= heavy_reads.SLOTS_PER_USER
    assert heavy_reads._running == []
