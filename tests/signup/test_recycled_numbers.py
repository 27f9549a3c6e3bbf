"""A carrier gives an unused number to a new customer, who must get nothing of its former holder's."""

from datetime import timedelta

import pytest

from apps.accounts.models import User
from apps.core.envelope import Cause
from apps.notifications import composing
from apps.notifications.models import Kind
from tests.signup.conftest import NUMBER
from tests.support.farm import PASSWORD

NEW = "another long password"
WITHOUT_DETAILS = "Qapu has an alarm or a message for you. Open the app to see it."


def send_news(qapu, user):
    fields = {"subject": "North well", "note": "Dry"}
    message = composing.notify(user, "sms", Kind.REMINDER, fields, key=str(user.messages.count()), cause=Cause())
    qapu.wait(minutes=1)
    message.refresh_from_db()
    return message


@pytest.mark.parametrize(
    ("path", "field", "more"), [("login/code", "sms_code", {}), ("reset/confirm", "code", {"new_password": NEW})]
)
def test_a_number_that_may_have_changed_hands_needs_the_holders_name(farmer, handset, clock, path, field, more):
    def send(code, **name):
        return handset.post(path, {"phone": NUMBER, field: code, **more, **name})

    clock.shift(timedelta(days=181))
    code = handset.get_code()
    assert send(code, full_name=" ").json()["code"] == "NUMBER_OUTDATED"
    User.objects.filter(pk=farmer.user.pk).update(first_name="Ali Can", last_name="Işık")
    assert send(code).json()["code"] == "NAME_NEEDED"
    assert send(code, full_name="Veli Kaya").json()["field_codes"] == {"full_name": "WRONG_NAME"}
    assert send(code, full_name="Ali Can Işık").json()["field_codes"] == {field: "WRONG_CODE"}
    assert send(handset.get_code(), full_name="alican ISIK").status_code < 300
    clock.shift(timedelta(days=179))
    assert send(handset.get_code()).status_code < 300


def test_an_account_that_is_not_used_gets_sms_without_details_until_it_is(qapu, farmer, handset, clock):
    clock.shift(timedelta(days=179))
    send_news(qapu, farmer.user)
    clock.shift(timedelta(days=2))
    assert send_news(qapu, farmer.user).body == WITHOUT_DETAILS
    assert handset.post("login", {"username": NUMBER, "password": PASSWORD}).status_code == 200
    send_news(qapu, farmer.user)
    assert handset.texts() == ["North well: Dry", WITHOUT_DETAILS, "North well: Dry"]


def test_an_app_that_stays_logged_in_keeps_the_sms_complete(qapu, farmer, handset, clock):
    token = handset.log_in(handset.get_code()).json()["token"]
    farmer.api.force_authenticate(None)
    farmer.api.credentials(HTTP_AUTHORIZATION=f"Bearer {token}")
    for _ in range(8):
        clock.shift(timedelta(days=25))
        farmer.call("get", "/v1/me")
    clock.shift(timedelta(days=179))
    assert send_news(qapu, farmer.user).body == "North well: Dry"


def test_a_number_that_staff_entered_needs_no_app(qapu, handset, clock):
    person = qapu.add_person(phone=NUMBER)
    clock.shift(timedelta(days=400))
    send_news(qapu, person.user)
    assert handset.texts() == ["North well: Dry"]


def test_a_new_holder_takes_a_number_over_only_by_saying_so_and_only_after_its_proof_has_lapsed(
    qapu, farmer, handset, clock, settings
):
    settings.QAPU_OPEN_REGISTRATION = True
    assert handset.register(is_new_holder=True).json()["details"] == {"may_be_taken_over": False}
    clock.shift(timedelta(days=181))
    assert handset.register().json()["details"] == {"may_be_taken_over": True}
    assert handset.account() == farmer.user

    assert handset.register(is_new_holder=True).json()["id"] == handset.account().pk != farmer.user.pk
    farmer.user.refresh_from_db()
    assert send_news(qapu, farmer.user).status == "no_address"
    assert f"Your login name is {farmer.user.username}." in farmer.user.messages.get(channel="inbox").body
    assert len(qapu.events("account.number.taken")) == 1


def test_a_registration_that_fails_takes_no_number(farmer, handset, clock, settings):
    settings.QAPU_OPEN_REGISTRATION = True
    clock.shift(timedelta(days=181))
    assert handset.register(is_new_holder=True, password="1").status_code == 400
    assert handset.account() == farmer.user


@pytest.mark.parametrize(("is_new_holder", "status"), [(False, "on_record"), (True, "unverified")])
def test_a_number_on_record_can_be_shared_or_taken_over(qapu, handset, is_new_holder, status):
    former, person = qapu.add_person(phone=NUMBER), qapu.add_person(password=PASSWORD)
    assert handset.verify_for(person, is_new_holder=is_new_holder).json()["phone_status"] == "verified"
    assert User.objects.get(pk=former.user.pk).phone_status == status


def test_a_device_that_is_installed_for_the_number_does_not_go_to_an_unused_account(qapu, farmer, handset):
    long_ago = farmer.user.date_joined - timedelta(days=181)
    User.objects.filter(pk=farmer.user.pk).update(phone_proof_time=long_ago, last_use_time=long_ago)
    device = qapu.add_device()
    assert qapu.api.post(f"{device.path}/install", {"phone": NUMBER}).status_code == 202
    assert not farmer.user.authorities.exists()
    assert handset.register(is_new_holder=True).status_code == 201
    assert handset.account().authorities.get().device_id == device.id
