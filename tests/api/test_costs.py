"""Amounts are spread over their time before they are priced."""

from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.finance.arithmetic import WATT_HOUR, by_wall_clock, round_together, rounded
from apps.finance.models import TariffBand, TariffVersion
from tests.admin.test_pages import inline
from tests.support.farm import TARIFF, install

(VERSION,) = TARIFF["versions"]
WORKDAYS = [band | {"weekdays": [1, 2, 3, 4, 5]} for band in VERSION["bands"]]
WEEKEND = {"name": "weekend", "start": "00:00", "price": "1.00", "weekdays": [6, 7]}


def well(qapu, *versions, contract=None, **fields):
    device = install(qapu, since="2025-01-01", **fields)
    tariff = {"name": "Farm", "versions": [VERSION | version for version in versions or [{}]]}
    terms = {"tariff": qapu.call("post", "/v1/tariffs", tariff)["id"], "power_kva": "100"} | (contract or {})
    device.owner.call("post", f"{device.site_path}/contracts", terms)
    return device


def cost_of(device, readings=(), **query):
    if readings:
        device.upload((stamp, {"AE_TOT": kwh}) for stamp, kwh in readings)
    return device.owner.call("get", f"{device.path}/costs", query)


def used(cost):
    return [(line["band"], float(line["kwh"])) for line in cost["bands"]]


def test_a_nights_irrigation_is_all_priced_at_night(qapu):
    times = [datetime.fromisoformat("2026-07-01 22:00") + timedelta(minutes=30 * step) for step in range(17)]
    cost = cost_of(well(qapu), [(f"{each:%Y-%m-%d %H:%M}", 125 if each > times[0] else 0) for each in times])
    assert used(cost) == [("night", 2000)]
    assert cost["totals"][0]["amount"] == "3400.00"
    assert cost["estimated_kwh"] == "0.000"


def test_energy_after_a_silence_is_shared_among_days_and_bands_and_shown_as_estimated(qapu):
    device = well(qapu, energy_mode="counter")
    cost = cost_of(device, [("2026-07-01 18:00", 700), ("2026-07-04 18:00", 3700)])
    assert used(cost) == [("day", 1375), ("peak", 625), ("night", 1000)]
    assert cost["estimated_kwh"] == "3000.000"
    day = cost_of(device, start="2026-07-02", end="2026-07-03")
    assert day["kwh"] == "1000.000"
    assert day["estimated_kwh"] == "1000.000"
    assert sum(Decimal(line["kwh"]) for line in day["bands"]) == 1000
    assert sum(Decimal(line["cost"]) for line in day["bands"]) == Decimal(day["totals"][0]["amount"])


def test_a_monthly_meter_reading_is_priced_in_the_month_before_it(qapu):
    flat = [
        {"valid_from": day, "bands": [{"name": "flat", "start": "00:00", "price": price}]}
        for day, price in (("2026-01-01", "1"), ("2026-05-01", "2"))
    ]
    device = well(qapu, *flat, energy_mode="counter")
    cost = cost_of(device, [("2026-04-01 00:00", 1000), ("2026-05-01 00:00", 1900), ("2026-06-01 00:00", 4000)])
    assert [line["cost"] for line in cost["bands"]] == ["900.00", "4200.00"]
    assert device.owner.call("get", f"{device.path}/reactive", {"month": "2026-04"})["kwh"] == 900


@pytest.mark.parametrize(("day", "hours", "early"), [("2026-03-29", 6, 2), ("2025-10-26", 8, 3)])
def test_bands_follow_the_wall_clock_when_it_changes(qapu, day, hours, early):
    """02:30 never comes on the first of these days, and comes twice on the second."""
    bands = [{"name": "early", "start": "00:00", "price": "1"}, {"name": "late", "start": "02:30", "price": "2"}]
    device = well(qapu, {"valid_from": "2025-01-01", "bands": bands}, time_zone="Europe/Berlin")
    cost = cost_of(device, [(f"{day} 00:00", 0), (f"{day} 07:00", hours)])
    assert used(cost) == [("early", early), ("late", hours - early)]


@given(
    st.timedeltas(timedelta(), timedelta(1000)),
    st.sampled_from(["Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"]),
    st.lists(st.times(), max_size=2),
)
def test_pieces_follow_each_other_and_each_keeps_to_one_day_and_band(start, name, cuts):
    zone, moment = ZoneInfo(name), datetime(2024, 1, 1, tzinfo=UTC) + start
    end = moment + timedelta(200)
    for local, until in by_wall_clock(moment, end, zone, lambda day: cuts):
        last = (until - timedelta(microseconds=1)).astimezone(zone).replace(tzinfo=None)
        assert local == moment.astimezone(zone).replace(tzinfo=None)
        assert until > moment
        assert last.date() == local.date()
        assert last - local + timedelta(microseconds=1) == until - moment
        assert not any(local.time() < cut <= last.time() for cut in cuts)
        moment = until
    assert moment == end


@given(st.lists(st.decimals(-10, 10**6, places=7)))
def test_rounded_parts_add_up_to_the_rounded_whole(parts):
    result = round_together(dict(enumerate(parts)), WATT_HOUR)
    assert sum(result.values()) == rounded(sum(parts, Decimal(0)), WATT_HOUR)
    assert all(abs(result[index] - part) < WATT_HOUR for index, part in enumerate(parts))


def test_a_band_holds_only_on_its_weekdays(qapu):
    friday_to_monday = [("2026-07-03 20:00", 0), ("2026-07-06 08:00", 60)]
    cost = cost_of(well(qapu, {"bands": [*WORKDAYS, WEEKEND]}), friday_to_monday)
    assert dict(used(cost)) == {"peak": 2, "night": 8, "weekend": 48, "day": 2}


@pytest.mark.parametrize(
    ("bands", "cause"),
    [
        ([], "at least"),
        (WORKDAYS, "No band holds on Saturday"),
        ([*WORKDAYS, WEEKEND | {"start": "06:00", "weekdays": [5, 6, 7]}], "the same start on Friday"),
    ],
)
def test_no_bands_a_gap_and_an_overlap_are_refused_in_the_api_and_the_admin(qapu, admin_client, bands, cause):
    assert cause in qapu.api.post("/v1/tariffs", {"name": "x", "versions": [VERSION | {"bands": bands}]}).text
    form = {"tariff": qapu.call("post", "/v1/tariffs", TARIFF)["id"], "valid_from": "2027-01-01"}
    form |= inline("bands", *bands) | inline("taxes") | inline("reactive_limits")
    assert cause in admin_client.post("/admin/finance/tariffversion/add/", form).text
    assert TariffVersion.objects.count() == 1


def test_the_admin_keeps_a_versions_last_band(qapu, admin_client):
    tariff = qapu.call("post", "/v1/tariffs", TARIFF)["id"]
    form = {"tariff": tariff, "valid_from": "2027-01-01"} | inline("taxes") | inline("reactive_limits")
    band = {"name": "flat", "start": "00:00", "price": "1"}
    admin_client.post("/admin/finance/tariffversion/add/", form | inline("bands", band, {}, {}))
    stored = TariffBand.objects.get(name="flat")
    assert stored.start == time()
    assert len(stored.weekdays) == 7
    assert stored.version.reactive_exempt_kw == 9
    form |= inline("bands", band | {"id": stored.pk, "DELETE": "on"}) | {"bands-INITIAL_FORMS": 1}
    assert "at least" in admin_client.post(f"/admin/finance/tariffversion/{stored.version_id}/change/", form).text


def test_taxes_are_lines_of_their_own_and_in_the_totals(qapu):
    taxes = [{"name": "VAT", "percent": "20", "is_compound": True}, {"name": "Municipal", "percent": "5"}]
    device = well(qapu, {"taxes": taxes})
    cost = cost_of(device, [("2026-07-01 12:00", 33.333)])
    lines = [(line["tax"], line["base"], line["cost"]) for line in cost["taxes"]]
    assert lines == [("Municipal", "103.33", "5.17"), ("VAT", "108.50", "21.70")]
    assert cost["bands"][0]["cost"] == "103.33"
    assert cost["totals"][0]["amount"] == "130.20"
    season = device.owner.call("get", f"{device.site_path}/season", {"start": "2026-07-01", "end": "2026-08-01"})
    assert season["balances"] == [
        {"currency": "TRY", "income": "0.00", "expense": "0.00", "energy": "130.20", "balance": "-130.20"}
    ]


def test_a_cost_counts_the_marked_packets_that_it_rests_on(qapu):
    device = well(qapu)
    device.upload([("2026-07-01 23:50", {"AE": [1, 1, 1]}), ("2026-07-02 00:10", {"AE_R": 1, "AE_S": 1})])
    days = [cost_of(device, start=f"2026-07-0{day}", end=f"2026-07-0{day + 1}") for day in (1, 2, 3)]
    assert [(day["kwh"], day["marked_packets"]) for day in days] == [("4.000", 1), ("1.000", 1), ("0.000", 0)]


def test_a_refused_amount_is_counted_in_the_time_that_lacks_it(qapu, tmp_path):
    device = well(qapu)
    (tmp_path / "file").write_text("time;AE_TOT\n01.07.2026;900\n02.07.2026;900000\n")
    qapu.command("import_readings", device.id, tmp_path / "file")
    qapu.work()
    device.upload([("2026-07-03 23:50", {"AE_TOT": 0}), ("2026-07-04 00:10", {"AE_TOT": 900000})])
    days = [cost_of(device, start=f"2026-07-0{day}", end=f"2026-07-0{day + 1}") for day in range(1, 6)]
    assert [day["marked_packets"] for day in days] == [0, 1, 1, 1, 0]


def test_unpriced_energy_names_each_cause(qapu):
    versions = {"valid_from": "2026-07-03"}, {"valid_from": "2026-07-04"}
    device = well(qapu, *versions, contract={"start": "2026-07-02"})
    TariffBand.objects.filter(version__valid_from="2026-07-03").delete()  # as the first release allowed
    placement = qapu.rows(f"{device.path}/placements")[0]["id"]
    qapu.call("patch", f"{device.path}/placements/{placement}", {"since": "2026-07-01"})
    cost = cost_of(device, [("2026-06-30 00:00", 0), ("2026-07-05 00:00", 50)])
    assert [notice["code"] for notice in cost["notices"]] == ["NO_SITE", "NO_CONTRACT", "NO_VERSION", "NO_BANDS"]
    assert all(notice["message"].startswith("10.000 kWh have no price.") for notice in cost["notices"])
    assert cost["kwh"] == "50.000"
    assert cost["unpriced_kwh"] == "40.000"


@pytest.mark.parametrize(
    ("contract", "version", "energy", "exceeded", "charge"),
    [
        ({}, {}, (100, 25, 0), True, ["50.00"]),
        ({}, {}, (100, 20, 0), False, ["0.00"]),
        ({}, {}, (100, 25, 30), True, ["60.00"]),
        ({}, {}, (0, 20, 0), True, ["40.00"]),
        ({}, {"reactive_charges_all": False}, (100, 25, 0), True, ["10.00"]),
        ({}, {"reactive_price": None}, (100, 25, 0), True, []),
        ({"power_kva": "30"}, {}, (100, 25, 0), False, ["0.00"]),
        ({"power_kva": "30", "installed_kva": "50"}, {}, (100, 25, 0), True, ["50.00"]),
        ({"power_kva": "11", "connection_kw": "9"}, {}, (100, 90, 0), None, ["0.00"]),
        ({"power_kva": "11", "connection_kw": "9.01"}, {}, (100, 90, 0), True, ["180.00"]),
        ({"power_kva": "11"}, {"reactive_exempt_kw": "15"}, (100, 90, 0), None, ["0.00"]),
    ],
)
def test_the_reactive_charge(qapu, contract, version, energy, exceeded, charge):
    device = well(qapu, {"reactive_price": "2"} | version, contract=contract)
    device.send("2026-07-02 12:00", **dict(zip(("AE_TOT", "RE_G_TOT", "RE_L_TOT"), energy, strict=True)))
    month = device.owner.call("get", f"{device.site_path}/reactive")
    assert month["lagging"]["exceeded"] == exceeded
    assert month["exempt"] == (exceeded is None)
    assert [each["amount"] for each in month["charges"]] == charge
