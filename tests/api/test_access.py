import re

import pytest
from drf_spectacular.generators import SchemaGenerator
from rest_framework.test import APIClient

from apps.actions.models import Alarm
from apps.automation.models import Automation
from apps.commands.models import Command, Lockout
from apps.notifications.models import Message, PushToken
from apps.rules.models import RuleGroup
from tests.support.packets import minutes

OPEN = {"/", "/v1/ingest", "/v1/ingest/batch", "/healthz", "/v1/auth/login", "/v1/schema"}


def closed_routes(device, row_id=1):
    for path, operations in SchemaGenerator().get_schema(public=True)["paths"].items():
        if path not in OPEN:
            yield from (
                (method, re.sub("{.*?}", str(row_id), path.replace("{device_id}", device.id))) for method in operations
            )


def log_in(username, password):
    return APIClient().post("/v1/auth/login", {"username": username, "password": password})


def bearer(token):
    return APIClient(headers={"Authorization": f"Bearer {token}"})


def test_every_route_wants_a_login(device):
    routes = list(closed_routes(device))
    assert len(routes) > 30
    for client in (APIClient(), bearer("wrong"), bearer("ÿ")):
        assert {getattr(client, method)(path).status_code for method, path in routes} == {401}


def test_an_outsider_gets_nothing_of_another_persons_pump(qapu, pump):
    pump.watch(("VRMS_R", ">", 250), actions=[{"channel": "inbox"}, {"channel": "command", "command": "stop"}])
    pump.say(VRMS_R=260)
    pump.owner.call("post", "/v1/automations", {"device_id": pump.id, "name": "x", "kind": "manual", "command": "ping"})
    pump.owner.call("post", "/v1/push-tokens", {"token": "abc"})
    outsider, models = qapu.add_person(), (Alarm, Automation, Command, Lockout, Message, PushToken, RuleGroup)
    for row_id in {model.objects.first().pk for model in models}:
        for method, path in closed_routes(pump, row_id):
            response = getattr(outsider.api, method)(path, {"device_id": pump.id, "command": "start"})
            assert response.status_code >= 400 or (method == "get" and pump.id not in response.text), (method, path)
    assert [model.objects.count() for model in models] == [1] * len(models)


def test_a_login_gives_a_token_that_expires(qapu, clock):
    client = bearer(log_in("admin", "password").json()["token"])
    assert client.get("/v1/devices").json() == {"results": [], "next": None}
    clock.move_to(minutes(11 * 60), tick=False)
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
