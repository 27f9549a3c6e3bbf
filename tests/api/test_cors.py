"""A web build of the app, on an origin of its own."""

import pytest
from django.db import connection

from qapu_project.environment import origins
from tests.support import asgi

APP = "https://app.example.com"
HEADERS = {"authorization", "content-type", "idempotency-key", "accept-language", "if-none-match", "last-event-id"}


def listed(response, header):
    return set(response[header].lower().split(", "))


def preflight(client, path, origin=APP):
    return client.options(path, headers={"Origin": origin, "Access-Control-Request-Method": "PATCH"})


def test_no_origin_is_allowed_by_default(client):
    assert "Access-Control-Allow-Origin" not in preflight(client, "/v1/devices")


def test_a_listed_origin_may_call_the_api_and_nothing_else(client, settings):
    settings.CORS_ALLOWED_ORIGINS = [APP]
    allowed = preflight(client, "/v1/stream")
    assert allowed["Access-Control-Allow-Origin"] == APP
    assert listed(allowed, "Access-Control-Allow-Headers") >= HEADERS
    assert "Access-Control-Allow-Credentials" not in allowed
    assert "Access-Control-Allow-Origin" not in preflight(client, "/v1/stream", "https://app.example.com.example.org")
    assert "Access-Control-Allow-Origin" not in preflight(client, "/admin/login/")


def test_a_page_can_read_the_stream_an_error_and_the_headers_that_it_needs(qapu, settings, monkeypatch):
    settings.CORS_ALLOWED_ORIGINS = [APP]
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)
    stream = qapu.api.get("/v1/stream", headers={"Origin": APP})
    assert stream["Access-Control-Allow-Origin"] == APP
    assert listed(stream, "Access-Control-Expose-Headers") >= {"etag", "retry-after", "content-disposition"}
    for body in (b"{}", b" " * 2**17):
        refused = asgi.request("POST", "/v1/devices/1/commands", body, {"Origin": APP})
        assert refused.headers["Access-Control-Allow-Origin"] == APP


def test_origins_are_spelled_as_browsers_send_them():
    text = "HTTPS://App.example.com:443/, http://localhost:5173, capacitor://localhost, https://çiftlik.example"
    assert origins(text) == [APP, "http://localhost:5173", "capacitor://localhost", "https://xn--iftlik-vua.example"]


@pytest.mark.parametrize("text", ["*", "null", "app.example.com", "https://*.example.com", f"{APP}/app", f"{APP}:x"])
def test_what_is_no_origin_is_refused(text):
    with pytest.raises(ValueError, match=r"origin|Port"):
        origins(text)
