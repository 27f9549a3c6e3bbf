"""Making an account, and invitations by phone number."""

import pytest

from apps.accounts.models import Project, User
from apps.devices import ownership
from apps.devices.models import Device
from apps.devices.names import name_of
from tests.signup.conftest import NUMBER
from tests.support.farm import PASSWORD, install


@pytest.fixture
def cooperative(qapu):
    """A project's admin, with the path of its invitations."""
    admin, project = qapu.add_person(), Project.objects.create(name="Cooperative")
    project.members.create(user=admin.user, role="admin")
    admin.path = f"/v1/projects/{project.pk}/invitations"
    return admin


def invite(device, role="operator"):
    return device.owner.call("post", f"{device.path}/invitations", {"phone": "0532 000 00 00", "role": role})


def test_a_stranger_registers_only_if_the_operator_has_opened_registration(handset, settings):
    handset.post("code", {"phone": NUMBER})
    assert handset.texts() == []
    settings.QAPU_OPEN_REGISTRATION = True
    body = {"phone": "0532 000 00 00", "sms_code": handset.get_code(), "password": PASSWORD, "first_name": "Ayşe"}
    settings.QAPU_OPEN_REGISTRATION = False
    assert handset.post("register", body).json()["field_codes"] == {"code": "REQUIRED"}
    settings.QAPU_OPEN_REGISTRATION = True
    assert handset.log_in(body["sms_code"]).json()["code"] == "NO_ACCOUNT"
    user = handset.post("register", body).json()
    assert (user["phone"], user["first_name"]) == (NUMBER, "Ayşe")
    assert "5320000000" not in user["username"]
    assert handset.post("login", {"username": "05320000000", "password": PASSWORD}).status_code == 200


def test_open_registration_needs_a_proved_number(handset, settings):
    settings.QAPU_OPEN_REGISTRATION = True
    bodies = [{"username": "ayse"}, {"phone": NUMBER}, {"phone": NUMBER, "sms_code": "000000"}]
    errors = [handset.post("register", body | {"password": PASSWORD}).json()["field_codes"] for body in bodies]
    assert errors == [{"code": "REQUIRED"}, {"sms_code": "REQUIRED"}, {"sms_code": "WRONG_CODE"}]


def test_nobody_takes_another_persons_number_as_their_login_name(qapu, handset):
    body = {"code": invite(install(qapu))["code"], "username": "05330000000", "password": PASSWORD}
    assert handset.post("register", body).json()["field_codes"] == {"username": "PHONE_NUMBER"}


def test_an_invited_number_registers_with_its_roles_and_decides_on_a_sale_itself(qapu, handset, cooperative):
    shared, for_sale = install(qapu), install(qapu)
    invite(shared, "viewer")
    invite(shared)
    invite(for_sale, "owner")
    cooperative.call("post", cooperative.path, {"phone": NUMBER, "role": "member"})
    assert handset.texts() == ["You have an invitation. Open the Qapu app with this number."] * 2
    assert handset.register().status_code == 201
    user = handset.account()
    assert list(user.authorities.values_list("device", "role")) == [(shared.id, "operator")]
    assert user.memberships.get().role == "member"
    assert ownership.owner_of(Device(pk=for_sale.id)) == for_sale.owner.user


def test_a_number_gets_three_invitation_sms_a_day_and_the_sender_is_told_of_the_rest(qapu, handset):
    device = install(qapu)
    assert [invite(device)["is_sent"] for _ in range(4)] == [True] * 3 + [False]


def test_invitations_and_installations_go_on_without_an_sms_once_the_days_total_is_used_up(qapu, handset, settings):
    settings.QAPU_ACCOUNT_SMS_A_DAY = 1
    assert [invite(install(qapu))["is_sent"] for _ in range(2)] == [True, False]
    assert qapu.api.post(f"{qapu.add_device().path}/install", {"phone": NUMBER}).status_code == 202
    assert len(handset.texts()) == 1


def test_an_inviter_who_passes_a_code_on_cannot_have_that_accounts_reset_mailed_to_themself(qapu, handset, mailbox):
    device = install(qapu)
    invitation = device.owner.call("post", f"{device.path}/invitations", {"email": "me@example.com", "role": "viewer"})
    assert handset.register(code=invitation["code"]).json()["email"] == ""
    handset.post("reset", {"username": "me@example.com"})
    qapu.work()
    assert not any("password" in mail["Subject"] for mail in mailbox.mails)


def test_a_role_shows_a_strangers_name_and_bills_them_only_once_they_accept_it(qapu):
    device, stranger = install(qapu), qapu.add_person(first_name="Veli")
    roles, start = f"{device.path}/authorities", {"command": "start", "for_user": stranger.user.pk}

    role = device.owner.call("post", roles, {"user": stranger.user.pk, "role": "viewer"})

    assert (role["user_name"], role["is_accepted"]) == (None, False)
    assert [row["device_id"] for row in stranger.rows("/v1/devices")] == [device.id]
    assert device.owner.api.post(f"{device.path}/commands", start).json()["field_codes"].keys() == {"for_user"}
    device.owner.call("post", f"{roles}/accept")
    assert device.owner.rows(roles)[1]["user_name"] is None
    stranger.call("post", f"{roles}/accept")
    assert device.owner.rows(roles)[1]["user_name"] == "Veli"
    assert device.owner.api.post(f"{device.path}/commands", start).status_code == 201


def test_a_projects_admin_adds_by_id_only_those_who_share_something_with_them(qapu, cooperative):
    device, person = install(qapu, cooperative), qapu.add_person()
    cooperative.call("post", f"{device.path}/authorities", {"user": person.user.pk, "role": "viewer"})
    request = cooperative.path.replace("invitations", "members"), {"user": person.user.pk, "role": "member"}
    assert cooperative.api.post(*request).json()["code"] == "STRANGER"
    person.call("post", f"{device.path}/authorities/accept")
    assert cooperative.api.post(*request).status_code == 201


def test_registering_with_a_code_accepts_no_other_invitation_to_the_number(qapu, handset):
    wanted, other = install(qapu), install(qapu)
    invite(other)
    assert handset.register(code=invite(wanted)["code"]).status_code == 201
    assert list(handset.account().authorities.values_list("device", flat=True)) == [wanted.id]
    assert len(other.owner.rows(f"{other.path}/invitations")) == 1


def test_an_owner_gives_roles_to_twenty_strangers_a_day(qapu):
    device, known = install(qapu), qapu.add_person()
    strangers = User.objects.bulk_create(User(username=f"stranger{number}") for number in range(21))
    known.user.authorities.create(device_id=install(qapu, device.owner).id, role="viewer")

    def give(giver, user):
        return giver.api.post(f"{device.path}/authorities", {"user": user.pk, "role": "viewer"}).status_code

    assert [give(device.owner, user) for user in strangers] == [201] * 20 + [429]
    assert give(device.owner, known.user) == 201
    assert give(qapu, strangers[-1]) == 201


def test_without_a_channel_an_invitation_says_that_it_was_not_sent(qapu):
    device = install(qapu)
    mailed = device.owner.call("post", f"{device.path}/invitations", {"email": "a@example.com", "role": "viewer"})
    assert not mailed["is_sent"]
    assert not invite(device)["is_sent"]


def test_an_account_sees_accepts_and_declines_the_invitations_to_its_number(qapu, farmer, cooperative):
    invite(install(qapu))
    cooperative.call("post", cooperative.path, {"phone": NUMBER, "role": "viewer"})
    to_device, to_project = farmer.rows("/v1/me/invitations")
    assert to_project["name"] == "Cooperative"
    farmer.call("delete", f"/v1/me/invitations/{to_device['id']}")
    accepted = farmer.call("post", "/v1/invitations/accept", {"code": to_project["code"]})
    assert (accepted["project"], accepted["role"]) == (to_project["project"], "viewer")
    assert accepted["user_name"] == name_of(farmer.user)
    assert farmer.rows("/v1/me/invitations") == []
    assert farmer.rows("/v1/devices") == []


def test_an_invitation_to_a_project_ends_with_its_senders_rights(farmer, cooperative):
    code = cooperative.call("post", cooperative.path, {"phone": NUMBER, "role": "admin"})["code"]
    cooperative.user.memberships.update(role="operator")
    assert farmer.rows("/v1/me/invitations") == []
    assert farmer.api.post("/v1/invitations/accept", {"code": code}).status_code == 400
    assert cooperative.api.post(cooperative.path, {"phone": NUMBER, "role": "admin"}).status_code == 403


def test_a_mailed_invitation_to_a_project_has_a_link_and_makes_an_account(handset, cooperative, mailbox, settings):
    settings.QAPU_APP_URL = "https://app.example"
    cooperative.call("post", cooperative.path, {"email": "uye@example.com", "role": "viewer"})
    assert handset.texts() == []
    code = mailbox.mails[0].get_content().partition("https://app.example/invitations#code=")[2].strip()
    handset.post("register", {"code": code, "username": "uye", "password": PASSWORD})
    assert User.objects.get(email="uye@example.com").memberships.get().role == "viewer"


@pytest.mark.parametrize("address", [{}, {"email": "a@example.com", "phone": NUMBER}])
def test_an_invitation_has_exactly_one_address(cooperative, address):
    reply = cooperative.api.post(cooperative.path, address | {"role": "viewer"})
    assert reply.json()["field_codes"] == {"email": "REQUIRED", "phone": "REQUIRED"}
