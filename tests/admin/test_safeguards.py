"""Ordinary slips in the admin, which must end in a question, a warning or a refusal."""

import re
import shlex
from uuid import uuid4

import pytest

from apps.accounts import groups
from apps.accounts.models import User
from apps.core import admin_actions
from apps.core.models import DeadLetter
from apps.devices import tokens
from apps.devices.models import Device, DeviceToken, Sim
from apps.finance.models import Contract
from apps.heartbeat.models import Connectivity
from apps.pipeline.models import CalibrationAssignment, CalibrationProfile
from tests.admin.test_pages import inline
from tests.admin.test_staff_groups import member_of
from tests.pumps.pages import edit, submit, text_of, values_of
from tests.support import farm as farms
from tests.support.farm import ICCID, ID, MARK
from tests.support.packets import minutes

DEVICES = "/admin/devices/device/"
NEW_PROFILE = "/admin/pipeline/calibrationprofile/add/"
SPARE_ROW = {"priority": 100, "is_active": True}


def token_in(response):
    return re.search(r"qd_[\w-]+", response.text)[0]


def add_profile(client, *rows, variable="VRMS"):
    form = {"name": "Meter", "variable": variable, "gain": "0,98", "offset": 0}
    return client.post(NEW_PROFILE, form | inline("assignments", *rows), follow=True).text


def test_a_reload_shows_the_same_token_until_another_replaces_it(qapu, device, admin_client):
    path = f"{DEVICES}{device.id}/token/"
    confirmed = values_of(admin_client.get(path))
    token = token_in(admin_client.post(path, confirmed))
    audited = qapu.events("audit.change")
    assert confirmed["token_seed"] not in str(audited)
    assert token_in(admin_client.post(path, confirmed)) == token
    assert qapu.events("audit.change") == audited
    assert tokens.valid().get().digest == tokens.digest(token)

    newer = token_in(admin_client.post(path, values_of(admin_client.get(path))))
    assert "has since been replaced" in admin_client.post(path, confirmed).text
    assert tokens.valid().get().digest == tokens.digest(newer)


def test_the_token_pages_curl_line_sends_a_packet_that_is_accepted(qapu, device, admin_client, settings):
    settings.QAPU_DEVICE_NETWORKS = []
    path = f"{DEVICES}{device.id}/token/"
    _, _, curl = admin_client.post(path, values_of(admin_client.get(path))).context["issued"][0]
    words = shlex.split(curl)
    assert qapu.post(words[-1].encode(), token=words[3].split()[-1]).status_code == 200


@pytest.mark.parametrize("action", ["issue_tokens", "revoke_tokens"])
def test_the_lists_token_actions_ask_first(qapu, device, admin_client, action):
    tokens.issue(Device.objects.get(), by="test")
    before = list(DeviceToken.objects.values()), qapu.events("audit.change")
    question = admin_client.post(DEVICES, {"action": action, "_selected_action": device.id, "index": 0})
    assert "has a token" in question.text
    assert (list(DeviceToken.objects.values()), qapu.events("audit.change")) == before


def test_select_all_confirms_only_the_rows_that_were_shown_and_not_too_many(qapu, device, admin_client, monkeypatch):
    everything = {"action": "issue_tokens", "_selected_action": device.id, "select_across": 1, "index": 0}
    question = admin_client.post(DEVICES, everything)
    qapu.add_device()
    assert [row[0].pk for row in admin_client.post(DEVICES, values_of(question)).context["issued"]] == [device.id]
    monkeypatch.setattr(admin_actions, "MAX_ROWS", 1)
    assert "Select at most 1 rows" in admin_client.post(DEVICES, everything, follow=True).text


def test_a_spare_assignment_row_is_ignored_and_the_fleet_must_be_asked_for(device, admin_client):
    assert "It would apply to nothing" in add_profile(admin_client, SPARE_ROW)
    assert "Either choose a device" in add_profile(admin_client, SPARE_ROW | {"priority": 5})
    assert "Either choose a device" in add_profile(admin_client, SPARE_ROW | {"device": device.id, "every_device": 1})
    add_profile(admin_client, SPARE_ROW | {"device": device.id}, SPARE_ROW)
    assert CalibrationAssignment.objects.values_list("device", "profile__gain").get() == (device.id, 0.98)


def test_a_fleet_wide_profile_saves_unchanged_and_one_switched_off_says_so(qapu, admin_client):
    add_profile(admin_client, SPARE_ROW | {"every_device": "on"})
    path = f"/admin/pipeline/calibrationprofile/{CalibrationProfile.objects.get().pk}/change/"
    edit(admin_client, path, **{"assignments-0-is_active": []})
    assert CalibrationAssignment.objects.get().device is None
    assert "has no active assignment" in text_of(admin_client)


@pytest.mark.parametrize(
    ("variable", "warnings"),
    [("VRMS_A", ["Qapu works VRMS_A out"]), ("AT", ["has sent AT lately"]), ("VRMS", []), ("IRMS_A", [])],
)
def test_a_profile_on_what_its_devices_do_not_send_gets_a_warning(device, admin_client, variable, warnings):
    device.send(VRMS=[230, 231, 229], IRMS_A=10)
    page = add_profile(admin_client, SPARE_ROW | {"device": device.id}, variable=variable)
    assert re.findall(r"Qapu works \w+ out|has sent \w+ lately", page) == warnings


def test_a_recompute_that_ends_before_it_starts_is_refused(device, admin_client):
    days = {"first_day": "15.07.2026", "last_day": "14.07.2026"}
    assert "before the first" in admin_client.post(f"{DEVICES}{device.id}/recompute/", days).text


def test_the_only_superuser_stays_one(qapu, admin_client, admin_user):
    User.objects.exclude(pk=admin_user.pk).update(is_superuser=False)
    page = f"/admin/accounts/user/{admin_user.pk}/change/"
    for box in ("is_active", "is_staff", "is_superuser"):
        assert "the only superuser" in admin_client.post(page, values_of(admin_client.get(page)) | {box: []}).text
    assert "the only superuser" in admin_client.post(page.replace("change", "delete"), {"post": "yes"}).text
    qapu.add_person(is_staff=True, is_superuser=True)
    edit(admin_client, page, is_superuser=[])
    assert not User.objects.get(pk=admin_user.pk).is_superuser


def test_a_transfer_has_its_own_page_which_lists_what_it_ends(qapu, admin_client):
    farm = farms.build(qapu)
    buyer = farm.outsider.user
    path = f"/admin/devices/authority/transfer/?device={farm.device.id}&user={buyer.pk}"
    grant = {"device": farm.device.id, "user": buyer.pk, "role": "owner"}
    assert path.replace("&", "&amp;") in admin_client.post("/admin/devices/authority/add/", grant).text
    question = admin_client.get(path)
    effects = {str(label): names for label, names in question.context["effects"]}
    assert len(effects.pop("Roles that end")) == 3
    assert effects.pop("Members who lose the pump") == [str(farm.member.user)]
    assert all(MARK.lower() in names[0].lower() for names in effects.values())
    assert len(effects) == 7

    admin_client.post(path, {"shown_owner": farm.viewer.user.pk})
    assert not buyer.authorities.exists()
    admin_client.post(path, values_of(question))
    assert list(Device.objects.get().authorities.values_list("user", "role")) == [(buyer.pk, "owner")]


def test_a_deletion_gives_the_real_reason_against_it_or_warns_of_changed_bills(qapu, admin_client):
    owner = farms.build(qapu).owner.user
    for page, row, expected in [
        ("devices/authority", owner.authorities.get().pk, "Ownership ends only by a transfer."),
        ("telemetry/variable", "VRMS", "It is built into Qapu."),
        ("finance/tariff", ID, f"It is in use. Contract: {MARK} site"),
        ("devices/site", ID, "The site&#x27;s energy loses its price"),
        ("finance/contract", ID, "This changes past bills."),
        ("finance/tariffversion", ID, "Sites with a contract for this tariff: 1."),
        ("billing/price", ID, "members&#x27; balances"),
    ]:
        text = admin_client.post(f"/admin/{page}/", {"action": "delete_selected", "_selected_action": row}).text
        assert expected in text
        assert "permission" not in text
    assert "past bills" not in admin_client.post(f"/admin/finance/contract/{ID}/delete/", {"post": 1}, follow=True).text
    assert not Contract.objects.exists()


def test_a_missing_permission_is_named_as_the_reason_and_nothing_is_deleted(qapu, client):
    site = farms.install(qapu).site
    member_of(groups.OPERATORS, qapu, client)
    page = client.post(f"/admin/devices/site/{site}/delete/", {"post": "yes"})
    assert re.search(r"Placement: .*\. You lack the permission to delete these\.", page.text)


def test_a_spare_sim_is_deleted_with_its_connection(db, admin_client):
    Connectivity.objects.create(sim=Sim.objects.create(iccid=ICCID), state="offline", since=minutes(0))
    submit(admin_client, f"/admin/devices/sim/{ICCID}/delete/", post="yes")
    assert not Sim.objects.exists()


def test_an_uncounted_list_offers_all_its_pages_without_a_number(qapu, admin_client, monkeypatch):
    DeadLetter.objects.create(queue="qapu.dlq.email", trace_id=uuid4(), envelope={}, error_message="KeyError: 'x'")
    assert "all pages" not in text_of(admin_client, "/admin/core/deadletter/")
    monkeypatch.setattr("apps.core.admin.DeadLetterAdmin.list_per_page", 1)
    text = text_of(admin_client, "/admin/core/deadletter/")
    assert "Select the rows of all pages" in text
    assert "99999" not in text
    assert "KeyError" not in text
