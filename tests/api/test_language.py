"""Replies follow `Accept-Language`, else the user's language, and searches ignore Turkish accents."""

import pytest
from rest_framework.test import APIClient

from apps.telemetry.models import Variable
from tests.api.test_every_route import OPERATIONS, request_for

TURKISH = {"Accept-Language": "tr-TR,tr;q=0.9,en;q=0.8"}


def test_every_route_says_in_which_language_it_answers(qapu, farm):
    for method, template in OPERATIONS:
        path = request_for(method, template, farm)[0]
        response = getattr(qapu.api, method)(path, {"colour": "red"}, headers=TURKISH)
        assert response["Content-Language"] == "tr", (method, template)
        assert "Accept-Language" in response["Vary"]


@pytest.mark.parametrize(
    ("own", "header", "expected"),
    [
        ("tr", "", "tr"),
        ("en", "", "en"),
        ("tr", "en-GB", "en"),
        ("en", "de,tr;q=0.5", "tr"),
        ("tr", "*,en;q=0", "tr"),
    ],
)
def test_the_header_comes_before_the_users_language_and_codes_stay_the_same(qapu, own, header, expected):
    response = qapu.add_person(language=own).api.post("/v1/sites", {}, headers={"Accept-Language": header})
    message = response.json()["details"]["name"]
    assert message.startswith({"en": "This field is required", "tr": "Bu alan zorunlu"}[expected])
    assert response.json()["field_codes"] == {"name": "REQUIRED"}
    assert response["Content-Language"] == expected


@pytest.mark.parametrize("path", ["/v1/devices", "/v1/nothing"])
def test_an_anonymous_caller_gets_english_unless_they_ask(qapu, path):
    assert APIClient().get(path)["Content-Language"] == "en"
    assert APIClient().get(path, headers=TURKISH)["Content-Language"] == "tr"


def test_built_in_labels_are_translated_and_an_operators_text_is_not(qapu, device):
    Variable.objects.create(name="TANK", meaning="100% {full}")
    device.send(STATUS=1)

    def read(headers):
        lines = qapu.api.get(f"{device.path}/chart?variables=AT,TANK", headers=headers).json()["lines"]
        assert lines[1]["meaning"] == "100% {full}"
        variables = qapu.api.get("/v1/variables", headers=headers).json()["results"]
        assert {row["name"]: row["meaning"] for row in variables}["AT"] == lines[0]["meaning"]
        status = qapu.api.get(f"{device.path}/latest", headers=headers).json()["status"]
        refusal = qapu.api.post(f"{device.path}/commands", {"command": "explode"}, headers=headers).json()
        return {lines[0]["meaning"], *status, refusal["message"]}

    assert read({}).isdisjoint(read(TURKISH))


def test_a_search_ignores_case_and_accents(qapu):
    device = qapu.add_device(name="Çayır Kuyusu")
    qapu.add_device(name="Bayır Kuyusu")
    for text in ("çayır", "ÇAYIR", "cayir", device.id.lower()):
        assert [row["device_id"] for row in qapu.rows("/v1/devices", search=text)] == [device.id]
