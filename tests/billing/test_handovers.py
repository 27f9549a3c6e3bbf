"""Who pays when a pump changes its device, its owner, its project or its turn while it runs."""

import pytest

from tests.billing.cooperative import JUNE
from tests.irrigation.records import irrigations, upload
from tests.support.farm import TARIFF
from tests.support.field import OFF, RUNS
from tests.support.packets import NOW, minutes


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
