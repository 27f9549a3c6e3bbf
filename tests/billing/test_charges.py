import random
from datetime import timedelta
from itertools import accumulate

import pytest

from apps.accounts.models import Project
from apps.billing.models import Charge
from apps.devices.models import Site
from apps.telemetry import days
from apps.telemetry.models import DayWindow
from tests.billing.cooperative import DAY_AND_NIGHT, JUNE, at, readings
from tests.support import farm
from tests.support.farm import PASSWORD
from tests.support.field import OFF, RUNS
from tests.support.packets import minutes


def test_hours_are_charged_by_band_date_and_site_and_follow_corrections(coop):
    first = coop.price(DAY_AND_NIGHT, valid_until="2026-06-11")
    coop.price("400", valid_from="2026-06-11")
    deep = coop.add_well()
    coop.price("500", site=deep.site)
    coop.irrigate(coop.ali, "06-10 21:00", 200)
    coop.irrigate(coop.eda, "06-12 08:00", 60, well=deep)
    assert coop.charges("band", "quantity", "price", "amount") == [
        ("day", "1.0000", "300.0000", "300.00"),
        ("night", "2.0000", "120.0000", "240.00"),
        ("", "0.3333", "400.0000", "133.32"),
        ("", "1.0000", "500.0000", "500.00"),
    ]
    assert coop.balance(coop.ali) == "-673.32"

    coop.change_price(first, bands=[{"price": "100"}])
    assert coop.balance(coop.ali) == "-433.32"

    coop.assign(coop.eda, "06-10 21:00", 200)
    coop.qapu.update_irrigations()
    assert [coop.balance(coop.ali), coop.balance(coop.eda)] == ["0.00", "-933.32"]


def test_energy_is_charged_in_the_band_in_which_it_was_used(coop):
    coop.price([{"start": "06:00", "price": "3"}, {"start": "22:00", "price": "1"}], unit="kwh")
    start = at("06-10 21:00")
    coop.well.upload(
        (start + timedelta(hours=hours), {"STATUS": status, "AE_TOT": kwh})
        for hours, status, kwh in [(-1, OFF, 0), (0, RUNS, 0), (1, RUNS, 90), (2, OFF, 10)]
    )
    coop.qapu.update_irrigations()
    assert coop.charges("user", "quantity", "amount") == [(None, "90.0000", "270.00"), (None, "10.0000", "10.00")]


def test_time_without_a_price_or_a_measurement_is_shown_until_it_has_one(coop):
    by_volume = coop.price("2", unit="m3", valid_from="2026-06-11")
    coop.irrigate(coop.ali, "06-10 23:00", 180)
    unpriced = coop.charges("hours", "unit", "amount", is_unpriced="true")
    assert unpriced == [("1.0000", None, "0.00"), ("2.0000", "m3", "0.00")]
    assert coop.account(coop.ali)["unpriced_hours"] == "3.0000"
    assert coop.issue(coop.ali, JUNE)["content"]["unpriced_hours"] == "3.00"

    coop.change_price(by_volume, unit="kwh", valid_from="2026-06-01")
    assert coop.balance(coop.ali) == "-360.00"

    coop.admin.call("delete", f"{coop.path}/prices/{by_volume.json()['id']}")
    coop.qapu.update_irrigations()
    assert coop.account(coop.ali)["unpriced_hours"] == "3.0000"


def test_a_stuck_meter_does_not_make_water_free(coop):
    coop.price("2", unit="m3")
    coop.well.upload((time, values | {"WATER_TOT": 500}) for time, values in readings("06-10 08:00", 60))
    coop.qapu.update_irrigations()
    assert coop.charges("hours", "m3", is_unpriced="true") == [("1.0000", "0.000")]


@pytest.mark.parametrize(
    ("rises", "expected"),
    [
        ([20] * 3 + [0] * 21, [("0.5000", "60.0000", "120.00"), ("3.5000", None, "0.00")]),
        ([20] * 18 + [0] * 6, [("4.0000", "360.0000", "720.00")]),
        ([0, 0, 0, 100] + [0] * 10 + [100] + [0] * 9, [("4.0000", "200.0000", "400.00")]),
        ([20] * 3 + [0] * 20 + [90], [("4.0000", "150.0000", "300.00")]),
    ],
    ids=["it sticks", "an hour without water", "it moves in coarse steps", "it counts again"],
)
def test_the_time_after_a_meter_has_stuck_in_mid_run_shows_as_not_charged(coop, rises, expected):
    coop.price("2", unit="m3")
    totals = accumulate([500, 0, *rises])
    packets = readings("06-10 08:00", 240, step=10)
    coop.well.upload((time, values | {"WATER_TOT": next(totals)}) for time, values in packets)
    coop.qapu.update_irrigations()
    assert coop.charges("hours", "quantity", "amount") == expected


def test_an_owner_cannot_take_a_charge_off_their_own_account(coop):
    coop.price("100")
    well = coop.add_well(owner=coop.ali)
    coop.irrigate(coop.ali, "06-10 08:00", 120, well=well)
    (irrigation,) = coop.ali.rows(f"{well.site_path}/irrigations", **JUNE)
    path = f"{well.site_path}/irrigations/{irrigation['id']}"
    shares = [{"for_user": coop.ali.user.pk}, {"for_user": coop.eda.user.pk, "start": "2026-06-10T09:00"}]

    for action, body in [("assign", {"for_user": None}), ("split", {"shares": shares})]:
        assert "ALREADY_BILLED" in coop.ali.api.post(f"{path}/{action}", body).text
    coop.ali.call("post", f"{path}/assign", {"for_user": coop.ali.user.pk, "field": "North"})
    assert coop.charges("field", "amount") == [("North", "200.00")]

    coop.admin.call("post", f"{path}/split", {"shares": shares})
    coop.ali.call("post", f"{path}/split", {"shares": [shares[0], {**shares[1], "field": "South"}]})
    assert [coop.balance(coop.ali), coop.balance(coop.eda)] == ["-100.00", "-100.00"]


def test_water_from_the_nameplate_is_charged_and_marked(coop):
    pump = {"type": "pump", "nameplate": {"rated_flow_m3h": 100}, "device": coop.well.id}
    coop.admin.call("post", f"{coop.well.site_path}/equipment", pump)
    coop.price("2.5", unit="m3")
    coop.irrigate(coop.ali, "06-10 08:00", 90)
    assert coop.charges("quantity", "amount", "is_estimated", "m3_estimated") == [("150.0000", "375.00", True, True)]


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["hour", "kwh"])
def test_the_charges_are_the_same_for_any_order_of_packets_prices_and_assignments(coop, unit):
    packets = [*readings("06-10 20:10", 290), *readings("06-11 05:20", 100, kw=47)]
    results = []
    for seed in range(3):
        well = coop.add_well()
        steps = [lambda packet=packet, well=well: well.upload([packet]) for packet in packets]
        steps.append(lambda well=well: coop.price(DAY_AND_NIGHT, unit, site=well.site))
        steps.append(lambda well=well: coop.assign(coop.ali, "06-10 20:10", 290, well=well))
        if seed:
            random.Random(seed).shuffle(steps)
        for step in steps:
            step()
            coop.qapu.update_irrigations()
        results.append(coop.charges("user", "start", "end", "quantity", "amount", "is_estimated", site=well.site))
    assert len(results[0]) == 5
    assert results[1:] == [results[0]] * 2


def test_bad_prices_are_refused_with_their_cause(coop):
    first = coop.price(valid_until="2026-07-01").json()
    second = coop.price(valid_from="2026-07-01").json()
    private = coop.ali.call("post", "/v1/sites", {"name": "own"})["id"]
    overlap = coop.price(unit="m3", valid_from="2026-06-30", valid_until="2026-07-01").json()
    assert f"overlaps price {first['id']}, which holds on 2026-06-30" in overlap["message"]
    refusals = [
        coop.price(valid_from="2030-01-01"),
        coop.admin.api.patch(f"{coop.path}/prices/{first['id']}", {"valid_until": None}),
        coop.admin.api.patch(f"{coop.path}/prices/{second['id']}", {"bands": [{"name": "free?"}]}),
        coop.price(valid_from="2025-01-01", valid_until="2025-01-01"),
        coop.price(site=private),
        coop.price([], site=coop.well.site),
        coop.price([{"price": "1"}, {"price": "2"}], site=coop.well.site),
        coop.price("-1", site=coop.well.site),
        coop.admin.api.patch(f"{coop.path}/billing", {"currency": "EUR"}),
    ]
    assert [response.json()["field_codes"] for response in refusals] == [
        {"valid_from": "OVERLAP"},
        {"valid_from": "OVERLAP"},
        {"bands": "REQUIRED"},
        {"valid_until": "BEFORE_START"},
        {"site": "NOT_IN_PROJECT"},
        {"bands": "BAND_COUNT"},
        {"bands": "UNIQUE"},
        {"bands.0.price": "MIN_VALUE"},
        {"currency": "IN_USE"},
    ]


@pytest.mark.slow
def test_a_site_that_leaves_is_billed_by_each_project_for_its_own_time(coop, qapu):
    price, other = coop.price("100"), Project.objects.create(name="Other")
    coop.irrigate(coop.ali, "07-14 08:00", 60)
    qapu.call("patch", coop.well.site_path, {"project": None})
    qapu.wait(minutes=60)
    qapu.call("patch", coop.well.site_path, {"project": other.pk})
    qapu.wait(minutes=120)
    coop.irrigate(coop.ali, "07-14 11:30", 120)
    assert coop.charges("hours") == [("1.0000",), ("0.5000",)]
    assert [charge.start_time for charge in other.charges.all()] == [at("07-14 13:00")]

    coop.change_price(price, bands=[{"price": "200"}])
    assert coop.balance(coop.ali) == "-300.00"


@pytest.mark.slow
def test_a_debt_outlives_the_sites_owner_and_late_packets_after_that(coop, qapu):
    owner = qapu.add_person(password=PASSWORD)
    well = coop.add_well(owner)
    coop.price("100")
    coop.irrigate(coop.ali, "06-10 08:00", 60, well=well)
    owner.call("post", "/v1/me/delete", {"password": PASSWORD})
    coop.irrigate(None, "06-10 15:00", 60, well=well)
    assert not Site.objects.filter(pk=well.site).exists()
    assert coop.balance(coop.ali) == "-100.00"
    assert coop.issue(coop.ali, JUNE)["content"]["irrigations"][0]["site"] == f"Deleted site {well.site}"


@pytest.mark.slow
def test_a_private_site_has_no_charges_until_it_joins_a_project(coop, qapu):
    well = farm.install(qapu, coop.admin, since="2026-01-01")
    coop.irrigate(None, "06-10 08:00", 60, well=well)
    assert not Charge.objects.exists()

    coop.admin.call("patch", well.site_path, {"project": coop.project.pk})
    qapu.update_irrigations()
    assert coop.charges("hours") == [("1.0000",)]


@pytest.mark.slow
def test_an_irrigation_across_a_swap_is_charged_once_and_is_one_on_the_statement(coop, qapu):
    coop.price("60")
    spare = qapu.add_device()
    coop.well.upload([(minutes(-40), {"STATUS": OFF}), (minutes(-30), {"STATUS": RUNS})])
    qapu.call("post", f"{coop.well.path}/replace", {"new_device_id": spare.id})
    qapu.wait(minutes=30)
    spare.upload([(minutes(10), {"STATUS": RUNS}), (minutes(20), {"STATUS": OFF})])
    qapu.update_irrigations()
    assert coop.charges("device_id", "amount") == [(coop.well.id, "30.00"), (spare.id, "20.00")]
    (draft,) = coop.admin.rows(
        f"{coop.path}/statements/draft", site=coop.well.site, start="2026-07-01", end="2026-08-01"
    )
    assert [row["amount"] for row in draft["content"]["irrigations"]] == ["50.00"]


def test_a_corrected_price_reaches_the_days_whose_windows_were_purged(coop):
    price = coop.price("100")
    coop.irrigate(coop.ali, "03-10 08:00", 60)
    days.freeze(at("04-01"))
    DayWindow.objects.all().delete()

    coop.change_price(price, bands=[{"price": "80"}])

    assert coop.balance(coop.ali) == "-80.00"


def test_a_run_input_that_was_stuck_is_not_believed_after_its_repair(coop, qapu):
    price, well = coop.price("100"), coop.well
    well.upload([(minutes(-90), {"STATUS": RUNS}), (minutes(-60), {"STATUS": OFF})])
    well.change(failed_inputs=["running"])
    qapu.wait(minutes=200)
    amps = {0: 100, 60: 0, 120: 0, 180: 0}
    well.upload([(minutes(each), {"STATUS": RUNS, "IRMS_R": amps[each], "IRMS_S": amps[each]}) for each in amps])
    well.change(failed_inputs=[])
    qapu.wait(minutes=60)
    well.upload([(minutes(210), {"STATUS": OFF}), (minutes(220), {"STATUS": RUNS}), (minutes(235), {"STATUS": OFF})])

    coop.change_price(price, bands=[{"price": "60"}])

    assert coop.charges("amount") == [("30.00",), ("60.00",), ("15.00",)]


def charged_after_a_recompute(coop):
    coop.qapu.command("replay", "--recompute", "--device", coop.well.id)
    coop.qapu.settle()
    coop.qapu.update_irrigations()
    return coop.charges("hours", "quantity")


def test_a_recompute_of_a_flow_does_not_distrust_a_run_input_that_broke_later(coop):
    coop.price("1", unit="m3")
    runs, idle = {"STATUS": RUNS, "IRMS": [100] * 3, "WFOUT": 120}, {"STATUS": OFF, "IRMS": [0] * 3, "WFOUT": 0}
    packets = {-100: idle, -90: runs, -80: runs, -60: {"STATUS": OFF}, -30: idle}
    coop.well.upload((minutes(minute), values) for minute, values in packets.items())
    coop.well.change(failed_inputs=["running"])
    assert charged_after_a_recompute(coop) == [("0.5000", "60.0000")]


def test_a_recompute_of_a_flow_does_not_believe_a_stuck_run_input_after_its_repair(coop, qapu):
    coop.price("1", unit="m3")
    coop.well.change(failed_inputs=["running"])
    qapu.wait(minutes=120)
    runs, idle = {"STATUS": RUNS, "IRMS": [100] * 3, "WFOUT": 120}, {"STATUS": RUNS, "IRMS": [0] * 3, "WFOUT": 6}
    packets = {10: idle, 20: runs, 30: runs, 50: idle, 80: idle}
    coop.well.upload((minutes(minute), values) for minute, values in packets.items())
    coop.well.change(failed_inputs=[])
    assert charged_after_a_recompute(coop) == [("0.5000", "60.0000")]
    assert sum(coop.well.series("WATER_DELTA")) == 60
