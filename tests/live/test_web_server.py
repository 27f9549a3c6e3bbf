"""The web server's threads and pooled connections, under granian."""

import socket
from concurrent.futures import ThreadPoolExecutor

import psutil

from apps.web import threads
from qapu_project.launcher import stack
from qapu_project.launcher.folders import scratch_home
from qapu_project.launcher.supervision import Process
from tests.support.live import environment, request, wait_for
from tests.support.packets import new_id, packet

POOL_SIZE = threads.GENERAL.max_connections


def test_reads_that_take_the_whole_pool_hold_up_no_stop_packet_or_health_check(live):
    device = new_id()
    live.api("/v1/devices", {"device_id": device})
    blocked = "SELECT count(*) FROM pg_locks WHERE relation = 'tariffs'::regclass AND NOT granted"
    with ThreadPoolExecutor(40) as pool, live.connect() as connection:
        with connection.transaction():
            connection.execute("LOCK TABLE tariffs")
            reads = [pool.submit(live.ask, "/v1/tariffs") for _ in range(40)]
            wait_for(lambda: live.sql(blocked)[0][0] >= POOL_SIZE)
            assert live.api(f"/v1/devices/{device}/commands", {"command": "stop"})["id"]
            live.send(packet(new_id()))
            assert live.stack.web.answers("/healthz")
            assert live.sql(blocked)[0][0] <= POOL_SIZE * stack.WEB_WORKERS
        assert {read.result()[0] for read in reads} == {200}


def test_the_first_requests_after_postgresql_dropped_the_pooled_connections_succeed(live):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(live.api, ["/v1/tariffs"] * 16))
    live.sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = ANY(%s)",
        [f"qapu {worker.pid}" for worker in psutil.Process(live.stack.supervisor.pid("web")).children()],
    )
    live.send(packet(new_id()))
    assert live.ask("/v1/tariffs")[0] == 200


def test_a_batch_that_is_cut_off_is_refused_whole(live):
    with socket.create_connection(("127.0.0.1", live.stack.web.port)) as connection:
        connection.sendall(b"POST /v1/ingest/batch HTTP/1.1\r\nContent-Length: 9000\r\n\r\n%b\n" % packet(new_id()))
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(512).endswith(b'"The request was cut off."}')


def test_qapu_is_ready_although_flower_never_answers(live, monkeypatch):
    monkeypatch.setattr(stack, "_flower", lambda _listener: Process("flower", ["sleep", "600"]))
    options = environment(DATABASE_URL=live.home.database_url, REDIS_URL=live.home.redis_url)
    with scratch_home() as home, stack.running(home, options, programs_home=home, only=["web", "flower"]) as running:
        assert request(f"{running.web.url}/healthz")[0] == 200
        assert running.supervisor.pid("flower")
