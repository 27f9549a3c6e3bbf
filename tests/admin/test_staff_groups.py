"""The groups that Qapu ships, and the admin's guards against staff raising their own rights."""

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group, Permission
from django.urls import reverse

from apps.accounts import groups
from apps.accounts.models import Membership, ShippedGroup, User
from apps.commands.models import Lockout
from apps.devices.models import Authority
from tests.support import farm as farms
from tests.support.farm import ID, PASSWORD

NAMES = [groups.SUPPORT, groups.TECHNICIANS, groups.OPERATORS]


@pytest.fixture
def farm(qapu):
    return farms.build(qapu)


def member_of(name, qapu, client):
    person = qapu.add_person(is_staff=True)
    person.user.groups.add(Group.objects.get(name=name))
    client.force_login(person.user)
    return person


def codenames(name):
    return set(Group.objects.get(name=name).permissions.values_list("codename", flat=True))


def test_support_only_views_and_nothing_that_holds_a_secret(db):
    given = codenames(groups.SUPPORT)
    assert {name.partition("_")[0] for name in given} == {"view"}
    secret = {"view_step", "view_policy", "view_pushtoken", "view_devicetoken", "view_session"}
    assert not given & secret
    pages = {f"view_{model._meta.model_name}" for model in admin.site._registry}
    assert pages - given - secret == {"view_group"}


def test_migrating_again_keeps_a_superusers_edits_and_adds_only_new_permissions(qapu):
    support = Group.objects.get(name=groups.SUPPORT)
    support.name = "Destek"
    support.save()
    support.permissions.remove(*Permission.objects.filter(codename__in=["view_site", "view_note"]))
    shipped = ShippedGroup.objects.get(name=groups.SUPPORT)
    shipped.given.remove("notes.view_note")  # as if notes had come with an upgrade
    shipped.save()
    Group.objects.get(name=groups.TECHNICIANS).delete()
    qapu.command("migrate")
    assert set(Group.objects.values_list("name", flat=True)) == {"Destek", groups.OPERATORS}
    assert codenames("Destek") & {"view_site", "view_note"} == {"view_note"}


def test_an_older_group_of_the_same_name_gains_nothing(db):
    ShippedGroup.objects.all().delete()
    Group.objects.all().delete()
    Group.objects.create(name=groups.OPERATORS)
    groups.add()
    assert codenames(groups.OPERATORS) == set()
    assert "view_device" in codenames(groups.SUPPORT)


def test_each_group_does_its_own_work_and_no_more(qapu, farm, client):
    path, other = farm.device.path, {"user": farm.outsider.user.pk}
    answers = {}
    for name in NAMES:
        api = member_of(name, qapu, client).api
        responses = [
            api.get(f"{path}/latest"),
            api.get(f"{path}/costs"),
            api.post(f"{qapu.add_device().path}/install", other),
            api.post(f"{path}/commands", {"command": "stop"}),
            api.post(f"{path}/transfer", other),
        ]
        answers[name] = [response.status_code for response in responses]
        assert client.get(f"/admin/devices/device/{farm.device.id}/change/").status_code == 200
    assert answers == {
        groups.SUPPORT: [200, 200, 403, 403, 403],
        groups.TECHNICIANS: [200, 403, 200, 201, 403],
        groups.OPERATORS: [200, 200, 200, 201, 200],
    }


@pytest.mark.parametrize("name", [*NAMES, "Every permission"])
def test_staff_cannot_raise_their_rights_in_the_admin(qapu, farm, client, admin_user, name):
    Group.objects.create(name="Every permission").permissions.set(Permission.objects.all())
    me, owner = member_of(name, qapu, client).user, farm.owner.user
    group = Group.objects.get(name=name)
    for person in (me, admin_user, owner):
        page = reverse("admin:accounts_user_change", args=[person.pk])
        assert person.password not in client.get(page).text
        raised = {"is_staff": "on", "is_superuser": "on", "groups": [group.pk], "email": "mine@example.com"}
        dates = {"date_joined_0": "2026-01-01", "date_joined_1": "00:00"}
        form = {"username": person.username, "language": "en", "is_active": "on", "last_name": "Changed"}
        client.post(page, form | raised | dates)
        passwords = {"password1": PASSWORD * 2, "password2": PASSWORD * 2, "usable_password": "true"}
        assert client.post(page.replace("change", "password"), passwords).status_code == 403
    may_change_users = name in (groups.OPERATORS, "Every permission")
    assert list(User.objects.filter(last_name="Changed")) == ([owner] if may_change_users else [])
    stored = User.objects.get(pk=owner.pk)
    assert not stored.is_staff
    assert not stored.is_superuser
    assert stored.email == owner.email
    assert not stored.groups.exists()
    assert client.post(f"/admin/auth/group/{group.pk}/change/", {"name": "x"}).status_code == 403
    for role in ("operator", "owner"):
        grant = {"device": farm.device.id, "user": me.pk, "role": role}
        client.post("/admin/devices/authority/add/", grant)
    client.post(f"/admin/devices/authority/transfer/?device={farm.device.id}&user={me.pk}", {"shown_owner": owner.pk})
    client.post("/admin/accounts/membership/add/", {"project": ID, "user": me.pk, "role": "admin"})
    assert not Authority.objects.filter(user=me).exists()
    assert not Membership.objects.filter(user=me).exists()


def test_a_technician_shares_a_device_in_the_admin_but_does_not_transfer_it(qapu, farm, client):
    member_of(groups.TECHNICIANS, qapu, client)
    grant = {"device": farm.device.id, "user": farm.outsider.user.pk}
    assert "needs the permission" in client.post("/admin/devices/authority/add/", grant | {"role": "owner"}).text
    client.post("/admin/devices/authority/add/", grant | {"role": "viewer"})
    assert farm.outsider.user.authorities.get().role == "viewer"


def test_the_permission_to_change_lockouts_clears_one_in_the_admin(qapu, farm, client):
    clerk = qapu.add_person(is_staff=True).user
    clerk.user_permissions.set(Permission.objects.filter(codename="change_lockout"))
    client.force_login(clerk)
    client.post("/admin/commands/lockout/", {"action": "clear_selected", "_selected_action": [ID], "yes": ""})
    assert Lockout.objects.get(pk=ID).cleared_by == clerk
