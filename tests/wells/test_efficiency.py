import pytest

from apps.actions.tasks import check_declines
from apps.wells import efficiency, head
from apps.wells.tasks import judge_efficiency
from tests.support.farm import TARIFF
from tests.wells.conftest import add_equipment, irrigate, irrigation

STOP = {"channel": "command", "command": "stop"}
TEMPLATE = "/v1/rule-templates/falling_efficiency"


def add_tariff(well):
    tariff = well.owner.call("post", "/v1/tariffs", TARIFF)["id"]
    well.owner.call("post", f"{well.site_path}/contracts", {"tariff": tariff, "power_kva": "100"})


def judge(qapu):
    judge_efficiency()
    check_declines()
    qapu.work()


@pytest.mark.parametrize(
    ("values", "plate", "expected"),
    [
        ({"WPOUT": 2, "WL": 15}, {"sensor_depth_m": 60}, (65.394, "measured")),
        ({"WP": 2, "WL": 44}, {"gauge_height_m": 1}, (65.394, "measured")),
        ({"WP": 2, "WL": -44}, {"gauge_height_m": 1}, (65.394, "measured")),
        ({"WPOUT": 2, "WPIN": 1.8}, {"lift_m": 45}, (65.394, "partly_measured")),
        ({"WPOUT": 4, "WPIN": 1}, {"rated_head_m": 50}, (30.591, "measured")),
        ({"WPOUT": 2, "WPIN": 1.8}, {"total_head_m": 70, "rated_head_m": 50}, (70, "entered")),
        ({"WPOUT": 2, "WL": 15}, {"rated_head_m": 50}, (50, "nameplate")),
        ({"WPOUT": 2, "WL": 15}, {}, None),
        ({"WL": 15}, {"sensor_depth_m": 60}, None),
    ],
)
def test_the_head_is_measured_only_where_the_readings_give_all_of_it(values, plate, expected):
    found = head.measured(values, plate) or head.entered(plate)
    assert (found and (round(found.metres, 3), found.source)) == expected


def test_figures_rest_only_on_what_was_measured(qapu, well):
    add_tariff(well)
    add_equipment(well, "pump", rated_flow_m3h=500)
    add_equipment(well, "well", sensor_depth_m=60)
    lacking_a_phase = irrigation(2)
    lacking_a_phase[-1][1].update(AE=[10, -10, 10])
    del lacking_a_phase[-1][1]["AE_TOT"]
    irrigate(well, irrigation(3, hours=3, WPOUT=2, WL=15), lacking_a_phase, irrigation(1, m3=None))
    expected = {
        "hours": 3,
        "unmeasured_hours": 2,
        "kwh": 90,
        "m3": 300,
        "kwh_per_m3": 0.3,
        "cost_per_m3": "0.9300",
        "currency": "TRY",
        "head_m": 65.4,
        "head_source": "measured",
        "efficiency_pct": 59.4,
        "notices": [],
    }
    for path in (well.path, well.site_path):
        assert expected.items() <= well.owner.call("get", f"{path}/efficiency").items()
    rows = well.owner.rows(f"{well.site_path}/efficiency/irrigations", limit=2)
    assert [row["efficiency_pct"] for row in rows] == [59.4, None, None]
    assert rows[2]["notices"][0]["code"] == "NOT_MEASURED"
    part = {"start": "2026-07-11T08:30", "end": "2026-07-11T10:00"}
    assert well.owner.call("get", f"{well.path}/efficiency", part)["m3"] == 150
    viewer = qapu.add_person((well, "viewer"))
    assert viewer.call("get", f"{well.path}/efficiency")["cost_per_m3"] is None
    assert "TOO_LONG" in viewer.api.get(f"{well.path}/efficiency", {"start": "2025-01-01"}).text


def test_a_missing_head_and_an_impossible_efficiency_are_explained(well):
    irrigate(well, irrigation(1))
    assert [each["code"] for each in well.owner.call("get", f"{well.path}/efficiency")["notices"]] == ["NO_HEAD"]
    add_equipment(well, "well", total_head_m=200)
    figures = well.owner.call("get", f"{well.path}/efficiency")
    assert figures["efficiency_pct"] is None
    assert "182%, which is impossible" in figures["notices"][0]["message"]


def test_the_template_warns_of_a_fifth_less_flow_with_its_cost_until_the_pump_is_replaced(qapu, admin_client, well):
    add_tariff(well)
    operator = qapu.add_person((well, "operator"), language="en")
    irrigate(well, *(irrigation(day, m3=100 if day > 7 else 80) for day in range(1, 29, 3)))
    judge(qapu)
    assert round(efficiency.falling([well.id])[well.id].percent) == 25
    assert "+25%" in admin_client.get("/admin/wells/trend/").text

    steps = [{"channel": "inbox", "recipients": "operators"}]
    well.owner.call("post", TEMPLATE, {"devices": [well.id], "actions": steps})
    for _ in range(2):
        judge(qapu)
    well.send(STATUS=15)
    ending = "A m³ takes 25% more energy than before. That wastes about 70 kWh a month"
    assert [each["body"].endswith(f"{ending}, which cost 217 TRY.") for each in well.owner.inbox()] == [True]
    assert [each["body"].endswith(f"{ending}.") for each in operator.inbox()] == [True]
    assert operator.call("get", f"{well.path}/efficiency")["falling"][0]["monthly_cost"] is None
    assert qapu.rows(f"{well.path}/commands") == []

    add_equipment(well, "pump", since="2026-07-14")
    qapu.update_irrigations()
    judge(qapu)
    assert [event["type"] for event in well.rule_events()] == ["trigger", "reset"]


@pytest.mark.slow
def test_a_decline_follows_a_swap_and_ends_with_a_sale(qapu, well):
    irrigate(well, *(irrigation(day, m3=100 if day > 7 else 80) for day in range(1, 29, 3)))
    new = qapu.add_device()
    qapu.call("post", f"{well.path}/replace", {"new_device_id": new.id})
    judge(qapu)
    assert efficiency.falling([well.id, new.id]).keys() == {new.id}
    qapu.call("post", f"{new.path}/transfer", {"user": qapu.add_person().user.pk})
    qapu.work()
    judge(qapu)
    assert efficiency.falling([new.id]) == {}


def test_the_warning_can_never_command_the_pump(well):
    api, decline = well.owner.api, {"kind": "decline", "operator": ">=", "threshold": 20}
    assert "cannot stop the pump" in api.post(TEMPLATE, {"devices": [well.id], "actions": [STOP]}).text
    assert "at least 15" in api.post(TEMPLATE, {"devices": [well.id], "limit": 5}).text
    volts = {"variable": "VRMS_R", "operator": ">", "threshold": 250}
    body = {"name": "x", "devices": [well.id], "rules": [volts], "actions": [STOP]}
    path = f"/v1/rule-groups/{well.owner.call('post', '/v1/rule-groups', body)['id']}"
    assert "cannot stop the pump" in api.patch(path, {"rules": [decline]}).text
    assert "only rule" in api.patch(path, {"rules": [decline, volts], "actions": []}).text
    assert well.owner.call("get", path)["rules"][0]["variable"] == "VRMS_R"
