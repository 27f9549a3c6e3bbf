import pytest

from tests.support.farm import TARIFF, install
from tests.support.packets import minutes

AUGUST = {
    "valid_from": "2026-08-01",
    "valid_until": "2026-08-10",
    "bands": [{"name": "flat", "start": "00:00", "price": "0.333333"}],
}


@pytest.fixture
def well(qapu):
    device = install(qapu, ct_ratio=10)
    device.tariff = device.owner.call("post", "/v1/tariffs", TARIFF | {"versions": [*TARIFF["versions"], AUGUST]})["id"]
    device.contract = device.owner.call(
        "post", f"{device.site_path}/contracts", {"tariff": device.tariff, "power_kva": "50"}
    )["id"]
    qapu.wait(minutes=60 * 1440)
    return device


def use_an_hour(well, *days):
    well.upload((f"2026-{day} {hour}:00", {"AE_TOT": kwh}) for day in days for hour, kwh in ((11, 0), (12, 3)))


def lines(cost):
    return [(line["band"], line["kwh"], line["cost"]) for line in cost["bands"]]


def test_energy_is_priced_by_its_local_band_and_the_version_of_its_day(well):
    ends = ["07-20 06:00", "07-20 06:01", "07-20 17:00", "07-20 17:01", "07-20 22:01"]
    ends += ["08-01 00:00", "08-01 00:01", "08-10 00:01"]
    idle_until = ["07-20 16:59", "07-20 22:00", "07-31 23:59", "08-10 00:00"]
    readings = dict.fromkeys(ends, 0.1) | dict.fromkeys(idle_until, 0)
    well.upload((f"2026-{stamp}", {"AE": [kwh] * 3}) for stamp, kwh in sorted(readings.items()))
    for path in (well.path, well.site_path):
        cost = well.owner.call("get", f"{path}/costs")
        assert lines(cost) == [
            ("day", "6.000", "18.60"),
            ("peak", "3.000", "15.75"),
            ("night", "9.000", "15.30"),
            ("flat", "3.000", "1.00"),
        ]
        assert cost["kwh"] == "24.000"
        assert cost["unpriced_kwh"] == "3.000"
        assert cost["totals"] == [{"currency": "TRY", "amount": "50.65"}]
    assert lines(
        well.owner.call("get", f"{well.path}/costs", {"start": "2026-07-20T17:00", "end": "2026-07-20T22:00"})
    ) == [("peak", "3.000", "15.75")]


def test_an_operator_reads_a_months_cost_in_the_admin(well, admin_client):
    use_an_hour(well, "07-20", "08-01")
    page = admin_client.get(f"/admin/devices/device/{well.id}/costs/?month=2026-07-05").text
    assert "30.0 kWh" in page
    assert "93.00 TRY" in page


def test_a_new_contract_leaves_the_earlier_days_at_their_old_price(well):
    cheap = well.owner.call(
        "post", "/v1/tariffs", {"name": "Cheap", "versions": [AUGUST | {"valid_from": "2026-01-01"}]}
    )["id"]
    well.owner.call("post", f"{well.site_path}/contracts", {"tariff": cheap, "power_kva": "50", "start": "2026-07-21"})
    use_an_hour(well, "07-20", "07-21")
    assert sorted(lines(well.owner.call("get", f"{well.site_path}/costs"))) == [
        ("day", "30.000", "93.00"),
        ("flat", "30.000", "10.00"),
    ]


@pytest.mark.parametrize(
    ("kva", "limits", "exceeded"),
    [("50", ["20.00", "15.00"], [True, False]), ("49", ["33.00", "20.00"], [False, False])],
)
def test_the_months_reactive_energy_is_held_against_the_contracts_limits(well, kva, limits, exceeded):
    well.owner.call("patch", f"{well.site_path}/contracts/{well.contract}", {"power_kva": kva})
    well.upload((f"2026-07-{day} 12:00", {"AE_TOT": 10, "RE_G_TOT": 2.5, "RE_L_TOT": 1.5}) for day in (20, 25))
    month = well.owner.call("get", f"{well.path}/reactive", {"month": "2026-07-20"})
    sides = [month["lagging"], month["leading"]]
    assert [side["percent"] for side in sides] == [25, 15]
    assert month["kwh"] == 200
    assert [side["limit_pct"] for side in sides] == limits
    assert [side["exceeded"] for side in sides] == exceeded


def test_the_farmer_is_warned_before_the_penalty(qapu):
    device = install(qapu)
    assert (
        "needs a site whose tariff"
        in device.owner.api.post("/v1/rule-templates/reactive_energy", {"devices": [device.id]}).text
    )
    device.owner.call(
        "post",
        f"{device.site_path}/contracts",
        {"tariff": device.owner.call("post", "/v1/tariffs", TARIFF)["id"], "power_kva": 100},
    )
    device.owner.call("post", "/v1/rule-templates/reactive_energy", {"devices": [device.id]})
    for day, kvarh in enumerate([10, 20, 27], start=1):
        device.report(minutes(1440 * day), AE_TOT=100, RE_G_TOT=kvarh)
    qapu.work()
    assert device.alarms() == [("trigger", 3 * 1440)]
    assert (
        "Lagging reactive energy (this month, of active energy) 19 %, limit > 18 %" in device.owner.inbox()[0]["body"]
    )


def test_a_seasons_summary(well):
    entries = [
        ("07-15", "income", "cotton", "1000.10"),
        ("07-31", "income", "cotton", "0.20"),
        ("07-16", "expense", "seed", "300"),
        ("08-01", "expense", "seed", "9"),
    ]
    for day, kind, category, amount in entries:
        well.owner.call(
            "post",
            f"{well.site_path}/entries",
            {"date": f"2026-{day}", "kind": kind, "category": category, "amount": amount},
        )
    well.send("2026-07-20 12:00", AE_TOT=1)
    season = well.owner.call("get", f"{well.site_path}/season", {"start": "2026-07-01", "end": "2026-08-01"})
    assert season["balances"] == [
        {"currency": "TRY", "income": "1000.30", "expense": "300.00", "energy": "31.00", "balance": "669.30"}
    ]
    assert [(line["category"], line["amount"]) for line in season["categories"]] == [
        ("seed", "300.00"),
        ("cotton", "1000.30"),
    ]
    assert len(well.owner.rows(f"{well.site_path}/entries", kind="expense", start="2026-08-01")) == 1


def test_staffs_tariffs_are_everyones_to_use_and_nobody_elses_to_change(qapu, well):
    path = f"/v1/tariffs/{qapu.call('post', '/v1/tariffs', TARIFF)['id']}"
    assert [well.owner.api.get(path).status_code, well.owner.api.put(path, TARIFF).status_code] == [200, 403]
    assert well.owner.api.delete(f"/v1/tariffs/{well.tariff}").json()["code"] == "IN_USE"


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        (AUGUST | {"bands": []}, "at least 1"),
        (AUGUST | {"bands": AUGUST["bands"] * 2}, "the same start"),
        (AUGUST | {"valid_until": "2026-08-01"}, "after valid_from"),
        (AUGUST | {"bands": [{"name": "x", "start": "06:00", "price": "-1"}]}, "price"),
    ],
)
def test_a_bad_tariff_is_refused_with_its_cause(qapu, version, cause):
    assert cause in qapu.api.post("/v1/tariffs", {"name": "x", "versions": [version]}).json()["message"]
