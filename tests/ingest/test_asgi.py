"""The ASGI application: its limits on bodies, its streams, and its share of PostgreSQL's connections."""

import asyncio
import itertools
from unittest.mock import AsyncMock

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.db import connection
from django.http import StreamingHttpResponse
from django.urls import path, resolve
from knox.models import AuthToken

from apps.ingest.asgi import ROUTES
from apps.web import threads
from qapu_project import queues
from qapu_project.asgi import dispatch
from tests.support import asgi

CHUNK = b" " * 2**15


def endless_export(request):
    return StreamingHttpResponse(b"%d," % number for number in itertools.count())


urlpatterns = [path("export", endless_export)]


@pytest.fixture(autouse=True)
def _keep_the_connection_open(monkeypatch):
    """Django would close the test's connection at the start of a request, since it is in a transaction."""
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)


def test_devices_reach_the_views_that_the_urls_name():
    assert {route: resolve(route).func for route in ("/", "/v1/ingest", "/v1/ingest/batch", "/healthz")} == ROUTES


@pytest.mark.parametrize(
    ("route", "most_bytes", "status"),
    [
        ("/", 2**16, 413),
        ("/v1/ingest/batch", 2**24, 413),
        ("/v1/auth/login", 2**22, 400),
        ("/admin/login/", 2**22, 400),
        ("/admin/devices/device/1/send/stop/", 2**16, 400),
    ],
)
def test_an_endless_body_is_refused_at_its_limit(qapu, route, most_bytes, status):
    sent = []

    async def endless_body():
        while True:
            sent.append(len(CHUNK))
            yield CHUNK

    assert asgi.request("POST", route, endless_body()).status_code == status
    assert sum(sent) <= most_bytes + len(CHUNK)


def test_the_api_reads_a_chunked_body(qapu):
    async def chunks():
        yield b'{"username": "admin",'
        yield b'"password": "password"}'

    response = asgi.request("POST", "/v1/auth/login", chunks(), {"Content-Type": "application/json"})
    assert response.json()["token"]


@pytest.mark.filterwarnings("error:StreamingHttpResponse")
def test_a_static_file_is_served():
    response = asgi.request("GET", "/static/admin/js/vendor/jquery/jquery.js")
    assert len(response.content) == int(response.headers["Content-Length"]) > 2**16


@pytest.mark.urls(__name__)
@pytest.mark.filterwarnings("error:StreamingHttpResponse")
def test_an_export_is_sent_as_it_is_made_and_ends_when_its_reader_leaves():
    @async_to_sync
    async def read_two_chunks():
        scope = {"type": "http", "method": "GET", "path": "/export", "headers": [(b"host", b"127.0.0.1")]}
        client = ApplicationCommunicator(dispatch, scope)
        await client.send_input({"type": "http.request", "body": b"", "more_body": False})
        _start, *chunks = [await client.receive_output(20) for _ in range(3)]
        await client.send_input({"type": "http.disconnect"})
        await asyncio.wait_for(client.future, 20)
        return [chunk["body"] for chunk in chunks]

    assert read_two_chunks() == [b"0,", b"1,"]


def test_a_stop_goes_ahead_although_its_sender_has_hung_up(device, admin_user):
    token = AuthToken.objects.create(admin_user)[1]
    headers = {"host": "127.0.0.1", "content-type": "application/json", "authorization": f"Bearer {token}"}
    messages = [
        {"type": "http.request", "body": b'{"command": "stop"}', "more_body": False},
        {"type": "http.disconnect"},
    ]
    scope = {"type": "http", "method": "POST", "path": f"{device.path}/commands"}
    scope["headers"] = [(name.encode(), value.encode()) for name, value in headers.items()]
    async_to_sync(dispatch)(scope, AsyncMock(side_effect=messages), send := AsyncMock())
    assert send.await_args_list[0].args[0]["status"] < 300
    assert [row["command"] for row in device.qapu.rows(f"{device.path}/commands")] == ["stop"]


def test_the_largest_machine_fits_the_default_connections_of_postgresql():
    device_listener = 2 * (threads.PACKETS.max_connections + threads.UPLOADS.max_connections)
    web = device_listener + 2 * (threads.COMMANDS.max_connections + threads.GENERAL.max_connections)
    thread_workers = sum(queues.DECISIONS.values()) + sum(queues.DELIVERIES.values())
    others = {"pipeline": 4, "ticks": 2, "sender": 2, "beat": 1, "ftp": 1, "mqtt": 1, "reserved for superusers": 3}
    assert web + device_listener + thread_workers + sum(others.values()) <= 100
