"""A whole Qapu in processes of its own, reached as from outside."""

import asyncio
import http.client
import json
import os
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest
from django.conf import settings

from qapu_project.launcher import programs
from qapu_project.launcher.listeners import free_address
from qapu_project.launcher.messages import LaunchError
from tests.support.traps import GATE, WAIT_AT_GATE, trap

PASSWORD = "a-long-one-for-the-tests"
OWN = ("DATABASE_URL", "REDIS_URL", "DJANGO_SETTINGS_MODULE")
LIVE_SETTINGS = "tests.support.live_settings"


def program(software):
    """Where it is, once it has been installed if need be."""
    try:
        return programs.find(software, settings.PROGRAMS_HOME)
    except LaunchError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"This test needs a {software.title} of its own: {error}")


def environment(**more):
    """For a Qapu with servers of its own, on free ports. Their programs are found or installed only once."""
    found = [program(software) for software in (programs.POSTGRES, programs.REDIS, programs.MOSQUITTO)]
    return {name: value for name, value in os.environ.items() if name not in OWN} | {
        "PATH": os.pathsep.join([*(str(each.parent) for each in found), os.environ["PATH"]]),
        "QAPU_BIND": free_address(),
        "QAPU_FLOWER_BIND": free_address(),
        "QAPU_FTP_BIND": free_address(),
        "QAPU_ADMIN_PASSWORD": PASSWORD,
        **more,
    }


def wait_for(condition, seconds=300, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return result


def request(url, method="GET", body=None, headers=None, source="127.0.0.1"):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=60, source_address=(source, 0))
    try:
        defaults = {"Content-Type": "application/json", "Accept-Language": "en"}
        connection.request(method, f"{parts.path}?{parts.query}", body, defaults | (headers or {}))
        response = connection.getresponse()
        content = response.read()
        return response.status, json.loads(content) if "json" in response.getheader("Content-Type", "") else content
    finally:
        connection.close()


def ago(minutes):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=minutes)


class Live:
    def __init__(self, url, home, username="admin"):
        self.url, self.home = url, home
        _, reply = request(f"{url}/v1/auth/login", "POST", json.dumps({"username": username, "password": PASSWORD}))
        self.login = {"Authorization": f"Bearer {reply['token']}"}

    def ask(self, path, body=None):
        return request(self.url + path, "POST" if body else "GET", body and json.dumps(body), self.login)

    def api(self, path, body=None):
        status, reply = self.ask(path, body)
        assert status < 300, reply
        return reply

    def add_owner(self, email, device_id):
        user = self.api("/v1/users", {"username": email, "email": email, "password": PASSWORD, "language": "en"})
        self.api(f"/v1/devices/{device_id}/install", {"user": user["id"]})
        return Live(self.url, self.home, email)

    def send(self, body, **options):
        assert request(f"{self.url}/", "POST", body, **options) == (200, {"Event": 200})

    def upload(self, bodies):
        status, reply = request(f"{self.url}/v1/ingest/batch", "POST", b"\n".join(bodies))
        assert status == 200
        return reply

    def settle(self):
        wait_for(lambda: self.api("/v1/pipeline/status")["pending"] == 0)

    def series(self, device_id, variable):
        return [point["value"] for point in self.api(f"/v1/devices/{device_id}/series?variable={variable}")["results"]]

    def connect(self):
        return psycopg.connect(self.home.database_url, autocommit=True)

    def sql(self, query, *parameters):
        with self.connect() as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else None


def at_the_gate(live):
    query = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = %s AND NOT granted"
    return {pid for (pid,) in live.sql(query, GATE)}


@contextmanager
def held(live, table, when):
    """Stages that write such a row wait, in the middle of their transaction, until the block ends."""
    with trap(live.sql, table, when, WAIT_AT_GATE), live.connect() as gate:
        gate.execute("SELECT pg_advisory_lock(%s)", [GATE])
        yield


def kill(live, name, children_only=False):
    parent = psutil.Process(live.stack.supervisor.pid(name))
    if not children_only:
        parent.suspend()  # A child that it started from now on would be missed.
    for process in [*parent.children(recursive=True), *([] if children_only else [parent])]:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def kill_at_the_gate(live, name, children_only=False):
    """Return when PostgreSQL has noticed. By then the process's successor may be at the gate."""
    waiting = wait_for(lambda: at_the_gate(live))
    kill(live, name, children_only)
    wait_for(lambda: not waiting & at_the_gate(live))


@contextmanager
def playing(*players):
    """Gives a function that sets a fault of the first."""
    loop = asyncio.new_event_loop()
    tasks = [loop.create_task(player.play()) for player in players]
    thread = threading.Thread(target=loop.run_until_complete, args=[asyncio.wait(tasks)])
    thread.start()
    try:
        yield lambda name, *, is_present: loop.call_soon_threadsafe(
            partial(players[0].set_fault, name, is_present=is_present)
        )
    finally:
        for task in tasks:
            loop.call_soon_threadsafe(task.cancel)
        thread.join()
        loop.close()
