import re

import pytest
from rest_framework.test import APIClient

from apps.accounts.models import User
from apps.api import throttles
from apps.core import redis_link
from apps.notifications.models import Message, PushToken
from tests.support.farm import PASSWORD, install

NEW = "another long password"


def log_in(person, password=PASSWORD, address="127.0.0.1", **more):
    return APIClient().post(
        "/v1/auth/login", {"username": person.user.username, "password": password, **more}, REMOTE_ADDR=address
    )


def phone(person, **more):
    return APIClient(headers={"Authorization": f"Bearer {log_in(person, **more).json()['token']}"})


def is_in(client):
    return client.get("/v1/me").status_code == 200


@pytest.fixture
def farmer(qapu):
    return qapu.add_person(password=PASSWORD)


def test_staff_create_a_user_whose_password_is_checked(qapu):
    assert "password" in qapu.api.post("/v1/users", {"username": "ayse", "password": "1234"}).json()["details"]
    body = {"username": "ayse", "password": PASSWORD}
    assert "is_staff" in qapu.api.post("/v1/users", body | {"is_staff": True}).json()["details"]
    user = User.objects.get(pk=qapu.call("post", "/v1/users", body)["id"])
    assert user.check_password(PASSWORD)
    assert not user.is_staff


def test_phones_are_listed_and_one_that_is_signed_out_gets_no_more_pushes(farmer):
    old, new = (phone(farmer, name=name) for name in ("old", "new"))
    old.post("/v1/push-tokens", {"token": "abc"})
    sessions = new.get("/v1/me/sessions").json()["results"]
    assert [(session["name"], session["is_current"]) for session in sessions] == [("old", False), ("new", True)]
    new.delete(f"/v1/me/sessions/{sessions[0]['id']}")
    assert not is_in(old)
    assert is_in(new)
    assert PushToken.objects.count() == 0
    assert new.post("/v1/auth/logout").status_code == 204
    assert not is_in(new)


def test_a_token_lives_on_while_it_is_used(qapu, farmer, clock):
    client, seen = phone(farmer), []
    for days in (29, 29, 31):
        clock.shift(days * 86400)
        seen.append(is_in(client))
    assert seen == [True, True, False]


def test_five_failures_lock_a_name_out_at_that_address_for_a_quarter_of_an_hour(farmer, clock):
    assert [log_in(farmer, "wrong").status_code for _ in range(5)] == [401] * 4 + [429]
    assert log_in(farmer).json()["code"] == "LOGIN_LOCKED"
    assert log_in(farmer, address="127.0.0.2").status_code == 200
    clock.shift(15 * 60 + 1)
    assert log_in(farmer).status_code == 200


def test_changing_the_password_needs_the_old_one_and_signs_the_other_phones_out(farmer):
    here, there = phone(farmer), phone(farmer)
    statuses = [
        here.post("/v1/me/password", {"password": old, "new_password": NEW}).status_code for old in ("wrong", PASSWORD)
    ]
    assert statuses == [400, 204]
    assert is_in(here)
    assert not is_in(there)
    assert log_in(farmer, NEW).status_code == 200


def test_a_mailed_code_resets_the_password_once_and_is_stored_nowhere(qapu, farmer, mailbox):
    client, anyone = phone(farmer), APIClient()
    for name in (farmer.user.email.upper(), "nobody"):
        assert anyone.post("/v1/auth/reset", {"username": name}).status_code == 204
    qapu.work()
    (mail,) = mailbox.mails
    body = {"code": mail.get_content().split()[-1], "new_password": NEW}
    assert [anyone.post("/v1/auth/reset/confirm", body).status_code for _ in range(2)] == [204, 400]
    assert not is_in(client)
    assert log_in(farmer, NEW).status_code == 200
    assert Message.objects.count() == 0


def test_without_a_mail_server_a_reset_says_so(farmer):
    assert APIClient().post("/v1/auth/reset", {"username": "x"}).json()["code"] == "NOT_CONFIGURED"


def test_the_profile_sets_the_language_and_what_is_muted_and_a_new_address_needs_the_password(qapu, farmer, mailbox):
    assert "password" in farmer.api.patch("/v1/me", {"email": "new@example.com"}).json()["details"]
    changes = {"email": "new@example.com", "language": "tr", "mutes": [{"channel": "email", "kind": "reset"}]}
    assert farmer.call("patch", "/v1/me", changes | {"password": PASSWORD}).items() >= changes.items()
    device = install(qapu, farmer)
    farmer.call("post", "/v1/rule-templates/frost", {"devices": [device.id]})
    for celsius in (0, 9):
        device.send(AT=celsius)
        qapu.work()
    assert [(mail["To"], mail["Subject"][:13]) for mail in mailbox.mails] == [("new@example.com", "Don tehlikesi")]
    assert len(farmer.inbox()) == 2


def test_deleting_an_account_leaves_nothing_personal_and_nothing_running(qapu, farmer):
    device, client = install(qapu, farmer, name="My well"), phone(farmer)
    farmer.call(
        "post",
        "/v1/automations",
        {"device_id": device.id, "name": "x", "command": "start", "kind": "cron", "cron": "0 6 * * *"},
    )
    farmer.call("post", "/v1/notes", {"device_id": device.id, "text": "mine"})
    assert [client.post("/v1/me/delete", {"password": given}).status_code for given in ("wrong", PASSWORD)] == [
        400,
        204,
    ]
    qapu.work()
    user = User.objects.get(pk=farmer.user.pk)
    assert not is_in(client)
    assert user.email == ""
    assert not user.is_active
    assert user.username == f"(deleted {user.pk})"
    assert [
        qapu.rows(path) for path in ("/v1/sites", "/v1/notes", "/v1/automations", f"{device.path}/authorities")
    ] == [[]] * 4
    assert qapu.call("get", device.path)["name"] == ""


def test_the_only_superuser_cannot_delete_their_account(qapu):
    User.objects.update(is_superuser=False)
    first, second = (qapu.add_person(password=PASSWORD, is_staff=True, is_superuser=True) for _ in range(2))
    assert first.api.post("/v1/me/delete", {"password": PASSWORD}).status_code == 204
    assert second.api.post("/v1/me/delete", {"password": PASSWORD}).json()["code"] == "LAST_SUPERUSER"


def test_a_projects_members_and_keys_reach_its_devices_by_their_role_until_they_are_removed(qapu, farmer):
    project = qapu.call("post", "/v1/projects", {"name": "Cooperative"})["id"]
    path, device, _ = f"/v1/projects/{project}", qapu.add_device(project=project), qapu.add_device()
    qapu.call("post", f"{path}/members", {"user": farmer.user.pk, "role": "admin"})
    worker = qapu.add_person((device, "viewer"))
    member = farmer.call("post", f"{path}/members", {"user": worker.user.pk, "role": "operator"})
    key = farmer.call("post", f"{path}/keys", {"name": "SCADA", "role": "viewer"})
    program = APIClient(headers={"Authorization": f"Bearer {key['token']}"})

    assert [(row["device_id"], row["role"]) for row in program.get("/v1/devices").json()["results"]] == [
        (device.id, "viewer")
    ]
    stop = (f"{device.path}/commands", {"command": "stop"})
    assert [client.post(*stop).status_code for client in (program, worker.api)] == [403, 201]
    assert [client.get(route).status_code for client, route in ((program, "/v1/me"), (worker.api, f"{path}/keys"))] == [
        403,
        403,
    ]

    worker.call("post", "/v1/automations", {"device_id": device.id, "name": "x", "command": "ping", "kind": "manual"})
    farmer.call("patch", f"{path}/members/{member['id']}", {"role": "viewer"})
    farmer.call("delete", f"{path}/keys/{key['id']}")
    qapu.work()
    assert worker.rows("/v1/automations") == []
    assert program.get("/v1/devices").status_code == 401


def test_an_app_that_polls_too_much_is_slowed_down_and_can_still_stop_its_pump(qapu, farmer, monkeypatch):
    device = install(qapu, farmer)
    monkeypatch.setattr(throttles, "PERSON", 3)
    last = [farmer.api.get("/v1/devices") for _ in range(4)][-1]
    assert last.status_code == 429
    assert last["Retry-After"] == "60"
    assert last.json()["code"] == "THROTTLED"
    assert farmer.api.post(f"{device.path}/commands", {"command": "stop"}).status_code == 201


def test_every_change_and_command_is_in_the_audit_trail_without_secrets(qapu, farmer):
    device = install(qapu, farmer)
    farmer.call("patch", device.path, {"ct_ratio": 40})
    farmer.api.patch(device.path, {"ct_ratio": -1})
    farmer.call("post", f"{device.path}/commands", {"command": "stop"})
    farmer.call("post", "/v1/me/password", {"password": PASSWORD, "new_password": NEW})
    trail = [(row["event"], row["facts"].get("fields")) for row in farmer.rows(f"{device.path}/audit")]
    assert trail[:3] == [
        ("audit.change.v1", {"command": "stop"}),
        ("api.command.requested.v1", None),
        ("audit.change.v1", {"ct_ratio": 40}),
    ]
    assert qapu.events("audit.change")[-1]["data"]["by"] == farmer.user.pk
    assert not re.search(f"{PASSWORD}|{NEW}", str(qapu.events("audit.change")))


def test_a_password_set_in_the_admin_signs_the_phones_out(farmer, admin_client):
    lost = phone(farmer)
    admin_client.post(f"/admin/accounts/user/{farmer.user.pk}/password/", {"password1": NEW, "password2": NEW})
    assert not is_in(lost)
    assert log_in(farmer, NEW).status_code == 200


def test_a_new_password_also_ends_pushes_to_a_phone_whose_login_has_expired(farmer, clock):
    phone(farmer).post("/v1/push-tokens", {"token": "lost"})
    clock.shift(31 * 86400)
    current = phone(farmer)
    current.post("/v1/push-tokens", {"token": "mine"})
    current.post("/v1/me/password", {"password": PASSWORD, "new_password": NEW})
    assert [row.token for row in PushToken.objects.all()] == ["mine"]


def test_a_password_cannot_be_guessed_at_while_redis_is_away(qapu, monkeypatch):
    person = qapu.add_person(password="a long enough password")
    monkeypatch.setattr(redis_link, "_paused_until", float("inf"))
    assert person.api.post("/v1/me/delete", {"password": "a guess"}).status_code == 429
