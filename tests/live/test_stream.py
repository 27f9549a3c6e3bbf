"""The stream under granian and nginx."""

import re
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from functools import partial

import psutil
import pytest
from playwright.sync_api import sync_playwright

from apps.web import threads
from qapu_project.home import ROOT
from qapu_project.launcher import stack
from qapu_project.launcher.listeners import Listener, free_address
from tests.support import browser, nginx
from tests.support.events import listening
from tests.support.live import ago, program, request, wait_for
from tests.support.packets import new_id, packet


@pytest.fixture
def owner(live):
    device_id = new_id()
    live.api("/v1/devices", {"device_id": device_id})
    person = live.add_owner(f"{device_id}@example.com", device_id)
    person.device_id = device_id
    person.pump_runs = lambda: live.send(packet(device_id, ago(-0.1), STATUS=15))
    return person


@contextmanager
def second_server(live, **settings):
    """Another granian on the same database, with short time-outs."""
    listener = Listener.configured({}, "QAPU_BIND", free_address())
    command = [*stack._web("web", "application", listener).command[:-1], "tests.support.impatient:application"]
    options = {
        "env": live.stack.environment | settings,
        "cwd": ROOT,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
    }
    with subprocess.Popen([*command, "--workers=1"], text=True, **options) as server:
        try:
            wait_for(partial(listener.answers, "/healthz"))
            server.listener, server.url = listener, listener.url
            server.worker = max(psutil.Process(server.pid).children(), key=psutil.Process.num_threads)
            yield server
        finally:
            server.terminate()


def test_a_browser_sees_its_pump_start_until_it_logs_out(live, owner):
    _status, reply = request(f"{live.url}/v1/stream/tickets", "POST", headers=owner.login)
    with listening(live.url, ticket=reply["ticket"]) as stream:
        owner.pump_runs()
        assert stream.next("values")["values"]["STATUS"]["value"] == 15
        assert stream.next("pump", lambda data: data["pump"]["state"] == "running")["device_id"] == owner.device_id
        request(f"{live.url}/v1/auth/logout", "POST", headers=owner.login)
        owner.pump_runs()
        assert "values" not in dict(stream.rest())


@pytest.mark.slow
def test_another_server_behind_nginx_passes_events_on_keeps_alive_and_ends_its_streams_to_stop(live, owner, tmp_path):
    with (
        second_server(live) as server,
        nginx.in_front_of(server.url, tmp_path) as (url, trusting),
        listening(url, owner.login, verify=trusting) as stream,
    ):
        assert stream.block() == ": keep-alive"
        owner.pump_runs()
        assert stream.next("values")["device_id"] == owner.device_id
        server.terminate()
        stream.rest()  # This raises if the stream is cut off, as it is when granian kills its worker.
        assert server.communicate()[0] == ""


@pytest.mark.slow
def test_idle_streams_hold_no_thread_or_connection_and_outlast_a_lost_database(live, owner):
    with second_server(live) as server, ExitStack() as opened:
        streams = [opened.enter_context(listening(server.url, owner.login)) for _ in range(60)]
        its_own = f"FROM pg_stat_activity WHERE application_name = 'qapu {server.worker.pid}'"
        assert server.worker.num_threads() < 30
        assert live.sql(f"SELECT count(*) {its_own}")[0][0] < threads.GENERAL.max_connections
        with live.connect() as connection, connection.transaction():
            connection.execute("LOCK TABLE knox_authtoken")  # so that its connection is lost in the middle of a query
            wait_for(lambda: live.sql(f"SELECT pg_terminate_backend(pid) {its_own} AND wait_event_type = 'Lock'"))
        assert all(stream.next("refetch") for stream in streams)
        owner.pump_runs()
        assert all(stream.next("values") for stream in streams)


@pytest.mark.slow
def test_a_client_that_stops_reading_is_dropped_and_holds_up_no_other(live, owner):
    flood = """
        WITH message AS (
            INSERT INTO messages (user_id, channel, kind, title, body, status, error, reached)
            VALUES (%s, 'inbox', 'trigger', '', '', 'sent', '', '[]') RETURNING id)
        INSERT INTO notices (message_id, key, title, body)
        SELECT id, id || ' ' || n, n::text, repeat('x', 100000) FROM message, generate_series(1, 200) n
    """
    head = f"GET /v1/stream HTTP/1.1\r\nHost: localhost\r\nAuthorization: {owner.login['Authorization']}\r\n\r\n"
    with (
        second_server(live) as server,
        socket.create_connection(("127.0.0.1", server.listener.port)) as stalled,
        listening(server.url, owner.login) as reading,
    ):
        stalled.sendall(head.encode())
        assert stalled.recv(12) == b"HTTP/1.1 200"
        live.sql(flood, owner.api("/v1/me")["id"])
        reading.next("message", lambda data: data["title"] == "200")
        wait_for(lambda: stalled.getsockname() not in [each.raddr for each in server.worker.net_connections()])
        owner.pump_runs()
        assert reading.next("values")


@pytest.mark.slow
def test_the_docs_example_follows_a_pump_in_a_browser_from_another_origin(live, owner):
    example = re.search(r"```js\n(.*?)```", (ROOT / "docs/app-developers/live.md").read_text(), re.DOTALL)[1]
    with (
        second_server(live, QAPU_CORS_ORIGINS=live.url) as server,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program(browser.CHROMIUM), args=browser.OPTIONS) as chromium,
    ):
        page = chromium.new_page()
        page.set_default_timeout(browser.TIMEOUT_MS)
        page.goto(f"{live.url}/healthz")  # Any page will do. Its port makes it another origin.
        page.evaluate(
            "([qapu, token]) => Object.assign(window, {qapu, token, fetchScreen: () => window.isOpen = true,"
            " showPump: data => window.pump = data.pump, showLogin: () => window.isOut = true}) && null",
            [server.url, owner.login["Authorization"].split()[1]],
        )
        page.evaluate(f"() => {{ {example}; follow(); }}")
        page.wait_for_function("window.isOpen")
        owner.pump_runs()
        assert page.wait_for_function("window.pump").json_value()["state"] == "running"
        request(f"{live.url}/v1/auth/logout", "POST", headers=owner.login)
        assert page.wait_for_function("window.isOut").json_value()
