import pytest
from rest_framework.test import APIClient

from tests.support.packets import minutes

OPEN = {"/", "/v1/ingest", "/v1/ingest/batch", "/healthz", "/v1/auth/login", "/v1/schema"}


def log_in(username, password):
    return APIClient().post("/v1/auth/login", {"username": username, "password": password})


def bearer(token):
    return APIClient(headers={"Authorization": f"Bearer {token}"})


def test_a_login_gives_a_token_that_expires(qapu, clock):
    client = bearer(log_in("admin", "password").json()["token"])
    assert client.get("/v1/devices").json() == {"results": [], "next": None}
    clock.move_to(minutes(31 * 1440), tick=False)
    assert client.get("/v1/devices").status_code == 401


@pytest.mark.parametrize(
    ("username", "password", "status"), [("admin", "wrong", 401), ("(system)", "x", 401), ("a\0", "x", 400)]
)
def test_a_bad_login_is_refused(qapu, username, password, status):
    assert log_in(username, password).status_code == status


def test_health_and_the_schema_are_open(qapu, client):
    assert client.get("/healthz").json() == {"status": "ok"}
    assert client.get("/v1/schema?format=json").json()["paths"].keys() >= OPEN - {"/v1/schema"}


def test_the_schema_is_valid_and_has_no_warning(qapu):
    assert "openapi: 3" in qapu.command("spectacular", "--validate", "--fail-on-warn")


def test_the_schema_is_built_once_in_each_language(qapu, client, monkeypatch):
    english = client.get("/v1/schema?format=json").json()
    assert client.get("/v1/schema?format=json", headers={"Accept-Language": "tr"}).json() != english
    monkeypatch.delattr("drf_spectacular.generators.SchemaGenerator.parse")
    assert client.get("/v1/schema?format=json&lang=de").json() == english
