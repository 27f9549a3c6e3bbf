"""SMS codes: what they open, and what keeps them from being guessed, abused or used to find accounts."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from rest_framework.test import APIClient

from apps.accounts.models import User
from apps.codes.models import Counter, PhoneCode
from apps.core import redis_link
from apps.core.models import OutboxMessage
from apps.ops.tasks import expire
from tests.signup.conftest import NUMBER, OTHER_NUMBER
from tests.support.farm import PASSWORD, install

NEW = "another long password"


def another(code):
    return f"{(int(code) + 1) % 1_000_000:06}"


def test_a_code_logs_in_once(farmer, handset):
    code = handset.get_code()
    token = handset.log_in(code).json()["token"]
    assert APIClient().get("/v1/me", HTTP_AUTHORIZATION=f"Bearer {token}").json()["id"] == farmer.user.pk
    assert handset.log_in(code).json()["field_codes"] == {"sms_code": "WRONG_CODE"}


def test_a_code_ends_after_ten_minutes_or_with_the_next_one(qapu, farmer, handset):
    first, second = handset.get_code(), handset.get_code()
    assert first == second or handset.log_in(first).status_code == 400
    qapu.wait(minutes=10)
    assert handset.log_in(second).status_code == 400


@pytest.mark.parametrize(("guesses", "status"), [(4, 200), (5, 400)])
def test_five_wrong_guesses_end_a_code_from_any_address_and_under_any_key(farmer, handset, guesses, status):
    code = handset.get_code()
    for number in range(guesses):
        handset.log_in(another(code), address=f"127.0.1.{number}", headers={"Idempotency-Key": "key"})
    assert handset.log_in(code).status_code == status


def test_a_repeated_login_gives_its_token_only_while_the_code_would_last(farmer, handset, clock):
    code, key = handset.get_code(), {"Idempotency-Key": "1"}
    first = handset.log_in(code, headers=key).json()
    assert handset.log_in(code, headers=key).json() == first
    clock.shift(600)
    assert handset.log_in(code, headers=key).json().get("code") == "KEY_REUSED"


def test_an_address_without_guesses_cannot_go_on_guessing_at_a_stored_login(farmer, handset):
    code, key = handset.get_code(), {"Idempotency-Key": "1"}
    handset.log_in(code, headers=key)
    for _ in range(30):
        handset.log_in(another(code), address="127.0.0.2", headers=key)
    assert handset.log_in(code, address="127.0.0.2", headers=key).status_code == 429


def test_a_code_is_stored_nowhere_and_a_retry_sends_the_same_one(qapu, farmer, handset):
    handset.post("code", {"phone": NUMBER})
    (job,) = OutboxMessage.objects.all()
    code = handset.last_code()
    job.save()  # as if its worker had died just after sending
    assert handset.texts() == [f"Your Qapu code is {code}. Tell it to nobody."] * 2
    assert not re.search(rf"(?<![\w.]){code}\b", str([job.envelope["data"], list(PhoneCode.objects.values("seed"))]))


@pytest.mark.parametrize(("path", "field"), [("code", "phone"), ("reset", "username")])
def test_a_known_and_an_unknown_number_get_the_same_replies_for_the_same_work(farmer, other_handset, path, field):
    def ask(number):
        with CaptureQueriesContext(connection) as queries:
            replies = [other_handset.post(path, {field: number}) for _ in range(6)]
        return [(reply.status_code, reply.content) for reply in replies], len(queries)

    known = ask(NUMBER)
    assert ask(OTHER_NUMBER) == known
    assert [status for status, _ in known[0]] == [204] * 5 + [429]
    assert other_handset.texts() == []


def test_the_unsent_code_of_a_stranger_opens_nothing(handset, monkeypatch):
    monkeypatch.setattr("apps.codes.phone_codes._digits", lambda code: "123456")  # a lucky guess
    handset.post("code", {"phone": NUMBER})
    assert handset.log_in("123456").status_code == 400


def test_a_number_gets_five_codes_an_hour_and_ten_a_day_without_redis_too(farmer, handset, clock, monkeypatch):
    monkeypatch.setattr(redis_link, "_paused_until", float("inf"))
    accepted = []
    for hours in (1, 1, 22, 0):
        replies = [handset.post("code", {"phone": NUMBER}, f"127.0.1.{number}") for number in range(6)]
        accepted.append(sum(reply.status_code == 204 for reply in replies))
        clock.shift(hours * 3600)
    assert accepted == [5, 5, 0, 5]
    assert replies[-1]["Retry-After"] == "3600"
    assert replies[-1].json()["code"] == "THROTTLED"


@pytest.mark.parametrize(("path", "more", "usual"), [("code", {}, 204), ("login/code", {"sms_code": "1"}, 400)])
def test_an_address_has_thirty_requests_and_thirty_wrong_guesses_an_hour(handset, path, more, usual):
    statuses = [handset.post(path, {"phone": f"053200000{number:02}", **more}).status_code for number in range(31)]
    assert statuses == [usual] * 30 + [429]
    assert handset.post(path, {"phone": NUMBER, **more}, "127.0.0.2").status_code == usual


def test_the_days_total_counts_only_sms_that_go_out_and_alerts_the_operator(qapu, farmer, handset, settings):
    settings.QAPU_ACCOUNT_SMS_A_DAY = 2
    numbers = [OTHER_NUMBER] * 3 + [NUMBER] * 3 + [OTHER_NUMBER]
    assert [handset.post("code", {"phone": number}).status_code for number in numbers] == [204] * 5 + [429] * 2
    assert [event["data"] for event in qapu.events("account.sms_limit.reached")] == [{"kind": "codes", "limit": 2}]


def test_no_code_or_invitation_goes_abroad(qapu, farmer, handset, netgsm, settings):
    settings.QAPU_OPEN_REGISTRATION = True
    abroad = {"phone": "+4915123456789"}
    replies = [
        handset.post("code", abroad),
        handset.post("reset", {"username": abroad["phone"]}),
        farmer.api.post("/v1/me/phone", abroad),
        farmer.api.post(f"{install(qapu, farmer).path}/invitations", abroad | {"role": "viewer"}),
        qapu.api.post(f"{qapu.add_device().path}/install", abroad),
    ]
    qapu.work()
    assert [list(reply.json()["field_codes"].values()) for reply in replies] == [["NOT_SERVED"]] * 5
    assert netgsm.texts == []


def test_without_a_provider_every_route_that_needs_an_sms_says_so(qapu, device, mailbox):
    replies = [
        APIClient().post("/v1/auth/code", {"phone": NUMBER}),
        APIClient().post("/v1/auth/reset", {"username": NUMBER}),
        qapu.api.post("/v1/me/phone", {"phone": NUMBER}),
        qapu.api.post(f"{device.path}/install", {"phone": NUMBER}),
    ]
    assert [reply.json()["code"] for reply in replies] == ["NOT_CONFIGURED"] * 4


@pytest.mark.parametrize("by", ["number", "name"])
def test_an_sms_code_resets_the_password_and_outlasts_one_that_is_too_weak(farmer, handset, mailbox, by):
    handset.post("reset", {"username": "0532 000 00 00" if by == "number" else farmer.user.username})
    body = {"phone": NUMBER, "code": handset.last_code()}
    statuses = [handset.post("reset/confirm", body | {"new_password": new}).status_code for new in ("1", NEW, NEW)]
    assert statuses == [400, 204, 400]
    assert handset.post("login", {"username": "532 000 0000", "password": NEW}).status_code == 200


def test_the_operator_learns_of_a_reset_that_nothing_can_carry(qapu, handset, mailbox):
    user = qapu.add_person(email="", phone=NUMBER).user
    handset.post("reset", {"username": user.username})
    assert handset.texts() == []
    assert [event["data"] for event in qapu.events("account.reset.impossible")] == [{"user": user.pk}]


def test_three_reset_mails_an_hour_carry_the_link_without_redis_too(qapu, mailbox, settings, monkeypatch):
    settings.QAPU_APP_URL = "https://app.example"
    user = qapu.add_person().user
    with monkeypatch.context() as outage:
        outage.setattr(redis_link, "_paused_until", float("inf"))
        for _ in range(4):
            APIClient().post("/v1/auth/reset", {"username": user.username})
    qapu.work()
    assert len(mailbox.mails) == 3
    code = mailbox.mails[0].get_content().partition("https://app.example/reset#code=")[2].strip()
    assert APIClient().post("/v1/auth/reset/confirm", {"code": code, "new_password": NEW}).status_code == 204


@pytest.mark.parametrize("fields", [{"is_staff": True}, {"is_active": False}, {"phone_status": "on_record"}])
def test_no_code_opens_the_account_of_staff_an_inactive_one_or_one_whose_number_is_unproved(farmer, handset, fields):
    code = handset.get_code()
    User.objects.filter(pk=farmer.user.pk).update(**fields)
    assert handset.log_in(code).json()["code"] == "NO_ACCOUNT"
    handset.post("reset", {"username": NUMBER})
    assert len(handset.texts()) == 1


@pytest.mark.parametrize("digits", ["532", "533"])
def test_all_spellings_of_a_known_or_unknown_number_share_one_lock_out(farmer, handset, digits):
    names = [f"{prefix}{digits}0000000" for prefix in ("", "0", "+90", "0090", "0 ")]
    statuses = [handset.post("login", {"username": name, "password": "wrong"}).status_code for name in names]
    assert statuses == [401] * 4 + [429]


def test_a_number_on_record_gets_alarms_but_neither_logs_in_nor_receives_invitations(qapu, handset):
    person = qapu.add_person(phone=NUMBER, password=PASSWORD)
    other = install(qapu)
    other.owner.call("post", f"{other.path}/invitations", {"phone": NUMBER, "role": "viewer"})
    assert {"name": "sms", "state": "ready"} in person.rows("/v1/channels")
    assert handset.post("login", {"username": NUMBER, "password": PASSWORD}).status_code == 401
    assert person.rows("/v1/me/invitations") == []
    assert handset.verify_for(person).json()["phone_status"] == "verified"
    assert len(person.rows("/v1/me/invitations")) == 1


def test_a_changed_number_needs_the_password_and_counts_for_nothing_until_it_is_verified(farmer, other_handset):
    assert farmer.call("patch", "/v1/me", {"phone": "0532 000 00 00"})["phone_status"] == "verified"
    assert "password" in farmer.api.patch("/v1/me", {"phone": OTHER_NUMBER}).json()["details"]
    profile = farmer.call("patch", "/v1/me", {"phone": "0533 000 00 00", "password": PASSWORD})
    assert (profile["phone"], profile["phone_status"]) == (OTHER_NUMBER, "unverified")
    farmer.user.refresh_from_db()
    assert {"name": "sms", "state": "no_address"} in farmer.rows("/v1/channels")
    assert other_handset.verify_for(farmer).json()["phone_status"] == "verified"


def test_no_save_carries_a_verification_over_to_another_number(farmer):
    farmer.user.phone = OTHER_NUMBER
    farmer.user.save()
    assert not User.objects.with_phone(OTHER_NUMBER).exists()


def test_a_verified_number_has_one_account(qapu, farmer, handset):
    assert handset.verify_for(qapu.add_person(password=PASSWORD)).json()["code"] == "PHONE_TAKEN"
    assert handset.register().json()["code"] == "PHONE_TAKEN"


def test_old_codes_and_counters_are_deleted(qapu, farmer, handset, clock):
    handset.get_code()
    clock.shift(86401)
    expire()
    assert not PhoneCode.objects.exists()
    assert not Counter.objects.exists()
