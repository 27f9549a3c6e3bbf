import pytest
from django.utils import timezone
from rest_framework.test import APIClient

from apps.api import exports
from apps.pipeline.models import SynthesisRule
from tests.support.farm import MARK, PASSWORD, TARIFF, install
from tests.support.field import OFF
from tests.support.packets import minutes

OVER = {"variable": "VRMS_R", "operator": ">", "threshold": 250}
DAILY = {"name": "x", "command": "start", "kind": "cron", "cron": "0 6 * * *"}


def values(person, path, variable="AE_DELTA"):
    return [point["value"] for point in person.rows(f"{path}/series", variable=variable)]


def sums(person, path):
    return [
        [w["sum"] for w in person.rows(f"{path}/windows", variable="AE_DELTA", period=p)] for p in ("1d", "1w", "1m")
    ]


def test_an_invitation_is_mailed_and_makes_an_account_with_its_role_once(qapu, mailbox):
    device = install(qapu, name="Kuyu")
    device.owner.call("post", f"{device.path}/invitations", {"email": "komsu@example.com", "role": "operator"})
    qapu.work()
    (mail,) = mailbox.mails
    body = {"code": mail.get_content().split()[-1], "username": "komsu", "password": PASSWORD}
    assert mail["To"] == "komsu@example.com"
    assert "Kuyu" in mail.get_content()
    assert [
        APIClient().post("/v1/auth/register", body | change).status_code for change in ({"password": "1"}, {}, {})
    ] == [400, 201, 400]
    grants = device.owner.rows(f"{device.path}/authorities")
    assert [(grant["role"], grant["email"]) for grant in grants] == [("owner", ""), ("operator", "komsu@example.com")]
    assert (
        device.owner.api.post(f"{device.path}/authorities", {"user": grants[1]["user"], "role": "viewer"}).status_code
        == 409
    )
    assert device.owner.api.delete(f"{device.path}/authorities/{grants[0]['id']}").status_code == 409


@pytest.mark.parametrize("why", ["guessed", "expired", "withdrawn"])
def test_an_invitation_does_not_work_if_it_is(qapu, clock, why):
    device = install(qapu)
    invitation = device.owner.call("post", f"{device.path}/invitations", {"email": "a@example.com", "role": "viewer"})
    code = f"{invitation['id']}-{'0' * 24}" if why == "guessed" else invitation["code"]
    clock.shift(14 * 86400 * (why == "expired"))
    if why == "withdrawn":
        device.owner.call("delete", f"{device.path}/invitations/{invitation['id']}")
    assert "code" in qapu.add_person().api.post("/v1/invitations/accept", {"code": code}).json()["details"]


def test_a_revoked_users_schedules_rules_reminders_and_messages_for_that_device_end(qapu):
    device, other = install(qapu), install(qapu)
    helper = qapu.add_person((device, "operator"), (other, "operator"))
    everyone = [{"channel": "inbox", "recipients": "everyone"}]
    group = helper.call(
        "post", "/v1/rule-groups", {"name": "x", "devices": [device.id, other.id], "rules": [OVER], "actions": everyone}
    )
    device.watch(OVER, actions=everyone)
    for each in (device, other):
        helper.call("post", "/v1/automations", {"device_id": each.id, **DAILY})
    assert device.owner.call("get", f"/v1/rule-groups/{group['id']}")["devices"] == [device.id]

    (grant,) = helper.rows(f"{device.path}/authorities")
    device.owner.call("delete", f"{device.path}/authorities/{grant['id']}")
    qapu.work()
    device.send(VRMS_R=260)
    qapu.work()
    assert [automation["device_id"] for automation in qapu.rows("/v1/automations")] == [other.id]
    assert qapu.call("get", f"/v1/rule-groups/{group['id']}")["devices"] == [other.id]
    assert helper.inbox() == []
    assert len(device.owner.inbox()) == 1


def test_after_a_transfer_each_owner_has_only_their_own_time(qapu):
    device, buyer = install(qapu, name=f"{MARK} pump"), qapu.add_person()
    seller, friend = device.owner, qapu.add_person((device, "viewer"))
    tariff = seller.call("post", "/v1/tariffs", TARIFF)["id"]
    seller.call("post", f"{device.site_path}/contracts", {"tariff": tariff, "power_kva": 100})
    seller.call("post", "/v1/rule-groups", {"name": MARK, "devices": [device.id], "rules": [OVER]})
    seller.call("post", "/v1/automations", {"device_id": device.id, **DAILY})
    seller.call("post", "/v1/notes", {"device_id": device.id, "text": MARK})
    for minute in (10, 1450):
        device.report(minutes(minute), AE_TOT=1, VRMS_R=260, AT=5)
    qapu.work()
    seller.call("post", f"{device.path}/commands", {"command": "start"})
    qapu.wait(minutes=1)
    code = seller.call("post", f"{device.path}/invitations", {"email": "b@example.com", "role": "owner"})["code"]
    qapu.wait(minutes=1)
    buyer.call("post", "/v1/invitations/accept", {"code": code})
    qapu.work()
    for minute in (1460, 2900):
        device.report(minutes(minute), AE_TOT=10, VRMS_R=270)
    qapu.work()

    # The device changed hands 2 minutes into the 10 of the buyer's first amount.
    assert values(buyer, device.path) == [10, 10]
    assert values(seller, device.site_path) == [1, 1]
    assert sums(buyer, device.path) == [pytest.approx([8 + 10 * 700 / 1440, 10 * 740 / 1440]), [18], [18]]
    assert sums(seller, device.site_path) == [pytest.approx([1 + 710 / 1440, 730 / 1440 + 2]), [4], [4]]
    assert values(qapu, device.path) == [1, 1, 10, 10]
    bought, sold = buyer.call("get", f"{device.path}/costs"), seller.call("get", f"{device.site_path}/costs")
    assert [bought[name] for name in ("kwh", "unpriced_kwh", "bands", "totals")] == ["18.000", "18.000", [], []]
    assert sold["kwh"] == "4.000"
    assert float(sold["totals"][0]["amount"]) == pytest.approx(12.38, abs=0.011)
    chart = buyer.call("get", f"{device.path}/chart", {"variables": "VRMS_R", "start": "2020-01-01"})
    assert {point["value"] for point in chart["lines"][0]["points"]} == {270}
    assert ["AT" in buyer.call("get", path)["values"] for path in (device.path, f"{device.path}/latest")] == [
        False,
        False,
    ]
    lists = [
        "/v1/alarms",
        "/v1/notes",
        "/v1/automations",
        "/v1/rule-groups",
        f"{device.path}/commands",
        f"{device.path}/rule-events",
    ]
    assert [buyer.rows(path) for path in lists] == [[]] * len(lists)
    assert MARK not in str([buyer.call("get", device.path), buyer.rows(f"{device.path}/audit")])
    assert [person.api.get(device.path).status_code for person in (seller, friend)] == [404, 404]
    assert qapu.rows(f"{device.path}/commands")[0]["status"] == "failed"
    assert len(device.alarms()) == 1


def test_a_window_rule_and_its_backtest_do_not_tell_what_the_former_owner_used(qapu):
    device, buyer = install(qapu), qapu.add_person()
    device.upload((minutes(minute), {"AE_TOT": 100}) for minute in (-1440, -10))
    qapu.call("post", f"{device.path}/transfer", {"user": buyer.user.pk})
    rule = {
        "kind": "statistic",
        "variable": "AE_DELTA",
        "period": "1m",
        "statistic": "sum",
        "operator": ">",
        "threshold": 0,
    }
    group = buyer.call("post", "/v1/rule-groups", {"name": "x", "devices": [device.id], "rules": [rule]})
    device.report(minutes(5), AE_TOT=3)  # for 15 minutes, of which 5 are the buyer's
    result = buyer.call("get", f"/v1/rule-groups/{group['id']}/backtest", {"device_id": device.id})
    assert [event["rules"][0]["value"] for event in (*device.rule_events(), *result["events"])] == pytest.approx([1, 1])


def test_an_export_ends_with_its_readers_rights(qapu, monkeypatch):
    monkeypatch.setattr(exports, "PAGE", 2)
    device = install(qapu)
    qapu.wait(minutes=10)
    device.upload((minutes(minute), {"AT": minute}) for minute in range(1, 7))
    chunks = iter(device.owner.api.get(f"{device.path}/series.csv?variable=AT").streaming_content)
    assert [next(chunks).count(b"\n") for _ in range(2)] == [1, 2]
    qapu.call("post", f"{device.path}/transfer", {"user": qapu.add_person().user.pk})
    assert list(chunks) == []


def test_a_burnt_device_is_swapped_and_the_site_keeps_its_history_rules_schedules_and_lock_outs(qapu, field):
    old, new = field.add_pump(ct_ratio=40, name="Well", max_power_kw=900, rain_mode="counter"), field.add_pump(OFF)
    new.owner.user.authorities.all().delete()
    owner, helper = old.owner, qapu.add_person((old, "operator"))
    site = owner.call("post", "/v1/sites", {"name": "Field"})["id"]
    owner.call("patch", old.path, {"site": site})
    owner.call("post", "/v1/rule-groups", {"name": "x", "devices": [old.id], "rules": [OVER]})
    owner.call("post", "/v1/notes", {"device_id": old.id, "text": "Burnt"})
    owner.call("post", f"{old.path}/lockouts", {})
    old.schedule("start", kind="cron", cron="0 6 * * *")
    qapu.wait(seconds=1)  # a first amount belongs to the moment before it
    old.send_status(AE_TOT=1)
    old.go_offline()
    old.ask("stop")
    field.run(minutes=10)

    swapped = qapu.call("post", f"{old.path}/replace", {"new_device_id": new.id})
    assert swapped["name"] == "Well"
    assert swapped["max_power_kw"] == 900
    assert swapped["rain_mode"] == "counter"
    qapu.work()
    field.run(minutes=10)
    new.send_status(AE_TOT=2, VRMS_R=260)
    assert values(owner, f"/v1/sites/{site}") == [40, 80]
    assert sums(owner, f"/v1/sites/{site}") == [[120]] * 3
    assert [(row["device_id"], row["locked_out"], row["open_alarm_count"]) for row in helper.rows("/v1/devices")] == [
        (new.id, True, 1)
    ]
    assert [row["device_id"] for row in owner.rows("/v1/automations")] == [new.id]
    assert new.received == ["stop"]
    assert [note["site"] for note in owner.rows("/v1/notes")] == [site]
    assert qapu.api.post(f"{old.path}/replace", {"new_device_id": new.id}).status_code == 409


def test_a_swapped_in_device_is_locked_out_at_once_and_has_the_formulas_and_the_old_ones_evidence_stays(qapu):
    old, new = install(qapu), qapu.add_device()
    SynthesisRule.objects.create(variable="HEAD", expression="WPOUT * 10").assignments.create(device_id=old.id)
    old.report(minutes(1), VRMS_R=290)
    old.owner.call("post", f"{old.path}/lockouts", {})
    qapu.wait(minutes=1)
    qapu.call("post", f"{old.path}/replace", {"new_device_id": new.id})
    assert old.owner.api.post(f"{new.path}/commands", {"command": "start"}).json()["code"] == "LOCKED_OUT"
    new.report(minutes(3), WPOUT=5)
    evidence = old.owner.api.get(f"{old.path}/evidence", {"start": "2026-07-14", "end": "2026-07-15"})
    assert new.latest()["HEAD"] == 50
    assert evidence.status_code == 200


def test_an_owner_changes_settings_but_not_those_that_guard_the_motor(qapu):
    device = install(qapu)
    assert [
        device.owner.api.patch(device.path, change).status_code
        for change in ({"name": "x"}, {"rest_sec": 0}, {"rules_may_start": True})
    ] == [200, 403, 403]
    assert qapu.api.post(f"{device.path}/install", {"user": device.owner.user.pk}).status_code == 409
    assert qapu.call("get", device.path)["owned_since"] == timezone.localtime().isoformat()


def test_a_swap_keeps_a_project_members_schedules_and_a_stop_that_was_in_flight(qapu, field):
    project = qapu.call("post", "/v1/projects", {"name": "Cooperative"})["id"]
    old, new = field.add_pump(project=project), qapu.add_device()
    qapu.call("post", f"/v1/projects/{project}/members", {"user": old.owner.user.pk, "role": "admin"})
    old.owner.call("patch", old.path, {"site": old.owner.call("post", "/v1/sites", {"name": "Field"})["id"]})
    old.schedule("stop", kind="cron", cron="0 6 * * *")
    old.answer = "hold"
    old.ask("stop")
    field.run()
    qapu.call("post", f"{old.path}/replace", {"new_device_id": new.id})
    qapu.work()
    assert [row["device_id"] for row in old.owner.rows("/v1/automations")] == [new.id]
    assert [row["command"] for row in qapu.rows(f"{new.path}/commands")] == ["stop"]


def test_a_buyer_inherits_no_plain_alarm_of_staffs_and_no_old_note_and_cannot_change_the_sellers_bill(qapu):
    device, buyer = install(qapu), qapu.add_person()
    seller = device.owner
    device.watch(OVER)
    seller.call(
        "post",
        f"{device.site_path}/contracts",
        {"tariff": seller.call("post", "/v1/tariffs", TARIFF)["id"], "power_kva": 9},
    )
    lockout = seller.call("post", f"{device.path}/lockouts", {"note": MARK})
    clear = f"{device.path}/lockouts/{lockout['id']}/clear"
    seller.call("post", clear)
    device.report(minutes(1), AE_TOT=100)
    qapu.wait(minutes=1)
    qapu.call("post", f"{device.path}/transfer", {"user": buyer.user.pk})
    buyer.call("patch", device.path, {"time_zone": "America/Los_Angeles"})
    qapu.work()
    device.report(minutes(5), VRMS_R=260)
    assert device.alarms() == []
    assert buyer.api.post(clear).status_code == 404
    assert seller.call("get", f"{device.site_path}/costs")["totals"][0]["amount"] == "310.00"


def test_an_installation_ends_earlier_invitations(qapu, device):
    code = qapu.call("post", f"{device.path}/invitations", {"email": "x@example.com", "role": "owner"})["code"]
    qapu.call("post", f"{device.path}/install", {"user": qapu.add_person().user.pk})
    assert qapu.add_person().api.post("/v1/invitations/accept", {"code": code}).status_code == 400


def test_revoking_an_operator_leaves_no_start_without_its_stop_and_no_alarm_open_and_the_owner_sees_what_they_did(qapu):
    device = install(qapu)
    owner, helper = device.owner, qapu.add_person((device, "operator"))
    owner.call("post", "/v1/automations", {"device_id": device.id, **DAILY})
    helper.call("post", "/v1/automations", {"device_id": device.id, **DAILY, "command": "stop", "cron": "0 12 * * *"})
    helper.call("post", "/v1/rule-groups", {"name": "x", "devices": [device.id], "rules": [OVER]})
    device.send(VRMS_R=260)
    qapu.work()
    trail = [
        row["facts"].get("path")
        for row in owner.rows(f"{device.path}/audit")
        if row["facts"].get("by") == helper.user.pk
    ]
    assert trail == ["/v1/rule-groups", "/v1/automations"]
    assert owner.call("get", device.path)["open_alarm_count"] == 1

    (grant,) = helper.rows(f"{device.path}/authorities")
    helper.call("delete", f"{device.path}/authorities/{grant['id']}")
    qapu.work()
    assert [(row["command"], row["author"]) for row in owner.rows("/v1/automations")] == [
        ("start", owner.user.pk),
        ("stop", owner.user.pk),
    ]
    assert owner.call("get", device.path)["open_alarm_count"] == 0
