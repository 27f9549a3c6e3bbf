"""An unknown field, parameter or variable is refused on every route."""

import pytest

from apps.telemetry import dictionary, statistics
from apps.telemetry.models import Variable
from tests.api.test_every_route import OPERATIONS, SCHEMA, attempt, caller_for, request_for
from tests.support.packets import minutes

RULE = {"variable": "AT", "operator": "<", "threshold": 0}


def field_codes(response):
    return response.json().get("field_codes") if response.status_code == 400 else response.status_code


def test_every_route_refuses_an_unknown_parameter_and_an_unknown_field(qapu, farm):
    for method, template in OPERATIONS:
        path, data = request_for(method, template, farm)
        response = getattr(qapu.api, method)(f"{path}?colour=red")
        assert field_codes(response) == {"colour": "UNKNOWN_PARAMETER"}, (method, template)
        if method != "get":
            response = getattr(qapu.api, method)(path, data | {"colour": "red"})
            assert field_codes(response) == {"colour": "UNKNOWN_FIELD"}, (method, template)


def test_every_parameter_in_the_schema_is_known(qapu, farm):
    for method, template in OPERATIONS:
        parameters = SCHEMA["paths"][template][method].get("parameters", [])
        if query := {each["name"]: "\0" for each in parameters if each["in"] == "query"}:
            response = qapu.api.get(request_for(method, template, farm)[0], query)
            assert response.status_code == 400, template
            assert "UNKNOWN_PARAMETER" not in field_codes(response).values(), template


def test_every_reply_can_be_sent_back_as_it_was_read(qapu, farm):
    sent_back = 0
    for method, template in OPERATIONS:
        if method in ("patch", "put") and not template.endswith(("/run", "ownerships/{id}", "placements/{id}")):
            caller = caller_for(method, template, qapu, farm)
            path = request_for(method, template, farm)[0]
            is_readable = "get" in SCHEMA["paths"][template]
            reply = caller.call("get", path) if is_readable else caller.rows(path.rpartition("/")[0])[0]
            response = attempt(caller, method, path, reply)
            assert response.status_code == 200, (template, response.body)
            sent_back += 1
    assert sent_back > 10


def test_a_misspelt_duration_starts_no_pump(qapu, device):
    response = qapu.api.post(f"{device.path}/commands", {"command": "start", "duration": 60})
    assert field_codes(response) == {"duration": "UNKNOWN_FIELD"}
    assert "duration_sec" in response.json()["details"]["duration"]
    assert qapu.rows(f"{device.path}/commands") == []


def test_a_nested_unknown_field_is_named_by_its_path(qapu, device):
    group = {"name": "x", "devices": [device.id], "rules": [RULE, RULE | {"duration": 60}]}
    assert field_codes(qapu.api.post("/v1/rule-groups", group)) == {"rules.1.duration": "UNKNOWN_FIELD"}


def test_an_action_does_not_ignore_a_field_of_its_reply(qapu, device):
    body = {"user": qapu.add_person().user.pk, "site": 1}
    assert field_codes(qapu.api.post(f"{device.path}/transfer", body)) == {"site": "UNKNOWN_FIELD"}


@pytest.mark.parametrize(
    ("query", "codes"),
    [
        ("online=true", {"online": "UNKNOWN_PARAMETER"}),
        ("site=1&site=2", {"site": "REPEATED_PARAMETER"}),
        ("has_alarm=maybe", {"has_alarm": "INVALID"}),
        ("project=1.5", {"project": "INVALID"}),
        ("limit=all", {"limit": "INVALID"}),
        ("variables=AT,VRSM_R", {"variables": "UNKNOWN_VARIABLE"}),
    ],
)
def test_a_filter_that_would_be_ignored_is_refused(qapu, query, codes):
    assert field_codes(qapu.api.get(f"/v1/devices?{query}")) == codes


def test_every_route_refuses_an_unknown_variable(farm):
    refused = 0
    for method, template in OPERATIONS:
        path, data = request_for(method, template, farm)
        for name in data.keys() & {"variable", "variables"}:
            response = farm.owner.api.get(path, data | {name: "VRSM_R"})
            assert field_codes(response) == {name: "UNKNOWN_VARIABLE"}, template
            assert "VRSM_R" in response.json()["message"]
            refused += 1
    assert refused == 10


def test_an_alias_and_a_variable_that_the_device_has_sent_are_known(qapu, device, monkeypatch):
    Variable.objects.filter(name="AT").update(aliases=["AIR", "DECI_AT*0.1"])
    dictionary._load_once.cache_clear()
    device.send(minutes(-1), AT=20, Tank=5)
    monkeypatch.setattr(statistics, "MAX_VARIABLES", 2)
    device.send(Silo=7)
    assert "SILO" not in device.latest()
    assert device.series("air") == [20]
    assert device.series("tank") == [5]
    assert device.series("silo") == [7]
    assert qapu.rows("/v1/devices", variables="tank")[0]["values"].keys() == {"TANK"}
    assert qapu.api.get(f"{qapu.add_device().path}/series?variable=tank").status_code == 400
    assert "VRMS_R" in qapu.api.get(f"{device.path}/series?variable=VRMS").json()["message"]
    assert "stored as AT" in qapu.api.get(f"{device.path}/series?variable=DECI_AT").json()["message"]
