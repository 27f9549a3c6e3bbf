import re

import pytest
from django.contrib import admin
from django.urls import reverse

from apps.accounts.models import Project
from apps.commands.models import Command, Lockout
from apps.core import sql
from apps.core.models import DeadLetter
from apps.devices.models import Device
from apps.observer.models import PipelineRun
from apps.rules.models import RuleGroup
from tests.pumps.pages import values_of
from tests.support import worker
from tests.support.packets import FULL, minutes, packet
from tests.support.traps import trap

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def fleet(qapu):
    device = qapu.add_device("46000000C47CA670", name=SCRIPT, project=Project.objects.create(name=SCRIPT).pk)
    device.watch(
        ("VRMS_R", ">", 1), name=SCRIPT, actions=[{"channel": "inbox"}, {"channel": "command", "command": "stop"}]
    )
    qapu.add_person((device, "owner"))
    automation = qapu.call(
        "post",
        "/v1/automations",
        {"device_id": device.id, "name": SCRIPT, "command": "ping", "kind": "cron", "cron": "0 6 * * *"},
    )
    qapu.call("post", f"/v1/automations/{automation['id']}/runs")
    qapu.accept(FULL)
    qapu.post(SCRIPT)
    with trap(sql.execute, "measurements_energy", "NEW.ae_tot = 666"):
        device.send(AE_TOT=666, MD5=SCRIPT)
    qapu.work()
    return device


def inline(prefix, *rows):
    fields = {f"{prefix}-{index}-{name}": value for index, row in enumerate(rows) for name, value in row.items()}
    return {f"{prefix}-TOTAL_FORMS": len(rows), f"{prefix}-INITIAL_FORMS": 0, **fields}


@pytest.mark.slow
def test_every_page_opens_and_users_text_stays_text(fleet, admin_client):
    paths = [
        reverse("admin:index"),
        *(f"/admin/devices/device/{fleet.id}/{page}/" for page in ("edit", "send/start", "token", "recompute")),
    ]
    for model, options in admin.site._registry.items():
        listing = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        paths += [listing, f"{listing}?q={fleet.id}", f"{listing}?q=01900000-0000-7000-8000-000000000000"]
        paths += [f"{listing}{row.pk}/change/" for row in model.objects.order_by("-pk")[:1]]
        if options.has_add_permission(admin_client.get(listing).wsgi_request):
            paths.append(f"{listing}add/")
    for path in paths:
        response = admin_client.get(path, follow=True)
        assert response.status_code == 200, path
        assert SCRIPT not in response.text, path


def test_packets_runs_and_events_cannot_be_changed(fleet, admin_client):
    for name in ("telemetry/rawpacket", "observer/pipelinerun", "core/loggedevent", "rules/ruleevent"):
        row = re.search(rf'href="(/admin/{name}/\d+)/change/', admin_client.get(f"/admin/{name}/").text)[1]
        statuses = [
            admin_client.post(path).status_code for path in (f"/admin/{name}/add/", f"{row}/change/", f"{row}/delete/")
        ]
        assert statuses == [403] * 3


def test_a_device_is_added_and_gets_a_token_that_is_shown_once(qapu, admin_client, settings):
    settings.QAPU_DEVICE_NETWORKS = []
    form = {
        "device_id": "400000011d081b70",
        "time_zone": "Europe/Istanbul",
        "energy_mode": "interval",
        "rest_sec": 300,
        "start_sec": 15,
        "rain_mode": "interval",
        "is_active": True,
    }
    assert admin_client.post("/admin/devices/device/add/", form).status_code == 302
    assert "already exists" in admin_client.post("/admin/devices/device/add/", form).text

    chosen = {"_selected_action": Device.objects.get().pk}
    question = admin_client.post("/admin/devices/device/", chosen | {"action": "issue_tokens"})
    token = re.search(r"qd_[\w-]+", admin_client.post("/admin/devices/device/", values_of(question)).text)[0]
    qapu.accept(packet("400000011D081B70"), token=token)
    admin_client.post("/admin/devices/device/", chosen | {"action": "revoke_tokens", "yes": ""})
    assert qapu.post(packet("400000011D081B70"), token=token).status_code == 401


def test_a_profile_a_formula_and_a_rule_group_made_in_the_admin_take_effect(device, admin_client):
    everywhere = inline("assignments", {"every_device": True, "priority": 100, "is_active": True})
    rule = {
        "kind": "value",
        "variable": "f",
        "operator": ">",
        "threshold": 80,
        "duration_sec": 0,
        "max_gap_sec": 3900,
        "priority": 1,
    }
    forms = {
        "pipeline/calibrationprofile": {"name": "warm", "variable": "at", "gain": 1, "offset": 5} | everywhere,
        "pipeline/synthesisrule": {"variable": "f", "expression": "at * 1.8 + 32"} | everywhere,
        "rules/rulegroup": {
            "name": "hot",
            "match_type": "all",
            "devices": device.id,
            "priority": 1,
            "cooldown_sec": 0,
            "is_active": True,
        }
        | inline("rules", rule)
        | inline(
            "actions",
            {
                "position": 1,
                "on": "trigger",
                "channel": "command",
                "command": "stop",
                "recipients": "owner",
                "unacknowledged_sec": 0,
            },
        ),
    }
    for name, form in forms.items():
        assert admin_client.post(f"/admin/{name}/add/", form).status_code == 302, name
    device.send(AT=25, STATUS=15)
    device.qapu.work()
    assert Command.objects.get().command_id == "stop"
    assert device.latest() == {"AT": 30, "F": 86, "STATUS": 15}
    assert device.alarms() == [("trigger", 0)]

    assert (
        admin_client.post(f"/admin/rules/rulegroup/{RuleGroup.objects.get().pk}/delete/", {"post": "yes"}).status_code
        == 302
    )
    assert not RuleGroup.objects.exists()


@pytest.mark.parametrize(
    ("name", "form", "cause"),
    [
        (
            "pipeline/synthesisrule",
            {"variable": "X", "expression": "open('x')"} | inline("assignments"),
            "is not allowed",
        ),
        ("rules/rulegroup", {"name": "x", "match_type": "all", "all_devices": True} | inline("rules"), "1 to 50 rules"),
        (
            "rules/rulegroup",
            {"name": "x"} | inline("rules", {"variable": "NOPE", "threshold": 1}),
            "not in the variable dictionary",
        ),
        ("telemetry/variable", {"name": "watt"}, "already stands for P"),
    ],
)
def test_a_mistake_is_shown_with_its_cause(qapu, admin_client, name, form, cause):
    assert cause in admin_client.post(f"/admin/{name}/add/", form).text


def test_an_alias_added_in_the_admin_is_understood(device, admin_client, monkeypatch):
    monkeypatch.setattr("apps.telemetry.dictionary.CACHE_SECONDS", 1e-9)
    admin_client.post("/admin/telemetry/variable/VRMS/change/", {"unit": "V", "aliases": "Volt"})
    device.send(minutes(0), VOLT=[230], volt_s=231)
    assert device.latest() == {"VRMS_R": 230, "VRMS_S": 231}


@pytest.mark.parametrize("page", ["observer/pipelinerun", "core/deadletter"])
def test_a_failed_run_is_replayed_from_its_list(qapu, fleet, admin_client, page):
    model, action = (PipelineRun, "replay_failed") if "run" in page else (DeadLetter, "replay")
    with qapu.committing(execute=True):
        admin_client.post(
            f"/admin/{page}/", {"action": action, "_selected_action": [row.pk for row in model.objects.all()]}
        )
    with qapu.committing(execute=True):
        worker.drain()
    qapu.settle()
    assert qapu.status()["permanent_failed"] == 0
    assert fleet.series("AE_TOT")[-1] == 666


def test_a_command_needs_its_confirmation_and_a_lock_out_refuses_it_until_cleared(device, admin_client):
    start = {"device": device.id, "command": "start", "parameters": "{}"}
    assert "required" in admin_client.post("/admin/commands/command/add/", start).text
    admin_client.post("/admin/commands/lockout/add/", {"device": device.id, "note": "New bearings"})
    assert "locked out" in admin_client.post("/admin/commands/command/add/", start | {"confirmed": "on"}).text
    assert not Command.objects.exists()
    admin_client.post(f"/admin/commands/lockout/{Lockout.objects.get().pk}/clear/")
    assert admin_client.post("/admin/commands/command/add/", start | {"confirmed": "on"}).status_code == 302
    assert Command.objects.get().source == "admin"
    assert Command.objects.get().status == "queued"


def test_ownership_a_swap_and_a_tariff_go_through_the_same_services_as_the_api(qapu, device, admin_client):
    farmer, spare = qapu.add_person(), qapu.add_device()
    owning = {"device": device.id, "user": farmer.user.pk, "role": "owner"}
    assert admin_client.post("/admin/devices/authority/add/", owning).status_code == 302
    assert "owns the device already" in admin_client.post("/admin/devices/authority/add/", owning).text
    site = farmer.call("post", "/v1/sites", {"name": "Well"})["id"]
    assert (
        "of its own owner"
        in admin_client.post("/admin/devices/placement/add/", {"site": site, "device": spare.id}).text
    )
    for form in ({"device": device.id}, {"device": spare.id, "replaces": device.id}):
        assert admin_client.post("/admin/devices/placement/add/", {"site": site, **form}).status_code == 302
    assert {row["device_id"]: row["site"] for row in farmer.rows("/v1/devices")} == {spare.id: site, device.id: None}
    retired = admin_client.get(f"/admin/devices/device/{device.id}/change/").text
    assert "It was replaced by" in retired
    assert spare.id in retired
    assert "Start the pump" not in retired

    admin_client.post("/admin/finance/tariff/add/", {"name": "Farm", "currency": "TRY"} | inline("versions"))
    version = {"tariff": farmer.rows("/v1/tariffs")[0]["id"], "valid_from": "2026-01-01"} | inline("reactive_limits")
    version |= inline("taxes")
    admin_client.post(
        "/admin/finance/tariffversion/add/",
        version | inline("bands", {"name": "All day", "start": "00:00", "price": "3"}),
    )
    assert len(farmer.rows("/v1/tariffs")[0]["versions"][0]["reactive_limits"]) == 2
    assert len([event for event in qapu.events("audit.change") if event["data"]["path"].startswith("/admin/")]) == 5


def test_an_owner_who_is_not_staff_gets_nothing_from_the_admin_or_its_autocomplete(qapu, device, client):
    client.force_login(qapu.add_person((device, "owner")).user)
    autocomplete = "/admin/autocomplete/?app_label=commands&model_name=command&field_name=device"
    assert {client.get(path).status_code for path in ("/admin/devices/device/", autocomplete)} == {302}
