"""Labels, and installing a device for a phone number."""

import re

import pytest
import segno
from django.contrib.auth.models import Group

from apps.accounts import groups
from apps.claims.models import Label
from apps.devices.models import Ownership
from apps.handovers import people
from tests.signup.conftest import NUMBER, OTHER_NUMBER
from tests.support.farm import PASSWORD, install


def issue(qapu, device):
    return qapu.call("post", f"{device.path}/claim-code")["code"]


def claim(person, code, **options):
    return person.api.post("/v1/claims", {"code": code}, **options)


@pytest.fixture
def technician(qapu):
    person = qapu.add_person(is_staff=True, password=PASSWORD)
    person.user.groups.add(Group.objects.get(name=groups.TECHNICIANS))
    return person


def test_the_newest_code_makes_its_holder_the_owner_once(qapu, device):
    old, code = issue(qapu, device), issue(qapu, device)
    assert code.replace("-", "") not in str(list(Label.objects.values())).upper().replace("-", "")
    person = qapu.add_person()
    assert claim(person, old).status_code == 400
    assert claim(person, code.lower().replace("-", " ")).json()["role"] == "owner"
    assert claim(qapu.add_person(), code).json()["field_codes"] == {"code": "DOES_NOT_EXIST"}
    assert qapu.api.post(f"{device.path}/claim-code").json()["code"] == "HAS_OWNER"


@pytest.mark.parametrize("how", ["install", "transfer", "swap"])
def test_a_label_does_not_work_again_when_a_later_owner_leaves(qapu, device, how):
    code, owner = issue(qapu, device), qapu.add_person()
    if how == "swap":
        qapu.call("post", f"{install(qapu, owner).path}/replace", {"new_device_id": device.id})
    else:
        qapu.call("post", f"{device.path}/{how}", {"user": owner.user.pk})
    people.delete_account(owner.user)
    assert claim(qapu.add_person(), code).status_code == 400


def test_a_person_has_ten_wrong_guesses_an_hour_and_they_leave_the_key_free(qapu, device, clock):
    code, person, key = issue(qapu, device), qapu.add_person(), {"Idempotency-Key": "key"}
    statuses = [claim(person, f"wrong {n}", REMOTE_ADDR=f"127.0.1.{n}", headers=key).status_code for n in range(10)]
    assert statuses == [400] * 10
    assert claim(person, code).status_code == 429
    clock.shift(3600)
    assert claim(person, code, headers=key).status_code == 201


def test_a_label_is_all_that_a_number_needs_to_register(qapu, device, handset):
    assert handset.post("code", {"phone": NUMBER, "code": "wrong"}).status_code == 400
    assert handset.register(code=issue(qapu, device)).status_code == 201
    assert Ownership.objects.get().owner == handset.account()


def test_one_label_sends_twenty_codes_a_day(qapu, device, handset):
    code = issue(qapu, device)
    statuses = [handset.post("code", {"phone": f"053200000{n:02}", "code": code}).status_code for n in range(21)]
    assert statuses == [204] * 20 + [429]


def test_a_technician_cannot_take_a_device_for_themself(device, technician, handset):
    assert claim(technician, issue(technician, device)).json()["code"] == "GRANT_TO_SELF"
    technician.call("post", f"{device.path}/install", {"phone": NUMBER})
    handset.verify_for(technician)
    technician.user.refresh_from_db()
    (invitation,) = technician.rows("/v1/me/invitations")
    assert technician.api.post("/v1/invitations/accept", {"code": invitation["code"]}).status_code == 409
    assert technician.api.post(f"{device.path}/install", {"phone": NUMBER}).status_code == 400


def test_installing_for_a_verified_number_makes_its_account_the_owner(device, technician, farmer):
    assert technician.api.post(f"{device.path}/install", {"phone": "0532 000 00 00"}).status_code == 200
    assert farmer.call("get", device.path)["role"] == "owner"


@pytest.mark.parametrize("with_label", [False, True])
def test_a_device_waits_for_its_number_with_its_history_and_for_no_other(qapu, device, technician, handset, with_label):
    squatter, code = qapu.add_person(phone=NUMBER), issue(qapu, device)
    technician.call("post", f"{device.path}/install", {"phone": OTHER_NUMBER})
    assert technician.api.post(f"{device.path}/install", {"phone": NUMBER, "since": "2026-01-01"}).status_code == 202
    assert [row["phone"] for row in qapu.rows(f"{device.path}/invitations")] == [NUMBER]
    assert claim(squatter, code).json()["code"] == "RESERVED"
    people.delete_account(technician.user)
    assert len(handset.texts()) == 1
    qapu.clock.shift(100 * 86400)
    handset.register(**({"code": code} if with_label else {}))
    owned = Ownership.objects.get()
    assert owned.owner == handset.account()
    assert owned.start_time.isoformat() == "2025-12-31T21:00:00+00:00"


def test_a_date_that_could_never_be_accepted_is_refused_at_once(qapu, device, handset):
    reply = qapu.api.post(f"{device.path}/install", {"phone": NUMBER, "since": "2099-01-01"})
    assert reply.json()["field_codes"] == {"since": "IN_FUTURE"}


def test_the_admin_prints_labels_only_for_devices_that_need_one(qapu, device, technician, client, settings):
    settings.QAPU_APP_URL = "https://app.example"
    labelled, owned = qapu.add_device(), install(qapu)
    on_the_wall = issue(qapu, labelled)
    client.force_login(technician.user)
    chosen = {"action": "print_labels", "_selected_action": [device.id, labelled.id, owned.id]}
    page = client.post("/admin/devices/device/", chosen).text
    (code,) = re.findall(r'class="code">(.*?)<', page)
    assert segno.make_qr(f"https://app.example/claim#code={code}", error="q").svg_inline(omitsize=True) in page
    assert claim(qapu.add_person(), code).json()["device_id"] == device.id
    assert claim(qapu.add_person(), on_the_wall).status_code == 201


def test_the_admin_installs_for_a_number(device, technician, farmer, client):
    client.force_login(technician.user)
    page = f"/admin/devices/device/{device.id}/install/"
    assert "not a phone number" in client.post(page, {"phone": "0532"}).text
    client.post(page, {"phone": "0532 000 00 00"})
    assert Ownership.objects.get().owner == farmer.user
