"""The pages of rule groups: their variables, sentences, templates and backtests."""

import pytest

from apps.accounts.models import Project
from apps.console import rule_page
from apps.console.admin import rule_groups
from apps.devices.models import Device
from apps.rules import fleet_backtest, presets
from apps.rules.models import RuleGroup
from tests.admin.test_pages import inline
from tests.support.packets import minutes

GROUPS = "/admin/rules/rulegroup/"
RULE = {"kind": "value", "operator": "<", "threshold": 2, "duration_sec": 0, "max_gap_sec": 3900}


def add_group(client, devices, variable, *steps):
    form = {"name": "Low", "match_type": "all", "devices": [each.id for each in devices], "priority": 1}
    form |= {"cooldown_sec": 0} | inline("rules", RULE | {"variable": variable}) | inline("actions", *steps)
    return client.post(f"{GROUPS}add/", form, follow=True)


def test_a_rule_on_a_variable_that_is_not_sent_is_warned_of(qapu, device, admin_client):
    assert "does nothing" not in add_group(admin_client, [device], "WP").text  # It has sent nothing yet.
    device.send(WPOUT=3, AT=20)
    warning = "has sent WP, so its rule does nothing. They send: Outlet pressure (WPOUT, bar)."
    assert warning in admin_client.get(f"{GROUPS}{RuleGroup.objects.get().pk}/change/").text
    assert warning in add_group(admin_client, [device], "WP").text

    facts = admin_client.get(f"{GROUPS}device-facts/", {"devices": device.id}).json()
    assert [(each["code"], each["unit"]) for each in facts["variables"]] == [("WPOUT", "bar"), ("AT", "°C")]

    other = qapu.add_device()
    other.send(AT=20)
    assert f"does nothing there: {other.id}." in add_group(admin_client, [device, other], "WPOUT").text


def test_a_groups_sentence_has_its_units_and_steps(device, admin_client):
    step = {"position": 1, "on": "trigger", "recipients": "owner", "unacknowledged_sec": 0}
    steps = step | {"channel": "command", "command": "stop"}, step | {"channel": "sms", "unacknowledged_sec": 5400}
    assert "When WPOUT (Outlet pressure) is below 2 bar." in add_group(admin_client, [device], "WPOUT", *steps).text
    assert rule_page.steps_in_words(RuleGroup.objects.get()) == [
        "Stop the pump and lock it out.",
        "If nobody has acknowledged it after 1 h 30 min: Notify by SMS: The device's owner.",
        "Notify the device's owner by inbox.",
    ]


def test_a_template_takes_many_devices_a_name_and_a_duration(qapu, device, admin_client):
    form = {"template": "over_voltage", "devices": [device.id, qapu.add_device().id], "name": "Grid"}
    form |= {"limit": "250,5", "duration_sec": 30}
    assert admin_client.post(f"{GROUPS}from-template/", form).status_code == 302
    group = RuleGroup.objects.get()
    assert (group.name, group.devices.count(), group.is_active, group.owner) == ("Grid", 2, False, None)
    assert set(group.rules.values_list("threshold", "duration_sec")) == {(250.5, 30)}
    assert "It has this rule group already." in admin_client.post(f"{GROUPS}from-template/", form).text
    assert admin_client.post(f"{GROUPS}from-template/", form | {"limit": 260}).status_code == 302


def test_a_template_protects_a_projects_pumps(device, admin_client):
    project = Project.objects.create(name="Plain")
    Device.objects.update(project=project)
    form = {"template": "lost_phase", "project": project.pk, "stops_pump": "on", "is_active": "on"}
    admin_client.post(f"{GROUPS}from-template/", form)
    group = RuleGroup.objects.get(is_active=True, stations__device=device.id)
    assert [step.command_id or step.channel for step in group.actions.all()] == ["stop", "inbox", "push", "email"]


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"template": "over_current"}, "Give the highest phase current"),
        ({"template": "silence", "duration_sec": 5}, "takes no duration"),
        ({"template": "falling_efficiency", "stops_pump": "on"}, "cannot stop the pump"),
        ({"template": "frost", "devices": []}, "either devices or a project"),
    ],
)
def test_a_template_that_cannot_work_makes_no_group(device, admin_client, form, cause):
    assert cause in admin_client.post(f"{GROUPS}from-template/", {"devices": device.id} | form).text
    assert not RuleGroup.objects.exists()


def test_a_backtest_counts_the_triggers_of_all_devices_up_to_its_limit(qapu, device, admin_client, monkeypatch):
    other = qapu.add_device()
    for each, age, degrees in ((device, 90, 0), (device, 60, 9), (device, 30, 0), (other, 30, 0)):
        each.send(minutes(-age), AT=degrees)
    group = presets.create("frost", Device.objects.all(), None, "en", is_active=False)
    page = admin_client.post(f"{GROUPS}{group.pk}/backtest/", {"run": ""}).text
    assert "would have triggered 3 times" in page
    assert "2026-07-14 10:30:00<br>– 2026-07-14 11:00:00" in page

    monkeypatch.setattr(rule_groups, "QUICK_BACKTEST", fleet_backtest.Limit(devices=5, packets=1))
    page = admin_client.get(f"{GROUPS}{group.pk}/change/").text
    assert "Devices tested: 1 of 2." in page
    assert "stops after 5 devices or 1 packets" in page


def test_a_group_without_a_backtest_has_its_page(device, admin_client):
    group = presets.create("falling_efficiency", Device.objects.all(), None, "en")
    assert admin_client.get(f"{GROUPS}{group.pk}/change/").status_code == 200
