"""The chain and its faults, with all the processes of `qapu up`."""

import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime, timedelta

import psutil
import pytest
import redis

from qapu_project.launcher import stack
from qapu_project.launcher.folders import scratch_home
from tests.support.live import ago, at_the_gate, environment, held, kill, kill_at_the_gate, request, wait_for
from tests.support.packets import new_id, packet
from tests.support.traps import trap

CLEAN = (0, 1, 0, "0.00", None)


def runs(live, *device_ids):
    return live.sql(
        "SELECT retry_total, attempt_total, error_total, error_rate_pct::text, failed_stage"
        " FROM observer_pipeline_runs WHERE device_id = ANY(%s) ORDER BY 1",
        list(device_ids),
    )


def test_a_stage_fails_once_and_the_run_resumes_at_that_stage(live):
    device = new_id()
    with trap(live.sql, "synthesis_energy", f"NEW.device_id = '{device}'", times=1):
        live.send(packet(device, ago(0), AE_TOT=2))
        live.settle()
    assert runs(live, device) == [(1, 2, 1, "50.00", None)]
    assert live.series(device, "AE_TOT") == [2]
    assert live.series(device, "AE_DELTA") == [2]


def test_a_packet_fails_for_good_while_others_finish_and_is_then_replayed(live):
    bad, good = new_id(), [new_id() for _ in range(20)]
    with trap(live.sql, "windows_1d", f"NEW.device_id = '{bad}'"):
        live.upload([packet(device, ago(0), AE_TOT=2) for device in (*good, bad)])
        live.settle()
    assert runs(live, bad) == [(3, 4, 4, "100.00", "window")]
    assert runs(live, *good) == [CLEAN] * 20

    stack.run_python(live.stack.environment, "qapu_project.launcher", "replay", "--device", bad)
    live.settle()
    assert live.api(f"/v1/devices/{bad}/latest")["values"]["AE_DELTA"]["value"] == 2


def test_a_worker_is_killed_and_redis_wiped_in_mid_batch_and_every_packet_finishes_once(live):
    devices = [new_id() for _ in range(20)]
    with held(live, "windows_1d", "true"):
        live.upload([packet(device, ago(minute), AE_TOT=1) for minute in range(15, 0, -1) for device in devices])
        wait_for(lambda: at_the_gate(live))
        kill(live, "pipeline")
        redis.Redis.from_url(live.home.redis_url).flushall()
    live.settle()
    assert runs(live, *devices) == [CLEAN] * 300
    for device in devices:
        days = live.api(f"/v1/devices/{device}/windows?variable=AE_DELTA")["results"]
        assert sum(day["sum"] for day in days) == pytest.approx(15)  # Just after midnight, two days share it.
        assert live.series(device, "AE_DELTA") == [1] * 15


@pytest.mark.slow
def test_a_packet_that_kills_its_worker_uses_up_its_attempts(live):
    device = new_id()
    with held(live, "measurements_energy", f"NEW.device_id = '{device}'"):
        live.send(packet(device, ago(0), AE_TOT=1))
        for _ in range(4):
            kill_at_the_gate(live, "pipeline", children_only=True)
            live.sql("UPDATE pipeline_batches SET due_time = now()")  # spares the test the sweep's patience
        live.settle()
    assert runs(live, device) == [(3, 4, 4, "100.00", "raw_writer")]
    assert live.sql("SELECT error_code FROM dead_letters WHERE device_id = %s", device) == [("WORKER_LOST",)]


def test_a_crash_of_postgresql_in_mid_stage_uses_up_no_attempt(live):
    device = new_id()
    with trap(live.sql, "windows_1d", f"NEW.device_id = '{device}'", "PERFORM pg_sleep(60)", times=1):
        live.send(packet(device, ago(0), AE_TOT=1))
        wait_for(lambda: live.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        live.sql("CHECKPOINT")  # so that the trap remembers having been sprung
        kill(live, "postgres")
        wait_for(lambda: request(f"{live.url}/healthz")[0] == 200)
        live.settle()
    assert runs(live, device) == [CLEAN]
    assert live.series(device, "AE_DELTA") == [1]


@pytest.mark.parametrize("fault", ["stopped", "frozen"])
def test_without_redis_a_packet_gets_its_200_and_finishes_later(live, fault):
    device, supervisor = new_id(), live.stack.supervisor
    pid = supervisor.pid("redis")
    if fault == "stopped":
        supervisor.stop("redis")
    else:
        os.kill(pid, signal.SIGSTOP)
    try:
        live.send(packet(device, ago(0), AE_TOT=1))
    finally:
        if fault == "stopped":
            supervisor.start("redis")
        else:
            os.kill(pid, signal.SIGCONT)
    live.settle()
    assert runs(live, device) == [CLEAN]
    assert live.sql(
        "SELECT envelope #>> '{error,code}' FROM event_log WHERE device_id = %s AND topic ~ 'error'", device
    ) == [("REDIS_ERROR",)]


def test_copies_that_arrive_at_once_count_once(live):
    devices, time = [new_id() for _ in range(5)], ago(0)
    copies = [packet(device, time, iot={"RSSI": rssi}, AE_TOT=1) for device in devices for rssi in range(5)]
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(live.send, copies))
    live.settle()
    assert [live.series(device, "AE_DELTA") for device in devices] == [[1]] * 5


def test_a_packet_that_cannot_be_stored_fails_no_other_that_shares_its_commit(live):
    bad, *good = devices = [new_id() for _ in range(20)]
    with trap(live.sql, "raw_data", f"NEW.device_id = '{bad}'"), ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda name: request(f"{live.url}/", "POST", packet(name, ago(0), AT=1)), devices))
    assert [status for status, _ in replies] == [503] + [200] * len(good)


@pytest.mark.slow
def test_runs_of_89_and_91_days_end_up_where_the_policy_says_while_packets_arrive(live):
    devices, busy, stop = {days: new_id() for days in (89, 91, 88, 92)}, new_id(), threading.Event()
    live.upload([packet(device, ago(0), AT=1) for device in devices.values()])
    live.settle()

    def keep_sending():
        count = 0
        while not stop.wait(0.2):
            live.send(packet(busy, ago(0), AT=(count := count + 1) / 1000))
        return count

    with ThreadPoolExecutor(1) as pool, ExitStack() as ending:
        sent, query = (
            pool.submit(keep_sending),
            "UPDATE observer_pipeline_runs SET completed_at = %s WHERE device_id = %s",
        )
        ending.callback(stop.set)
        now = ago(1)  # If midnight came between two looks at the clock, 91 and 92 days ago would be one day.
        for command, ages in (("archive", (89, 91)), ("purge", (88, 92))):
            for days in ages:
                live.sql(query, now - timedelta(days), devices[days])
            stack.run_python(live.stack.environment, "qapu_project.launcher", command)
    live.settle()
    assert [days for days, device in devices.items() if runs(live, device)] == [89, 88, 92]
    assert len(runs(live, busy)) == sent.result() > 0


def test_beat_ends_days(live):
    device = new_id()
    live.send(packet(device, "2024-02-29 12:00:00", AT=1))
    live.settle()
    assert live.api(f"/v1/devices/{device}/windows?variable=AT&period=1m")["results"][0]["finalized"]


@pytest.mark.parametrize(
    ("body", "reply"), [(packet(new_id()), b'{"Event":200}'), (b"{" * 999, b'"}')], ids=["good", "bad"]
)
def test_a_device_gets_the_whole_reply_in_one_read_of_512_bytes(live, body, reply):
    with socket.create_connection(("127.0.0.1", live.stack.web.port)) as connection:
        connection.sendall(b"POST / HTTP/1.1\r\nHost: 127.5.5.5\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        head, _, content = connection.recv(512).partition(b"\r\n\r\n")
    assert content.endswith(reply)
    assert b"content-length: %d\r\n" % len(content) in head.lower()


def test_a_chunked_request_is_read(live):
    assert request(f"{live.url}/v1/ingest/batch", "POST", iter([packet(new_id()), b"\n"]))[1]["inserted"] == 1


def test_the_device_listener_shows_neither_admin_nor_api(live):
    url = live.stack.device_endpoint.url
    assert [request(url + path)[0] for path in ("/admin/login/", "/v1/schema", "/healthz")] == [404, 404, 200]
    assert request(f"{url}/", "POST", packet(new_id()))[0] == 200


def test_forwarding_headers_count_only_from_a_named_proxy(live):
    def status(source, forwarded):
        return request(f"{live.url}/", "POST", packet(new_id()), {"X-Forwarded-For": forwarded}, source)[0]

    assert status("127.0.0.9", "127.0.0.1") == 200
    assert status("127.0.0.8", "127.0.0.1") == 401
    assert status("127.0.0.9", "127.0.0.1, 127.0.0.8") == 401
    forged = {"X-Forwarded-For": "127.0.0.8", "X_Forwarded_For": "127.0.0.1"}
    assert request(f"{live.url}/", "POST", packet(new_id()), forged, "127.0.0.9")[0] == 401


def test_flower_asks_for_a_password(live):
    wait_for(lambda: live.stack.flower.answers("/healthcheck"))
    assert request(f"{live.stack.flower.url}/")[0] == 401


def test_senders_that_fall_silent_halfway_hold_up_no_other(live):
    with ExitStack() as stalled:
        for _ in range(100):
            connection = stalled.enter_context(socket.create_connection(("127.0.0.1", live.stack.web.port)))
            connection.sendall(b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 600\r\n\r\n{")
        live.send(packet(new_id()))


@pytest.mark.parametrize("parameter", ["a*=bogus''%41", "charset*=utf-8''%00", "charset=rot13"])
def test_an_odd_content_type_is_no_error(live, parameter):
    headers = {"Content-Type": f"application/json; {parameter}"}
    assert request(f"{live.url}/", "POST", packet(new_id()), headers)[0] == 200
    assert request(f"{live.url}/v1/auth/login?a=b", "POST", b"{}", headers)[0] == 400


def test_an_oversized_packet_is_refused(live):
    assert request(f"{live.url}/", "POST", b" " * 60_000)[1]["Error"] == "PAYLOAD_SIZE_ERROR"


def test_an_export_is_streamed(live):
    device = new_id()
    live.send(packet(device, "2026-01-05T10:00:00Z", AT=1.5))
    live.settle()
    status, content = live.ask(f"/v1/devices/{device}/series.csv?variable=AT")
    assert status == 200
    assert content == b"time,variable,value\r\n2026-01-05T13:00:00+03:00,AT,1.5\r\n"


def test_a_killed_web_server_is_restarted_and_leaves_no_worker_behind(live):
    server = psutil.Process(live.stack.supervisor.pid("web"))
    workers = server.children()
    server.kill()
    wait_for(lambda: not any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers))
    wait_for(lambda: live.stack.web.answers("/healthz"))
    live.send(packet(new_id()))


def test_a_duration_runs_on_through_a_restart_with_redis_wiped(live):
    device = new_id()
    live.api("/v1/devices", {"device_id": device})
    rule = {"variable": "VRMS_R", "operator": ">", "threshold": 250, "duration_sec": 600}
    live.api("/v1/rule-groups", {"name": "x", "devices": [device], "rules": [rule]})
    start = ago(12)
    times = [start + timedelta(minutes=minute) for minute in range(13)]
    live.upload([packet(device, time, VRMS_R=255) for time in times[:7]])
    live.settle()
    kill(live, "pipeline")
    kill(live, "redis")
    live.upload([packet(device, time, VRMS_R=255) for time in times[7:]])
    live.settle()
    (event,) = live.api(f"/v1/devices/{device}/rule-events")["results"]
    assert datetime.fromisoformat(event["time"]) == times[10]


def test_another_machines_web_server_uses_the_servers_in_its_urls_and_its_own_time_zone(live):
    shared = {"DATABASE_URL": live.home.database_url, "REDIS_URL": live.home.redis_url}
    own = environment(QAPU_DEVICE_NETWORKS="127.0.0.1/32", QAPU_TIME_ZONE="Asia/Tokyo", **shared)
    device = new_id()
    with scratch_home() as home, stack.running(home, own, programs_home=home, only=["web"]) as other:
        assert request(f"{other.web.url}/", "POST", packet(device, ago(1), AT=7))[0] == 200
        assert not home.has_database
    live.settle()
    assert live.series(device, "AT") == [7]
    assert live.api(f"/v1/devices/{device}")["time_zone"] == "Asia/Tokyo"
