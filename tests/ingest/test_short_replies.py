"""The fleet's firmware overruns its parser on any body but the shortest, so no path may send it another."""

import asyncio

import pytest
from django.db import OperationalError

from apps.core.envelope import Error
from apps.ingest import intake, replies, shared_commit
from apps.web import bodies
from tests.support import asgi
from tests.support.packets import packet

SERVER_ADDS = len(
    "HTTP/1.1 413 Request Entity Too Large\r\nserver: granian\r\ndate: Tue, 14 Jul 2026 09:00:00 GMT\r\n\r\n"
)
pytestmark = pytest.mark.usefixtures("qapu")


def ask(method, path, body=b"{}", agent="PostOffice", address="127.0.0.1"):
    return asgi.request(method, path, body, {"User-Agent": agent}, address)


def check(response, status, cause):
    head = "".join(f"{name}: {value}\r\n" for name, value in response.headers.items())
    assert response.status_code == status
    assert response.content == b'{"Event":%d}' % status
    assert response.headers["Content-Length"] == "13"
    assert cause in response.headers["Qapu-Cause"]
    assert head.isascii()
    assert not set(head) & set("{}")
    assert SERVER_ADDS + len(head) + len(response.content) <= 512


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("GET", "/", 405, "Use POST"),
        ("POST", "/packets", 404, "Packets go to"),
        ("POST", "/admin/", 404, "Packets go to"),
        ("POST", "/v1/ingest/batch", 401, "token"),
    ],
)
def test_a_request_that_never_reaches_the_database(method, path, status, cause):
    check(ask(method, path, address="::1"), status, cause)


def test_a_sender_that_falls_silent(monkeypatch):
    async def half_a_packet():
        yield b"{"
        await asyncio.Future()

    monkeypatch.setattr(bodies, "TIMEOUT_SECONDS", 0)
    check(ask("POST", "/", half_a_packet()), 400, "cut off")


@pytest.mark.parametrize("path", ["/", "/v1/ingest/batch"])
@pytest.mark.parametrize(
    "failure", [OperationalError("the server is down"), ZeroDivisionError()], ids=["outage", "bug"]
)
def test_a_failure(monkeypatch, path, failure):
    def fail(*_):
        raise failure

    monkeypatch.setattr(intake, "accept", fail)
    check(ask("POST", path), 503, "RAW_STORAGE_ERROR")
    assert ask("POST", path, agent="curl").json()["Error"] == "RAW_STORAGE_ERROR"


def test_overload(monkeypatch):
    monkeypatch.setattr(shared_commit, "MAX_WAITING", 0)
    response = ask("POST", "/")
    check(response, 503, "Send it again")
    assert response.headers["Retry-After"] == "5"


def test_a_long_cause_with_braces_and_line_breaks():
    error = Error("SCHEMA_VALIDATION_ERROR", '{"Event":200}\r\nğ' * 99, retryable=True)
    check(replies.shorten(replies.refuse(error)), 400, "SCHEMA_VALIDATION_ERROR")


@pytest.mark.parametrize("path", ["/", "/v1/ingest/batch"])
def test_a_stored_packet_and_a_refused_one(device, path):
    assert ask("POST", path, packet(device.id)).content == b'{"Event":200}'
    check(ask("POST", path, packet("400000011D081B71")), 401, "family code")
