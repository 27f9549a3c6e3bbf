"""A whole Qapu in processes of its own, reached as from outside."""

import http.client
import json
import os
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import psycopg
import pytest
from django.conf import settings

from qapu_project.launcher import programs
from qapu_project.launcher.listeners import free_address
from qapu_project.launcher.messages import LaunchError

PASSWORD = "a-long-one-for-the-tests"
OWN = ("DATABASE_URL", "REDIS_URL", "DJANGO_SETTINGS_MODULE")


def environment(**more):
    """For a Qapu with servers of its own, on free ports. Their programs are found or installed only once."""
    try:
        found = [programs.find(software, settings.PROGRAMS_HOME) for software in (programs.POSTGRES, programs.REDIS)]
    except LaunchError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"This test kills its servers, so it needs its own: {error}")
    return {name: value for name, value in os.environ.items() if name not in OWN} | {
        "PATH": os.pathsep.join([*(str(program.parent) for program in found), os.environ["PATH"]]),
        "QAPU_BIND": free_address(),
        "QAPU_FLOWER_BIND": free_address(),
        "QAPU_ADMIN_PASSWORD": PASSWORD,
        **more,
    }


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


def request(url, method="GET", body=None, headers=None, source="127.0.0.1"):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=60, source_address=(source, 0))
    try:
        connection.request(
            method, f"{parts.path}?{parts.query}", body, {"Content-Type": "application/json", **(headers or {})}
        )
        response = connection.getresponse()
        content = response.read()
        return response.status, json.loads(content) if "json" in response.getheader("Content-Type", "") else content
    finally:
        connection.close()


def ago(minutes):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=minutes)


class Live:
    def __init__(self, url, home):
        self.url, self.home = url, home
        _, reply = request(f"{url}/v1/auth/login", "POST", json.dumps({"username": "admin", "password": PASSWORD}))
        self.login = {"Authorization": f"Bearer {reply['token']}"}

    def api(self, path, body=None):
        status, reply = request(self.url + path, "POST" if body else "GET", body and json.dumps(body), self.login)
        assert status < 300, reply
        return reply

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
