"""Since when an owner and a site have had a device."""

import pytest

from apps.devices.models import Ownership, Placement
from tests.support.farm import install

FLAT = {
    "name": "Flat",
    "versions": [{"valid_from": "2026-01-01", "bands": [{"name": "flat", "start": "00:00", "price": "4.00"}]}],
}
EARLY_JULY = [("2026-07-02 10:00", {"AE_TOT": 25}), ("2026-07-02 11:00", {"AE_TOT": 50})]


def add_contract(device, site=None):
    tariff = device.qapu.call("post", "/v1/tariffs", FLAT)["id"]
    device.qapu.call("post", f"/v1/sites/{site or device.site}/contracts", {"tariff": tariff, "power_kva": "100"})


def correct(device, kind, since, index=-1):
    row = device.qapu.rows(f"{device.path}/{kind}")[index]
    return device.qapu.api.patch(f"{device.path}/{kind}/{row['id']}", {"since": since})


def total(person, path):
    return [each["amount"] for each in person.call("get", f"{path}/costs")["totals"]]


def codes(answer):
    return [notice["code"] for notice in answer["notices"]]


def import_july(device, tmp_path):
    (tmp_path / "july.csv").write_text("time,AE_TOT\n2026-07-02 10:00,25\n2026-07-02 11:00,50\n")
    printed = device.qapu.command("import_readings", device.id, tmp_path / "july.csv")
    device.qapu.settle()
    return printed


def test_a_device_installed_with_an_earlier_date_shows_and_prices_its_imported_history(qapu, tmp_path):
    device = install(qapu, since="2026-01-01")
    add_contract(device)
    printed = import_july(device, tmp_path)
    assert "Hidden" not in printed
    assert "lack a price" not in printed
    assert [total(device.owner, path) for path in (device.path, device.site_path)] == [["300.00"], ["300.00"]]
    assert device.owner.call("get", device.path)["owned_since"] == "2026-01-01T00:00:00+03:00"


def test_hidden_history_says_why_everywhere_until_the_date_is_corrected(qapu, tmp_path, admin_client):
    device = install(qapu)
    add_contract(device)
    printed = import_july(device, tmp_path)
    assert "Hidden from the owner: 2 readings" in printed
    assert "lack a price. The device had no owner then" in printed
    chart = {"variables": "AE_DELTA", "start": "2026-07-01"}

    def notices():
        return [
            codes(device.owner.call("get", f"{path}/{route}", query))
            for path in (device.path, device.site_path)
            for route, query in (("chart", chart), ("costs", {}), ("reactive", {}))
        ]

    assert notices() == [["BEFORE_OWNERSHIP"]] * 3 + [["BEFORE_PLACEMENT"]] * 3
    assert codes(qapu.call("get", f"{device.path}/costs")) == ["NO_OWNER"]
    for page in ("change", "costs"):
        assert f"/ownership/?q={device.id}" in admin_client.get(f"/admin/devices/device/{device.id}/{page}/").text

    assert correct(device, "ownerships", "2026-07-01").status_code == 200
    assert notices() == [[]] * 6
    assert [total(device.owner, path) for path in (device.path, device.site_path)] == [["300.00"], ["300.00"]]
    assert len(qapu.events("device.ownership.corrected")) == 1


def test_an_empty_chart_says_where_the_values_are(qapu):
    device = install(qapu, since="2026-01-01")
    device.send("2026-07-02 10:00", VRMS_R=230)
    (notice,) = device.owner.call("get", f"{device.path}/chart", {"variables": "VRMS_R"})["notices"]
    assert "the newest is from 2026-07-02 10:00:00+03:00" in notice["message"]
    bare = device.owner.call("post", "/v1/sites", {"name": "Bare"})["id"]
    assert codes(device.owner.call("get", f"/v1/sites/{bare}/chart", {"variables": "VRMS_R"})) == ["NO_DEVICE"]


@pytest.mark.parametrize(
    ("since", "cause"), [("2026-07-15", "future"), ("2018-01-01", "nothing from before"), ("June", "ISO 8601")]
)
def test_an_impossible_date_installs_nothing(qapu, device, since, cause):
    refusal = qapu.api.post(f"{device.path}/install", {"user": qapu.add_person().user.pk, "since": since})
    assert refusal.status_code == 400
    assert cause in refusal.json()["details"]["since"]
    assert qapu.rows(f"{device.path}/ownerships") == []


@pytest.fixture
def sold(qapu):
    """It changes hands at noon on 14 July, halfway between two readings."""
    device = install(qapu, since="2026-07-01")
    add_contract(device)
    device.send("2026-07-14 11:30", AE_TOT=10)
    device.buyer = qapu.add_person()
    qapu.call("post", f"{device.path}/transfer", {"user": device.buyer.user.pk})
    qapu.wait(minutes=60)
    device.new_site = device.buyer.call("post", "/v1/sites", {"name": "New"})["id"]
    device.buyer.call("patch", device.path, {"site": device.new_site})
    add_contract(device, device.new_site)
    device.send("2026-07-14 12:30", AE_TOT=30, RE_G_TOT=20)
    return device


def test_costs_are_split_by_owner_even_for_staff(qapu, sold, admin_client):
    cost, people = qapu.call("get", f"{sold.path}/costs"), [sold.owner.user, sold.buyer.user]
    parts = [(part["owner"], part["kwh"], part["totals"][0]["amount"]) for part in cost["owners"]]
    assert parts == [(people[0].pk, "25.000", "100.00"), (people[1].pk, "15.000", "60.00")]
    assert cost["kwh"] == "40.000"
    assert cost["totals"][0]["amount"] == "160.00"
    assert [total(sold.owner, sold.site_path), total(sold.buyer, sold.path)] == [["100.00"], ["60.00"]]
    own = sold.buyer.call("get", f"{sold.path}/costs")
    assert [part["owner"] for part in own["owners"]] == [people[1].pk]
    assert [part["owner_name"] for part in own["owners"]] == [people[1].username]
    assert codes(own) == ["FORMER_OWNER"]
    assert [part["kwh"] for part in qapu.call("get", f"{sold.path}/reactive")["owners"]] == [25, 15]
    page = admin_client.get(f"/admin/devices/device/{sold.id}/costs/").text
    assert [text in page for text in ("100.00 TRY", "60.00 TRY", "160.00")] == [True, True, False]


def test_an_import_into_a_former_owners_time_does_not_suggest_another_date(sold, tmp_path):
    printed = import_july(sold, tmp_path)
    assert "2 readings. The time before 2026-07-14 12:00" in printed
    assert "Ownerships" not in printed


def test_no_date_reaches_into_another_owners_time(qapu, sold):
    assert "former owner's time" in correct(sold, "ownerships", "2026-07-14T11:59").text
    assert "only since 2026-07-14 12:00" in correct(sold, "placements", "2026-07-14T11:59").text
    assert "before its end" in correct(sold, "ownerships", "2026-07-14T12:10", index=0).text
    assert correct(sold, "ownerships", "2026-06-01", index=0).status_code == 200
    assert qapu.rows(f"{sold.path}/placements")[0]["start_time"].startswith("2026-06-01")
    assert sold.buyer.call("get", sold.path)["owned_since"] == "2026-07-14T12:00:00+03:00"

    assert correct(sold, "ownerships", "2026-07-14T12:15").status_code == 200
    assert total(sold.buyer, f"/v1/sites/{sold.new_site}") == ["30.00"]
    assert correct(sold, "ownerships", "2026-07-14T12:00").status_code == 200
    assert total(sold.buyer, f"/v1/sites/{sold.new_site}") == ["60.00"]


def test_a_deleted_owners_time_stays_closed(qapu, admin_client):
    device = install(qapu, since="2026-07-01")
    admin_client.post(f"/admin/accounts/user/{device.owner.user.pk}/delete/", {"post": "yes"})
    qapu.wait(minutes=60)
    given = {"user": qapu.add_person().user.pk, "since": "2026-07-10"}
    assert "former owner's time" in qapu.api.post(f"{device.path}/install", given).text
    qapu.call("post", f"{device.path}/install", given | {"since": "2026-07-14T12:00"})


def test_a_move_that_was_recorded_late_gives_each_site_its_own_energy(qapu):
    device = install(qapu, since="2026-07-01")
    device.upload(EARLY_JULY)
    other = device.owner.call("post", "/v1/sites", {"name": "Other"})["id"]
    device.owner.call("patch", device.path, {"site": other})

    def used():
        return [device.owner.call("get", f"/v1/sites/{site}/costs")["kwh"] for site in (device.site, other)]

    assert correct(device, "placements", "2026-07-02T10:30").status_code == 200
    assert used() == ["50.000", "25.000"]
    assert "already left a site" in correct(device, "ownerships", "2026-07-03").text
    assert correct(device, "placements", "2026-07-05").status_code == 200
    assert used() == ["75.000", "0.000"]


def test_a_swapped_in_device_has_its_owner_from_the_swap(qapu):
    old, new = install(qapu, since="2026-07-01"), qapu.add_device()
    qapu.call("post", f"{old.path}/replace", {"new_device_id": new.id})
    (owned,) = qapu.rows(f"{new.path}/ownerships")
    assert owned["owner"] == old.owner.user.pk
    assert owned["end_time"] is None
    assert correct(old, "ownerships", "2026-06-01").status_code == 200
    assert old.owner.call("get", old.site_path)["placements"][0]["start_time"].startswith("2026-06-01")


def test_the_admin_gives_and_corrects_both_dates(qapu, device, admin_client):
    farmer = qapu.add_person()
    owning = {"device": device.id, "user": farmer.user.pk, "role": "owner", "since": "2026-07-01"}
    assert "future" in admin_client.post("/admin/devices/authority/add/", owning | {"since": "2027-01-01"}).text
    assert not Ownership.objects.exists()
    assert admin_client.post("/admin/devices/authority/add/", owning).status_code == 302
    site = farmer.call("post", "/v1/sites", {"name": "Well"})["id"]
    admin_client.post("/admin/devices/placement/add/", {"site": site, "device": device.id})

    def change(model, day):
        path = f"/admin/devices/{model._meta.model_name}/{model.objects.get().pk}/change/"
        assert admin_client.get(path).status_code == 200
        return admin_client.post(path, {"start_time_0": day, "start_time_1": "00:00"})

    assert "Correct that first, under Ownerships" in change(Placement, "2026-06-10").text
    assert [change(Ownership, "2026-06-01").status_code, change(Placement, "2026-06-10").status_code] == [302, 302]
    assert farmer.call("get", device.path)["owned_since"] == "2026-06-01T00:00:00+03:00"
    assert farmer.call("get", f"/v1/sites/{site}")["placements"][0]["start_time"] == "2026-06-10T00:00:00+03:00"
