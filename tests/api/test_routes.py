import pytest
from django.urls import reverse

from tests.support.packets import minutes, new_id

OVER = {"variable": "VRMS_R", "operator": ">", "threshold": 250}


def refusal(response):
    assert response.status_code == 400, response.content
    return response.json()


def test_a_device_is_registered_read_and_changed(qapu):
    device = qapu.add_device("400000011d081b70", ct_ratio=40)
    device.change(energy_mode="counter", name="Kuyu 3")
    assert (
        qapu.call("get", "/v1/devices/400000011d081b70").items()
        >= {
            "device_id": "400000011D081B70",
            "name": "Kuyu 3",
            "project": None,
            "time_zone": "Europe/Istanbul",
            "ct_ratio": 40,
            "energy_mode": "counter",
            "rest_sec": 300,
            "rules_may_start": False,
            "max_power_kw": None,
            "rain_mode": "interval",
            "is_active": True,
            "last_seen": None,
        }.items()
    )
    assert "registered already" in refusal(qapu.api.post("/v1/devices", {"device_id": "400000011d081b70"}))["message"]
    assert "cannot be changed" in refusal(qapu.api.patch(device.path, {"device_id": new_id()}))["message"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"device_id": "400000011D081B71"},
        {"time_zone": "../etc/passwd"},
        {"time_zone": "CET"},
        {"ct_ratio": 0},
        {"ct_ratio": "NaN"},
        {"energy_mode": "total"},
        {"project": 10**30},
    ],
)
def test_a_bad_device_is_refused_with_its_field(qapu, wrong):
    assert refusal(qapu.api.post("/v1/devices", {"device_id": new_id(), **wrong}))["details"].keys() == wrong.keys()


@pytest.mark.parametrize(
    "body",
    [b"{", b"[" * 100_000, b" " * 2_000_000, b"[]", b'{"name": "\\ud800"}', b'{"x": "\\u0000"}'],
    ids=lambda b: b[:9],
)
def test_a_bad_body_is_a_400(qapu, body):
    assert refusal(qapu.api.post("/v1/devices", body, content_type="application/json"))["message"]


@pytest.mark.parametrize(
    "path", ["/v1/devices/nope", "/v1/devices/%00/latest", "/v1/devices/", f"/v1/rule-groups/{10**30}"]
)
def test_what_does_not_exist_is_a_404(qapu, path):
    response = qapu.api.get(path)
    assert response.status_code == 404
    assert response.json()["code"] == "NOT_FOUND"


def test_lists_come_in_pages(qapu):
    ids = sorted(qapu.add_device().id for _ in range(5))
    assert [device["device_id"] for device in qapu.rows("/v1/devices", limit=2)] == ids
    for cursor in ("junk", "cD0lMDA="):
        assert "cursor" in refusal(qapu.api.get("/v1/devices", {"cursor": cursor}))["details"]


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_a_series_pages_through_equal_times_and_a_repeated_hour(qapu, limit):
    device = qapu.add_device(time_zone="Europe/Berlin")
    stamps = ["2024-10-27T00:30Z"] * 4 + ["2024-10-27T01:30Z"] * 2 + ["2024-10-28T00:00Z"]
    device.upload((stamp, {"AT": index}) for index, stamp in enumerate(stamps))
    assert device.series("AT", limit=limit) == list(range(7))
    assert list(device.windows("AT", limit=1)) == ["2024-10-27", "2024-10-28"]


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2026-07-14T08:40:00Z", "2026-07-14T09:00:00Z"),
        ("2026-07-14T11:40:00+03:00", "2026-07-14T12:00:00 03:00"),
        ("2026-07-14 11:40", "2026-07-14T12:00"),
    ],
)
def test_a_range_includes_its_start_and_excludes_its_end(device, start, end):
    device.watch(("AT", ">", -99), multi_trigger=True)
    device.upload((minutes(minute), {"AT": minute}) for minute in (-30, -20, -10, 0))
    assert device.series("AT", start=start, end=end) == [-20, -10]
    assert len(device.qapu.rows(f"{device.path}/rule-events", start=start, end=end)) == 2


def test_windows_are_chosen_by_their_start(device):
    device.upload((f"2026-06-{day} 10:00", {"AT": 1}) for day in (10, 17, 24))
    assert list(device.windows("AT", "1w", start="2026-06-15", end="2026-06-22")) == ["2026-06-15"]
    assert list(device.windows("AT", "1w", start="2026-06-09T00:00Z")) == ["2026-06-15", "2026-06-22"]
    refused = refusal(device.qapu.api.get(f"{device.path}/windows?variable=AT&period=1w&start=2026-06-10"))
    assert refused["code"] == "WINDOW_GRID_MISALIGNED"
    assert "2026-06-08" in refused["message"]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("series", "variable"),
        ("series?variable=%00", "variable"),
        ("series?variable=AT&start=yesterday", "start"),
        ("series?variable=AT&start=0001-01-01", "start"),
        ("series?variable=AT&start=2026-02-01&end=2026-01-01", "end"),
        ("windows?variable=AT&period=1h", "period"),
        ("rule-events?limit=0", "limit"),
    ],
)
def test_a_bad_query_is_refused_with_its_field(device, query, field):
    assert list(refusal(device.qapu.api.get(f"{device.path}/{query}"))["details"]) == [field]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"devices": []}, "devices"),
        ({"devices": ["46000000C47CA670"]}, "devices"),
        ({"rules": []}, "rules"),
        ({"match_type": "most"}, "match_type"),
        ({"cooldown_sec": -1}, "cooldown_sec"),
        ({"rules": [OVER, OVER | {"operator": "=>"}]}, "rules.1.operator"),
        ({"rules": [{"variable": "AT", "threshold": 0}]}, "rules.0.operator"),
        ({"rules": [OVER | {"threshold": "inf"}]}, "rules.0.threshold"),
        ({"rules": [OVER | {"reset_threshold": 255}]}, "rules.0.reset_threshold"),
        ({"rules": [OVER | {"variable": "VRSM_R"}]}, "rules.0.variable"),
        ({"rules": [OVER | {"variable": "VRMS"}]}, "rules.0.variable"),
        ({"rules": [OVER | {"bit": 3}]}, "rules.0.bit"),
        ({"rules": [OVER | {"kind": "statistic", "period": "1d"}]}, "rules.0.statistic"),
        ({"rules": [{"kind": "silence", "threshold": 5}]}, "rules.0.threshold"),
    ],
)
def test_a_rule_group_that_could_not_work_is_refused_with_its_field(device, change, field):
    group = {"name": "alarm", "devices": [device.id], "rules": [OVER]} | change
    assert list(refusal(device.qapu.api.post("/v1/rule-groups", group))["details"]) == [field]


def test_a_rule_may_watch_a_name_that_only_its_device_knows(device):
    device.send(minutes(-1), Tank=5)
    device.watch(("tank", "<", 2))
    device.send(Tank=1)
    assert device.alarms() == [("trigger", 0)]


def test_a_rule_group_is_changed_and_deleted_and_its_events_stay(qapu, device):
    path = f"/v1/rule-groups/{device.watch(OVER)}"
    changed = qapu.call("patch", path, {"rules": [OVER | {"threshold": 240}]})
    assert changed["devices"] == [device.id]
    assert [rule["threshold"] for rule in changed["rules"]] == [240]
    device.send(VRMS_R=245)
    qapu.call("delete", path)
    assert qapu.rows("/v1/rule-groups") == []
    assert device.alarms() == [("trigger", 0)]


def test_changing_a_threshold_does_not_end_an_alarm_that_still_holds(qapu, device):
    path = f"/v1/rule-groups/{device.watch(OVER | {'duration_sec': 60})}"
    device.upload((minutes(minute), {"VRMS_R": 260}) for minute in (-2, -1))
    qapu.call("patch", path, {"rules": [OVER | {"duration_sec": 60, "threshold": 255}]})
    device.send(VRMS_R=260)
    assert device.alarms() == [("trigger", -1)]


def test_a_device_has_a_limited_number_of_groups(qapu, device, monkeypatch):
    monkeypatch.setattr("apps.api.views.rules.MAX_GROUPS_PER_DEVICE", 2)
    group = {"name": "alarm", "devices": [device.id], "rules": [OVER]}
    replies = [qapu.api.post("/v1/rule-groups", group) for _ in range(3)]
    assert [reply.status_code for reply in replies] == [201, 201, 400]
    assert qapu.api.patch(f"/v1/rule-groups/{replies[0].json()['id']}", group).status_code == 200


def test_a_site_cannot_be_given_another_owner(qapu):
    site = qapu.call("post", "/v1/sites", {"name": "Field"})
    response = qapu.api.patch(reverse("api:site-detail", args=[site["id"]]), {"owner": qapu.add_person().user.pk})
    assert refusal(response)["field_codes"] == {"owner": "READ_ONLY"}
