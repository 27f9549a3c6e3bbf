"""Who pays when a pump changes its device, its owner, its project or its turn while it runs."""

import pytest

from apps.accounts.models import Project
from tests.billing.cooperative import JUNE, at
from tests.irrigation.records import irrigations, upload
from tests.support.farm import TARIFF
from tests.support.field import OFF, RUNS
from tests.support.packets import NOW, minutes
from tests.wells.conftest import add_equipment


def test_the_moment_that_a_swap_takes_belongs_to_the_site(coop, qapu):
    well, spare = coop.add_well(qapu.add_person()), qapu.add_device()
    tariff = well.owner.call("post", "/v1/tariffs", TARIFF)["id"]
    well.owner.call("post", f"{well.site_path}/contracts", {"tariff": tariff, "power_kva": "100"})
    upload(well, (-40, OFF, {"AE_TOT": 0}), (-30, RUNS, {"AE_TOT": 0}), (-10, RUNS, {"AE_TOT": 20}))
    qapu.clock.move_to(NOW, tick=True)
    qapu.call("post", f"{well.path}/replace", {"new_device_id": spare.id})
    qapu.clock.move_to(minutes(30), tick=False)
    upload(spare, (10, RUNS), (20, OFF))

    (row,) = irrigations(coop.admin, spare.path)

    assert row["cost"] == "62.00"
    coop.admin.call("post", f"{spare.path}/irrigations/{row['id']}/assign", {"for_user": coop.ali.user.pk})
    (draft,) = coop.ali.rows(f"{coop.path}/statements/draft", user=coop.ali.user.pk, **JUNE | {"end": "2026-08-01"})
    assert len(draft["content"]["irrigations"]) == 1


def test_a_turn_ends_when_the_device_is_sold(coop, qapu):
    upload(coop.well, (-40, OFF), (-30, RUNS), (-10, RUNS))
    coop.assign(coop.ali, "07-14 11:30", 20, field="North")
    buyer = qapu.add_person()
    qapu.call("post", f"{coop.well.path}/transfer", {"user": buyer.user.pk})
    qapu.wait(30)
    upload(coop.well, (10, RUNS), (20, OFF))

    (bought,) = irrigations(buyer, coop.well.path)

    assert (bought["for_user"], bought["field"]) == (None, "")
    assert coop.charges("user", "hours") == [(coop.ali.user.pk, "0.5000")]
    assigned = buyer.call("post", f"{coop.well.path}/irrigations/{bought['id']}/assign", {"for_user": buyer.user.pk})
    assert assigned["for_user"] == buyer.user.pk


@pytest.mark.slow
def test_an_owner_who_takes_their_site_out_cannot_wipe_their_debt(coop, qapu):
    well = coop.add_well(coop.ali)
    coop.price("100")
    coop.irrigate(coop.ali, "06-10 08:00", 60, well=well)
    coop.ali.call("patch", well.site_path, {"project": None})
    (row,) = irrigations(coop.ali, well.site_path)

    response = coop.ali.api.post(f"{well.site_path}/irrigations/{row['id']}/assign", {"for_user": None})

    assert response.status_code == 403
    assert coop.balance(coop.ali) == "-100.00"


@pytest.mark.slow
def test_a_members_two_shares_do_not_cover_the_time_between_them(coop):
    coop.admin.call("post", f"{coop.path}/assignments", {"user": coop.ali.user.pk, "device_id": coop.well.id})
    coop.irrigate(coop.ali, "06-10 08:00", 180)
    coop.assign(coop.ali, "06-10 08:00", 60)
    coop.assign(coop.eda, "06-10 09:00", 60)
    coop.assign(coop.ali, "06-10 10:00", 60)
    (row,) = irrigations(coop.ali, coop.well.path)
    assert [share["hours"] for share in row["shares"]] == [1, 1]


def test_a_project_that_had_a_site_by_mistake_gives_its_past_to_the_right_one(coop, qapu):
    right, well = Project.objects.create(name="Right"), coop.well
    coop.price("100")
    coop.irrigate(coop.ali, "06-10 08:00", 60)
    for project in (None, right.pk):
        qapu.call("patch", well.site_path, {"project": project})
    (former,) = coop.admin.rows(f"{coop.path}/former-sites")
    assert coop.ali.api.delete(f"{coop.path}/former-sites/{former['id']}").status_code == 403

    coop.admin.call("delete", f"{coop.path}/former-sites/{former['id']}")
    qapu.update_irrigations()

    assert former["site"] == well.site
    assert coop.balance(coop.ali) == "0.00"
    assert [charge.start_time for charge in right.charges.all()] == [at("06-10 08:00")]


def test_an_owner_who_takes_their_site_out_cannot_change_what_its_water_cost(coop, qapu):
    well = coop.add_well(coop.ali)
    equipment, slower = f"{well.site_path}/equipment", {"type": "pump", "nameplate": {"rated_flow_m3h": 1}}
    pump = f"{equipment}/{add_equipment(well, 'pump', rated_flow_m3h=100)['id']}"
    coop.price("2", unit="m3")
    coop.irrigate(coop.ali, "06-10 08:00", 60, well=well)
    coop.ali.call("patch", well.site_path, {"project": None})

    refused = [
        coop.ali.api.patch(pump, slower),
        coop.ali.api.patch(pump, {"since": "2026-06-11"}),
        coop.ali.api.delete(pump),
        coop.ali.api.post(equipment, slower | {"device": well.id, "since": "2026-06-10"}),
        coop.ali.api.post(equipment, {"type": "motor", "nameplate": {"rated_current_a": 900}, "device": well.id}),
        coop.ali.api.patch(well.path, {"time_zone": "Asia/Tokyo"}),
    ]
    coop.ali.call("patch", pump, {"name": "Old pump"})
    coop.ali.call("post", equipment, slower | {"device": well.id, "since": "2026-06-11"})
    qapu.update_irrigations()

    assert [response.json().get("code") for response in refused] == ["ALREADY_BILLED"] * 6
    assert coop.balance(coop.ali) == "-200.00"
    qapu.call("patch", pump, {"nameplate": {"rated_flow_m3h": 90}})
    qapu.update_irrigations()
    assert coop.balance(coop.ali) == "-180.00"


def test_an_owner_cannot_change_the_flow_by_which_their_project_charges(coop, qapu):
    well = coop.add_well(coop.ali)
    equipment, slower = f"{well.site_path}/equipment", {"type": "pump", "nameplate": {"rated_flow_m3h": 1}}
    pump = f"{equipment}/{add_equipment(well, 'pump', rated_flow_m3h=100)['id']}"
    coop.price("2", unit="m3")
    coop.irrigate(coop.ali, "06-10 08:00", 60, well=well)

    refused = [
        coop.ali.api.patch(pump, slower),
        coop.ali.api.patch(pump, {"device": None}),
        coop.ali.api.delete(pump),
        coop.ali.api.post(equipment, slower | {"device": well.id, "since": "2026-06-11"}),
        coop.ali.api.patch(well.path, {"time_zone": "Asia/Tokyo"}),
    ]
    motor = {"type": "motor", "nameplate": {"rated_current_a": 120}, "device": well.id, "since": "2026-06-11"}
    coop.ali.call("post", equipment, motor)
    coop.ali.call("patch", well.path, {"ct_ratio": 20})
    qapu.update_irrigations()

    assert [response.json().get("code") for response in refused] == ["ALREADY_BILLED"] * 5
    assert coop.balance(coop.ali) == "-200.00"
    coop.admin.call("patch", pump, {"nameplate": {"rated_flow_m3h": 90}})
    qapu.update_irrigations()
    assert coop.balance(coop.ali) == "-180.00"


def test_an_owner_cannot_change_the_ratio_by_which_their_project_charges(coop):
    well = coop.add_well(coop.ali)
    coop.price("2", unit="kwh")
    coop.irrigate(coop.ali, "06-10 08:00", 60, well=well)
    transformer = {"type": "current_transformer", "nameplate": {"primary_a": 10, "secondary_a": 5}, "device": well.id}

    refused = [
        coop.ali.api.patch(well.path, {"ct_ratio": 2}),
        coop.ali.api.patch(well.path, {"energy_mode": "counter"}),
        coop.ali.api.post(f"{well.site_path}/equipment", transformer),
    ]

    assert [response.json().get("code") for response in refused] == ["ALREADY_BILLED"] * 3
    assert coop.ali.call("patch", well.path, {"name": "North", "energy_mode": "interval"})["ct_ratio"] is None
    coop.admin.call("post", f"{well.site_path}/equipment", transformer)
    assert coop.ali.call("get", well.path)["ct_ratio"] == 2


def test_the_next_site_is_charged_for_the_rest_of_a_run_that_began_at_a_deleted_one(coop, qapu):
    well = coop.well
    coop.price("60")
    upload(well, (-40, OFF), (-30, RUNS), (0, RUNS))
    qapu.update_irrigations()
    well.owner.call("patch", well.path, {"site": None})
    well.owner.call("delete", well.site_path)
    site = well.owner.call("post", "/v1/sites", {"name": "Next", "project": coop.project.pk})["id"]
    well.owner.call("patch", well.path, {"site": site})
    qapu.wait(30)
    upload(well, (20, OFF))
    qapu.update_irrigations()
    assert coop.charges("site", "amount") == [(well.site, "30.00"), (site, "20.00")]


def test_another_zone_after_a_swap_loses_no_hour_of_that_day(coop, qapu):
    well, spare = coop.well, qapu.add_device()
    coop.price("60")
    coop.irrigate(coop.ali, "07-13 23:00", 360)
    qapu.call("post", f"{well.path}/replace", {"new_device_id": spare.id})
    spare.change(time_zone="UTC")
    qapu.wait(minutes=18 * 60)
    coop.irrigate(coop.ali, "07-14 23:00", 120, well=spare)
    assert coop.balance(coop.ali) == "-480.00"

    for device, minute in ((spare, 20), (well, -60)):
        upload(device, (minute, OFF))
        qapu.update_irrigations()
        assert coop.balance(coop.ali) == "-480.00"
