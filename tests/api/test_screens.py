import csv
from datetime import datetime

import psycopg
import pytest

from apps.api import exports
from apps.devices.models import District, ManufacturerModel
from apps.notes.tasks import remind
from apps.telemetry import dictionary
from tests.support.farm import TARIFF, install
from tests.support.packets import minutes, packet

OVER = {"variable": "VRMS_R", "operator": ">", "threshold": 250}


def test_my_devices_have_their_state_last_values_and_open_alarms(qapu):
    alarmed = install(qapu, name="Kuyu")
    owner, quiet, new = alarmed.owner, install(qapu, alarmed.owner), install(qapu, alarmed.owner)
    alarmed.watch(OVER, name="High")
    quiet.send(AT=5)
    alarmed.report(minutes(70), STATUS=15, VRMS=[260, 230, 230], iot={"MCC": 286, "MNC": 1})
    qapu.work()
    rows = {row["device_id"]: row for row in owner.rows("/v1/devices")}
    assert [(rows[d.id]["state"], rows[d.id]["pump_running"]) for d in (alarmed, quiet, new)] == [
        ("online", True),
        ("silent", None),
        ("never_seen", None),
    ]
    assert rows[alarmed.id]["values"].keys() == {"STATUS", "VRMS_A"}
    assert rows[alarmed.id]["open_alarms"][0]["name"] == "High"
    for query in ({"search": "kuy"}, {"has_alarm": True}, {"site": alarmed.site}):
        assert [row["values"].keys() for row in owner.rows("/v1/devices", variables="vrms_r", **query)] == [{"VRMS_R"}]
    assert owner.call("get", alarmed.path)["operator"] == "Turkcell"


def test_no_screens_query_count_grows_with_its_rows(qapu, monkeypatch):
    monkeypatch.setattr(dictionary, "CACHE_SECONDS", 10**9)
    first, statements, real = install(qapu), [], psycopg.Cursor.execute
    owner, site = first.owner, first.site_path
    owner.call(
        "post", f"{site}/contracts", {"tariff": owner.call("post", "/v1/tariffs", TARIFF)["id"], "power_kva": 100}
    )
    monkeypatch.setattr(psycopg.Cursor, "execute", lambda *a, **k: statements.append(1) or real(*a, **k))
    lists = ("devices", "alarms", "inbox", "automations", "rule-groups", "notes", "sites", "tariffs")
    past = (
        "series?variable=AE_DELTA",
        "windows?variable=AE_DELTA",
        "chart?variables=AE_DELTA&start=2026-01-01",
        "costs",
    )
    paths = [
        *(f"/v1/{name}" for name in lists),
        *(f"{prefix}/{name}" for prefix in (first.path, site) for name in past),
    ]
    paths += [f"{first.path}/{name}" for name in ("commands", "rule-events", "audit")] + [
        f"{site}/entries",
        f"{site}/season?start=2026-01-01&end=2027-01-01",
    ]

    def counts_after_adding(rows):
        for _ in range(rows):
            device = install(qapu, owner)
            owner.call(
                "post",
                "/v1/rule-groups",
                {
                    "name": "x",
                    "devices": [device.id, first.id],
                    "rules": [OVER],
                    "actions": [{"channel": "inbox"}, {"channel": "command", "command": "stop"}],
                },
            )
            owner.call(
                "post",
                "/v1/automations",
                {"device_id": device.id, "name": "x", "command": "ping", "kind": "cron", "cron": "0 6 * * *"},
            )
            owner.call("post", "/v1/notes", {"device_id": device.id, "text": "x"})
            owner.call("post", "/v1/tariffs", TARIFF)
            owner.call(
                "post", f"{site}/entries", {"date": "2026-07-01", "kind": "income", "category": "x", "amount": 1}
            )
            qapu.wait(minutes=1440)
            qapu.upload(packet(each.id, None, VRMS_R=260, AE_TOT=1) for each in (device, first))
            qapu.work()
        counts = {}
        for path in paths:
            statements.clear()
            owner.call("get", path)
            counts[path] = len(statements)
        return counts

    counts_after_adding(1)
    assert counts_after_adding(1) == counts_after_adding(4)


@pytest.mark.parametrize("start", ["2026-07-09", "2026-06-01T10:00"], ids=["from the values", "from the days"])
def test_a_chart_is_thinned_without_losing_a_peak(device, start):
    peaks = {-3000: 290, -3010: 150}
    device.upload((minutes(m), {"VRMS": [peaks.get(m, 230 + m % 7)] * 3, "Tank": 1}) for m in range(-7000, 0, 10))
    chart = device.qapu.call(
        "get", f"{device.path}/chart", {"variables": "VRMS_R,vrms_a,tank", "start": start, "points": 20}
    )
    assert [(line["variable"], line["unit"]) for line in chart["lines"]] == [
        ("VRMS_R", "V"),
        ("VRMS_A", "V"),
        ("TANK", ""),
    ]
    for line in chart["lines"][:2]:
        points = {datetime.fromisoformat(point["time"]): point["value"] for point in line["points"]}
        assert len(points) <= 20
        assert list(points) == sorted(points)
        assert points[minutes(-3000)] == 290
        assert points[minutes(-3010)] == 150


def test_a_short_chart_has_every_value(device):
    device.upload((minutes(m), {"AT": m}) for m in (-30, -20, -10))
    assert [p["value"] for p in device.qapu.call("get", f"{device.path}/chart?variables=AT")["lines"][0]["points"]] == [
        -30,
        -20,
        -10,
    ]


def read_csv(device, path, **query):
    response = device.qapu.api.get(f"{device.path}/{path}", query, headers={"Accept": "text/csv"})
    assert response.streaming
    return list(csv.reader(response.getvalue().decode().splitlines()))


def test_an_export_has_every_row_once_and_users_text_stays_text(device, monkeypatch):
    monkeypatch.setattr(exports, "PAGE", 2)
    device.upload(
        (minutes(minute), {"=1+1": index - 2}) for index, minute in enumerate([-20, -10, -10, -10, -10, -10, 0])
    )
    header, *rows = read_csv(device, "series.csv", variable="=1+1")
    assert header == ["time", "variable", "value"]
    assert rows[0] == ["2026-07-14T11:40:00+03:00", "'=1+1", "-2.0"]
    assert [float(row[2]) for row in rows] == list(range(-2, 5))
    assert read_csv(device, "windows.csv", variable="=1+1", period="1m")[1] == [
        "2026-07-01",
        "'=1+1",
        "7",
        "-2.0",
        "4.0",
        str((-2 + 3 + 4) / 3),  # of equal times, only the last holds
        "7.0",
        "-2.0",
        "4.0",
    ]


def test_an_export_for_turkish_excel_has_semicolons_decimal_commas_and_the_day_first(device):
    device.upload([(minutes(-20), {"AT": -2.5})])

    def lines(path):
        response = device.qapu.api.get(f"{device.path}/{path}", {"variable": "AT", "locale": "tr"})
        return response.getvalue().decode().splitlines()

    assert lines("series.csv") == ["\ufefftime;variable;value", "14.07.2026 11:40:00;AT;-2,5"]
    assert lines("windows.csv")[1].startswith("14.07.2026;AT;1;-2,5;")


def test_a_current_transformer_gives_the_ratio_and_a_motor_the_over_current_limit(qapu):
    device = install(qapu)
    owner, path = device.owner, f"{device.site_path}/equipment"
    model = ManufacturerModel.objects.create(
        name="CT-200", equipment_type_id="current_transformer", specs={"primary_a": 200, "secondary_a": 5}
    )
    transformer = owner.call("post", path, {"type": "current_transformer", "model": model.pk, "device": device.id})
    assert owner.call("get", device.path)["ct_ratio"] == 40
    owner.call("patch", f"{path}/{transformer['id']}", {"nameplate": {"primary_a": 300}})
    owner.call("post", path, {"type": "motor", "nameplate": {"rated_current_a": 120}, "device": device.id})
    group = owner.call("post", "/v1/rule-templates/over_current", {"devices": [device.id]})
    assert owner.call("get", device.path)["ct_ratio"] == 60
    assert group["rules"][0]["threshold"] == 132
    for body, field in [
        ({"type": "motor", "nameplate": {"colour": 1}}, "nameplate"),
        ({"type": "current_transformer", "nameplate": {"primary_a": 200}}, "nameplate"),
        ({"type": "motor", "device": device.id}, "device"),
        ({"type": "pump", "device": install(qapu, owner).id}, "device"),
        ({"type": "pump", "model": model.pk}, "model"),
    ]:
        assert list(owner.api.post(path, body).json()["details"]) == [field]


def test_a_site_has_an_address_from_the_dictionaries(qapu):
    farmer = qapu.add_person()
    provinces = {row["name"]: row["id"] for row in farmer.rows("/v1/provinces", country="TR")}
    District.objects.create(name="Harran", province_id=provinces["Şanlıurfa"])
    (harran,) = farmer.rows("/v1/districts", province=provinces["Şanlıurfa"])
    site = {"name": "Well", "district": harran["id"], "latitude": 36.86, "longitude": 39.03}
    assert [
        farmer.api.post("/v1/sites", site | {"province": provinces[name]}).status_code
        for name in ("Konya", "Şanlıurfa")
    ] == [400, 201]
    assert len(provinces) == 81


def test_a_reminder_reaches_its_authors_inbox_once_while_they_may_see_the_note(qapu):
    device = install(qapu, name="Kuyu")
    helper = qapu.add_person((device, "operator"))
    due = {"text": "Grease {the} bearings", "remind_time": minutes(60).isoformat()}
    device.owner.call("post", "/v1/notes", due | {"site": device.site})
    helper.call("post", "/v1/notes", due | {"device_id": device.id})
    assert len(helper.rows("/v1/notes")) == 1
    assert len(device.owner.rows("/v1/notes")) == 2
    helper.user.authorities.all().delete()
    for wait in (59, 1, 1):
        qapu.wait(minutes=wait)
        remind()
        assert len(device.owner.inbox()) == (wait == 1)
    assert device.owner.inbox()[0]["body"] == "Gizli site: Grease {the} bearings"
    assert helper.inbox() == []
