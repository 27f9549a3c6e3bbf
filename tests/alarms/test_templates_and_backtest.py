import random
from zoneinfo import ZoneInfo

import pytest

from apps.core.models import LoggedEvent, OutboxMessage
from apps.ops.simulator import physics
from apps.rules import presets
from apps.rules.models import DeviceRuleState
from tests.support.packets import minutes

LIMITS = {"over_current": 138, "dry_running": 70}


def backtest(device, group_id, **query):
    return device.qapu.call("get", f"/v1/rule-groups/{group_id}/backtest", {"device_id": device.id, **query})


@pytest.mark.parametrize("name", sorted(presets.TEMPLATES.keys() & physics.FAULTS.keys()))
def test_each_template_catches_its_simulated_fault_and_says_so(qapu, name):
    device = qapu.add_device(ct_ratio=physics.CT_RATIO)
    owner = qapu.add_person((device, "owner"), language="tr")
    qapu.call(
        "post",
        f"/v1/rule-templates/{name}",
        {"devices": [device.id]} | ({"limit": LIMITS[name]} if name in LIMITS else {}),
    )
    model = (physics.WeatherStat if name == "frost" else physics.Pump)(device.id, 1)
    for minute, faults in [(-3, set()), (-2, {name}), (-1, {name}), (0, set())]:
        model.faults = faults
        qapu.accept(model.encode(model.read_content(minutes(minute).astimezone(ZoneInfo("Europe/Istanbul")), "Timed")))
    qapu.work()
    assert device.alarms() == [("trigger", -2), ("reset", 0)]
    assert ["_" in message["body"] for message in owner.inbox()] == [False, False]  # words, and no variable's name


def test_a_pump_that_is_off_is_not_running_dry(qapu, device):
    qapu.call("post", "/v1/rule-templates/dry_running", {"devices": [device.id], "limit": 70})
    device.send(STATUS=14, IRMS=[0, 0, 0])
    assert device.alarms() == []


@pytest.mark.parametrize(
    ("name", "limit", "cause"),
    [
        ("over_current", None, "Give the highest phase current"),
        ("lost_phase", 1, "no limit"),
        ("silence", 5, "at least 60"),
    ],
)
def test_a_templates_limit_is_checked(qapu, device, name, limit, cause):
    response = qapu.api.post(
        f"/v1/rule-templates/{name}", {"devices": [device.id]} | ({"limit": limit} if limit else {})
    )
    assert cause in response.json()["details"]["limit"]
    assert qapu.rows("/v1/rule-groups") == []
    assert len(qapu.rows("/v1/rule-templates")) == 11


def test_a_backtest_finds_what_the_live_rules_found_and_changes_nothing(device):
    rules = [
        {"variable": "VRMS_A", "operator": ">", "threshold": 235, "reset_threshold": 228, "duration_sec": 3600},
        {
            "kind": "statistic",
            "variable": "AE_DELTA",
            "period": "1d",
            "statistic": "sum",
            "operator": ">",
            "threshold": 20,
        },
    ]
    options = {"match_type": "any", "cooldown_sec": 7200}
    device.watch(*rules, **options)
    draft, chance = device.watch(*rules, **options, is_active=False), random.Random(1)
    device.upload(
        (minutes(-60 * hour), {"VRMS": [chance.gauss(232, 6)] * 3, "AE_TOT": 1}) for hour in range(400, 0, -1)
    )
    before = [model.objects.count() for model in (LoggedEvent, OutboxMessage, DeviceRuleState)]

    result = backtest(device, draft)
    assert result["packets"] == 400
    assert result["truncated"] is False
    assert len(result["events"]) > 20
    assert [(e["type"], e["time"]) for e in result["events"]] == [(e["type"], e["time"]) for e in device.rule_events()]
    assert [model.objects.count() for model in (LoggedEvent, OutboxMessage, DeviceRuleState)] == before


def test_a_backtest_of_silence_finds_the_gaps(qapu, device):
    group = qapu.call("post", "/v1/rule-templates/silence", {"devices": [device.id], "is_active": False})
    device.upload((minutes(minute), {}) for minute in (-400, -390, -200, -190))
    events = backtest(device, group["id"])["events"]
    assert [(e["type"], e["time"][11:16]) for e in events] == [
        ("trigger", "06:35"),
        ("reset", "08:40"),
        ("trigger", "09:55"),
    ]


def test_a_backtests_range_is_limited(device):
    path = f"/v1/rule-groups/{device.watch(('AT', '<', 0))}/backtest"
    response = device.qapu.api.get(path, {"device_id": device.id, "start": "2020-01-01"})
    assert "at most 366 days" in response.json()["message"]
