"""`GET /v1/stream` through the ASGI application: its login, its limits, and how it recovers and ends."""

import asyncio
from contextlib import asynccontextmanager
from functools import wraps

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.db import OperationalError, connection
from knox.models import AuthToken
from rest_framework.test import APIClient

from apps.core.models import LoggedEvent
from apps.live import hub, journal, listeners, views
from qapu_project.asgi import dispatch
from tests.support import asgi
from tests.support.events import parse


@pytest.fixture(autouse=True)
def _quick_hub(monkeypatch, uncommitted_journal):
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)  # It is in the test's transaction.
    monkeypatch.setattr(hub, "HUB", hub.Hub())
    for name in ("POLL_SECONDS", "OUTAGE_PAUSE_SECONDS"):
        monkeypatch.setattr(hub, name, 0.02)
    monkeypatch.setattr(hub, "LOGIN_CHECK_SECONDS", -1)


@pytest.fixture
def owner(qapu, device):
    person = qapu.add_person((device, "owner"))
    person.login = {"Authorization": f"Bearer {AuthToken.objects.create(person.user)[1]}"}
    return person


def in_loop(test):
    return wraps(test)(lambda **fixtures: async_to_sync(test)(**fixtures))


@asynccontextmanager
async def opened(headers, query=""):
    """Yield a function that gives the next chunk, which is None at the end."""
    pairs = [(name.lower().encode(), value.encode()) for name, value in (headers | {"Host": "127.0.0.1"}).items()]
    scope = {"type": "http", "method": "GET", "path": "/v1/stream", "query_string": query.encode(), "headers": pairs}
    received, sent = asyncio.Queue(), asyncio.Queue()
    received.put_nowait({"type": "http.request", "body": b"", "more_body": False})
    serving = asyncio.create_task(dispatch(scope, received.get, sent.put))

    async def read():
        body = (await asyncio.wait_for(sent.get(), 60)).get("body")
        return body and body.decode()

    try:
        assert (await sent.get())["status"] == 200
        assert (await read()).startswith("retry: ")
        yield read
    finally:
        received.put_nowait({"type": "http.disconnect"})
        await serving


@in_loop
async def test_a_stream_for_one_device_gets_its_events_and_ends_with_its_token(device, owner):
    async with opened(owner.login | {"Accept-Encoding": "gzip"}, f"device_id={device.id.lower()}") as read:
        await sync_to_async(device.send)(AT=20)
        assert parse(await read())[1]["values"]["AT"]["value"] == 20
        await AuthToken.objects.all().adelete()
        assert await read() is None


@in_loop
async def test_an_idle_stream_is_kept_alive(owner, monkeypatch):
    monkeypatch.setattr(listeners, "KEEP_ALIVE_SECONDS", 0.01)
    async with opened(owner.login) as read:
        assert await read() == ": keep-alive\n\n"


@in_loop
async def test_a_client_that_has_been_away_is_told_to_fetch_again(device, owner):
    async with opened(owner.login | {"Last-Event-ID": "1"}, f"device_id={device.id}") as read:
        assert parse(await read()) == ("refetch", {"device_id": device.id})


@in_loop
async def test_after_an_outage_clients_are_told_to_fetch_again_and_events_go_on(device, owner, monkeypatch):
    def fail_once(position):
        monkeypatch.setattr(journal, "read", working)
        raise OperationalError("The connection is lost.")

    working = journal.read
    monkeypatch.setattr(journal, "read", fail_once)
    async with opened(owner.login) as read:
        assert parse(await read()) == ("refetch", {"device_id": None})
        await sync_to_async(device.send)(AT=20)
        assert parse(await read())[0] == "values"


@in_loop
async def test_a_client_that_falls_far_behind_is_told_to_fetch_again_in_place_of_the_old_events(monkeypatch):
    monkeypatch.setattr(listeners, "MAX_WAITING_EVENTS", 3)
    listener = listeners.Listener(1, "", "en", None, limit=1)
    for name in "abcd":
        listener.put(listeners.encode(name, {}))
    chunks = listener.chunks()
    _opening, *events = [parse((await anext(chunks)).decode()) for _ in range(3)]
    assert [name for name, _data in events] == ["refetch", "d"]


@pytest.mark.parametrize(
    ("module", "limit", "code"),
    [(views, "MAX_STREAMS_A_USER", "TOO_MANY_STREAMS"), (hub, "MAX_STREAMS", "SERVER_FULL")],
)
@in_loop
async def test_a_stream_over_a_limit_is_refused_until_another_closes(owner, monkeypatch, module, limit, code):
    monkeypatch.setattr(module, limit, 1)
    async with opened(owner.login):
        refused = await asgi.send("GET", "/v1/stream", headers=owner.login)
    assert (refused.status_code, refused.json()["code"], refused.headers["Retry-After"]) == (429, code, "30")
    async with opened(owner.login):
        assert len(hub.HUB.listeners) == 1


def test_a_device_that_the_caller_may_not_see_is_not_found(qapu, owner):
    assert owner.api.get("/v1/stream", {"device_id": qapu.add_device().id}).status_code == 404


def get_ticket(owner):
    return APIClient().post("/v1/stream/tickets", headers=owner.login).json()["ticket"]


def status_with(ticket, path="/v1/stream"):
    return APIClient().get(path, {"ticket": ticket}).status_code


def test_a_ticket_opens_only_the_stream_and_only_once(owner):
    ticket = get_ticket(owner)
    assert status_with(ticket, "/v1/devices") == 401
    assert status_with(f"x{ticket}") == 401
    assert status_with(ticket) == 200
    assert status_with(ticket) == 401
    assert not LoggedEvent.objects.filter(envelope__data__path="/v1/stream/tickets").exists()


def test_a_ticket_lasts_for_a_minute_and_no_longer_than_its_token(qapu, owner):
    old = get_ticket(owner)
    qapu.clock.shift(61)
    assert status_with(old) == 401
    orphan = get_ticket(owner)
    AuthToken.objects.all().delete()
    assert status_with(orphan) == 401
