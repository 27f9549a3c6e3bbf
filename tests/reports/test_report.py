import csv
import io
import random
from datetime import datetime, timedelta
from decimal import Decimal

import openpyxl
import pytest

from apps.finance.models import TariffBand
from apps.irrigation import backlog
from apps.irrigation.models import Assignment
from apps.reports import consumption, shares
from tests.support.packets import minutes

ON, OFF, NO_POWER = 15, 14, 0
BANDS = [
    {"name": "day", "start": "06:30", "price": "3.123457", "weekdays": [1, 2, 3, 4, 5]},
    {"name": "night", "start": "22:00", "price": "1.70", "weekdays": [1, 2, 3, 4, 5]},
    {"name": "weekend", "start": "00:00", "price": "1.01", "weekdays": [6, 7]},
    {"name": "small hours", "start": "03:30", "price": "0.57", "weekdays": [7]},
]
ODD_BANDS = [{"name": "a", "start": "06:10", "price": "3.33"}, {"name": "b", "start": "17:45", "price": "5.55"}]
TAXES = [{"name": "levy", "percent": "5"}, {"name": "VAT", "percent": "20", "is_compound": True}]
RANGES = [
    {},
    {"start": "2026-03-28", "end": "2026-03-31"},
    {"start": "2026-03-27T13:07:11", "end": "2026-04-01T06:20"},
    {"start": "2026-03-29T01:10", "end": "2026-03-29T09:00"},
]


def report(coop, person=None, **query):
    return (person or coop.manager).call("get", f"{coop.path}/report", query)


def run(device, first, hours, **values):
    """The pump runs for some hours from a minute on, at 60 kW."""
    running = [(minutes(first + 60 * hour), {"STATUS": ON, "AE_TOT": 60 * bool(hour)}) for hour in range(hours)]
    last = minutes(first + 60 * hours), {"STATUS": OFF, "AE_TOT": 60}
    device.upload((time, payload | values) for time, payload in [*running, last])


def add_nameplate(device):
    pump = {"type": "pump", "device": device.id, "nameplate": {"rated_flow_m3h": 100}}
    device.owner.call("post", f"{device.site_path}/equipment", pump)


def test_energy_and_cost_are_those_of_the_costs_route(qapu, coop):
    """Its week has a change of clocks, a day without a price, bands at odd minutes, gaps and late packets."""
    versions = [
        {"valid_from": "2026-01-01", "valid_until": "2026-03-30", "bands": BANDS, "taxes": TAXES},
        {"valid_from": "2026-03-31", "bands": ODD_BANDS, "taxes": TAXES},
        {"valid_from": "2026-04-01", "bands": BANDS},
    ]
    device = coop.add_well(*versions, since="2026-03-26T15:20", time_zone="Europe/Berlin")
    chance, time, readings = random.Random(1), datetime.fromisoformat("2026-03-26T00:00Z"), []
    while time < datetime.fromisoformat("2026-04-03T00:00Z"):
        time += timedelta(seconds=chance.choice([600, 1800, 3000, 3601, 20_000]))
        readings.append((time, {"AE_TOT": round(chance.uniform(0, 30), 4)}))
    for some in (readings[::2], readings[1::2]):
        device.upload(some)
        qapu.update_irrigations()

    def compare(query):
        (row,) = report(coop, **query)["results"]
        cost = coop.manager.call("get", f"{device.path}/costs", query)
        names = ("kwh", "estimated_kwh", "unpriced_kwh")
        assert {name: row[name] for name in names} == {name: float(cost[name]) for name in names}
        assert row["costs"] == cost["totals"]
        return Decimal(row["cost"])

    before = [compare(query) for query in RANGES]
    TariffBand.objects.filter(name="night").update(price=9, start="21:00")
    assert compare({}) > before[0]
    device.change(time_zone="Asia/Kathmandu")
    qapu.update_irrigations()
    compare({})


def test_a_row_has_hours_starts_water_and_outages(qapu, coop):
    device, idle = coop.add_well(name="North"), coop.add_well()
    qapu.add_device(project=coop.project.pk).send(AT=20)
    add_nameplate(device)
    run(device, -300, 2, RE_G_TOT=10)
    run(device, -120, 1)
    device.upload([(minutes(-50), {"STATUS": NO_POWER}), (minutes(-20), {"STATUS": OFF})])
    qapu.update_irrigations()
    made = report(coop)
    figures = {
        **{"hours": 3, "starts": 2, "kwh": 180, "m3": 300, "kwh_per_m3": 0.6, "outage_hours": 0.5},
        **{"cost": "558.00", "currency": "TRY", "costs": [{"currency": "TRY", "amount": "558.00"}]},
        **{"cost_per_m3": "1.8600", "lagging_kvarh": 30, "leading_kvarh": 0},
        **{"estimated_kwh": 0, "estimated_m3": 300, "unpriced_kwh": 0},
    }
    names = {"device_id": device.id, "name": "North", "site": device.site, "site_name": "Gizli site"}
    rows = {row["device_id"]: row for row in made["results"]}
    assert rows.keys() == {device.id, idle.id}
    assert rows[device.id] == names | figures
    assert (rows[idle.id]["cost"], rows[idle.id]["m3"]) == ("0.00", None)
    assert made["totals"] == figures
    part = report(coop, start=minutes(-210).isoformat(), end=minutes(-35).isoformat())["totals"]
    assert [part[name] for name in ("hours", "starts", "kwh", "m3", "outage_hours")] == [1.5, 1, 90, 150, 0.25]


def test_measured_water_is_counted_once(qapu, coop):
    """The meter's second amount is spread over three hours, and its last hour of running has only the nameplate."""
    device = coop.add_well()
    add_nameplate(device)
    totals = {-360: 1000, -300: 1090, -120: 1390}
    device.upload(
        (
            minutes(minute),
            {"STATUS": ON if minute < -60 else OFF} | ({"WATER_TOT": totals[minute]} if minute in totals else {}),
        )
        for minute in range(-360, 0, 60)
    )
    qapu.update_irrigations()
    whole, part = (report(coop, **query)["totals"] for query in ({}, {"start": minutes(-180).isoformat()}))
    assert (whole["m3"], whole["estimated_m3"]) == (490, 400)
    assert (part["m3"], part["estimated_m3"]) == (200, 200)


def test_an_amount_that_reaches_back_across_a_swap_counts_for_the_former_pump(qapu, coop):
    old = coop.add_well()
    old.send(minutes(-3 * 24 * 60), AE_TOT=0)
    qapu.call("post", f"{old.path}/replace", {"new_device_id": qapu.add_device().id})
    qapu.update_irrigations()
    old.change(is_active=True)
    old.report(minutes(24 * 60), AE_TOT=400)
    qapu.update_irrigations()
    (row,) = (each for each in report(coop)["results"] if each["site"] == old.site)
    assert row["kwh"] == float(coop.manager.call("get", f"{old.site_path}/costs")["kwh"]) == 300


def test_a_swap_keeps_one_row_and_a_sale_hides_the_past(qapu, coop):
    old = coop.add_well()
    run(old, -120, 2)
    qapu.wait(minutes=1)
    new = qapu.add_device()
    qapu.call("post", f"{old.path}/replace", {"new_device_id": new.id})
    qapu.wait(minutes=120)
    run(new, 10, 1)
    qapu.update_irrigations()
    (row,) = report(coop)["results"]
    assert (row["device_id"], row["hours"], row["kwh"]) == (new.id, 3, 180)
    assert row["costs"] == coop.manager.call("get", f"{old.site_path}/costs")["totals"]

    qapu.call("post", f"{new.path}/transfer", {"user": qapu.add_person().user.pk})
    qapu.call("patch", new.path, {"project": coop.project.pk})
    assert [(each["hours"], each["kwh"], each["cost"]) for each in report(coop)["results"]] == [(0, 0, None)]
    assert report(coop, qapu)["totals"]["kwh"] == 180


def test_who_sees_what(qapu, coop):
    own, private = coop.add_well(), coop.add_well(owner=qapu.add_person())
    for device in (own, private):
        run(device, -120, 1)
    qapu.update_irrigations()

    def seen(person):
        rows = {row["device_id"]: row for row in report(coop, person)["results"]}
        return [(rows[each.id]["kwh"], rows[each.id]["cost"], rows[each.id]["site"]) for each in (own, private)]

    viewer, member = coop.add_person("viewer"), coop.add_person("member")
    assert seen(coop.manager) == [(60, "186.00", own.site), (60, None, None)]
    assert seen(viewer) == [(60, None, None)] * 2
    assert viewer.api.get(f"{coop.path}/shares").status_code == 403
    assert {member.api.get(f"{coop.path}/{name}").status_code for name in ("report", "shares", "visits")} == {403}


def test_files_and_pages_hold_the_same_rows(qapu, coop, admin_client):
    run(coop.add_well(name="=1+1 <b>"), -120, 1)
    qapu.update_irrigations()
    get = coop.manager.api.get
    (row,) = csv.DictReader(io.StringIO(get(f"{coop.path}/report.csv").content.decode()))
    assert (row["name"], row["kwh"], row["cost"]) == ("'=1+1 <b>", "60.000", "186.00")
    assert ";186,00;TRY" in get(f"{coop.path}/shares.csv", {"locale": "tr"}).content.decode()
    header, cells = openpyxl.load_workbook(io.BytesIO(get(f"{coop.path}/report.xlsx").content)).active.values
    assert [cells[header.index(name)] for name in ("name", "kwh", "cost")] == ["=1+1 <b>", 60, 186]
    for name in ("report", "shares"):
        page = admin_client.get(f"/admin/reports/projectreport/{coop.project.pk}/{name}/").content.decode()
        assert "=1+1 &lt;b&gt;" in page
        assert "186.00" in page


def test_too_many_readings_are_refused_and_pending_history_is_named(qapu, coop, monkeypatch):
    device = coop.add_well({"bands": ODD_BANDS})
    run(device, -180, 3)
    qapu.update_irrigations()
    backlog.add_history([device.id])
    assert [notice["code"] for notice in report(coop)["notices"]] == ["HISTORY_PENDING"]
    monkeypatch.setattr(consumption, "MAX_TIME_READ", timedelta(hours=1))
    assert "Choose a shorter period" in coop.manager.api.get(f"{coop.path}/report").json()["message"]


def test_shares_add_up_to_the_well(qapu, coop):
    device = coop.add_well({"taxes": TAXES})
    add_nameplate(device)
    night, day = (coop.add_person("member").user for _ in range(2))
    for user, first, last in ((night, -480, -360), (day, -360, -340)):
        Assignment.objects.create(device_id=device.id, user=user, start_time=minutes(first), end_time=minutes(last))
    run(device, -480, 3)
    run(device, -240, 1)
    device.send(minutes(-150), STATUS=OFF, AE_TOT=0.5)
    qapu.update_irrigations()
    rows = coop.manager.rows(f"{coop.path}/shares", device_id=device.id)
    assert [(row["user"], row["kwh"], row["cost"]) for row in rows[:1]] == [(night.pk, 120, "257.04")]
    assert [row["user"] for row in rows] == [night.pk, day.pk, None]
    assert rows[0]["estimated_m3"] == rows[0]["m3"]
    totals = report(coop)["totals"]
    for name in ("hours", "kwh", "m3", "estimated_m3", "cost"):
        assert sum(Decimal(str(row[name])) for row in rows) == Decimal(str(totals[name]))


@pytest.mark.parametrize(
    ("total", "claims", "parts"),
    [
        ("1.00", ["0.333", "0.333"], ["0.34", "0.33", "0.33"]),
        ("1.00", ["0.505", "0.505"], ["0.50", "0.50", "0.00"]),
        ("0.00", ["2"], ["0.00", "0.00"]),
    ],
)
def test_the_unassigned_rest_is_never_negative(total, claims, parts):
    divided = shares.divide(Decimal(total), dict(enumerate(map(Decimal, claims))), Decimal("0.01"))
    assert list(map(str, divided.values())) == parts
