import io
import json
import zipfile

import pytest
from django.apps import apps
from knox.models import AuthToken
from rest_framework.test import APIClient

from apps.accounts.models import Project, User
from apps.core import sql
from apps.finance.models import Tariff
from apps.privacy import inventory
from apps.privacy.models import Acceptance, Terms
from tests.signup.conftest import NUMBER
from tests.support import farm as farms
from tests.support.farm import MARK, PASSWORD, install


def export_of(person):
    with zipfile.ZipFile(io.BytesIO(person.api.get("/v1/me/export").getvalue())) as archive:
        return {name.removesuffix(".json"): json.loads(archive.read(name)) for name in archive.namelist()}


def tables_with(pattern):
    tables = [model._meta.db_table for model in apps.get_models() if model._meta.managed]
    rows = " UNION ALL ".join(f"SELECT '{table}' AS name, t::text AS row FROM {table} t" for table in tables)
    return sql.fetch(f"SELECT name, row FROM ({rows}) everything WHERE row ~ %s", [pattern])


def test_every_foreign_key_to_the_user_is_exported_or_has_a_reason_not_to_be():
    keys = {
        f"{model._meta.label}.{field.name}"
        for model in apps.get_models(include_auto_created=True)
        for field in model._meta.concrete_fields
        if field.related_model is User
    }
    listed = {f"{label}.{way}" for label, ways in inventory.WHOLE_ROWS.values() for way in ways}
    listed |= {f"{label}.{way}" for label, way, _ in inventory.PARTS_OF_ROWS.values()}
    assert keys - listed == set(inventory.NOT_EXPORTED)


def test_the_export_has_a_persons_own_data_and_neither_secrets_nor_other_peoples(qapu):
    farm = farms.build(qapu)
    files = export_of(farm.owner)
    marked = {name for name, rows in files.items() if MARK in str(rows)}
    assert marked >= {
        "profile",
        "logins",
        "devices",
        "sites",
        "notes",
        "tariffs",
        "schedules",
        "rule_groups",
        "changes",
    }
    assert files["tariff_bands"][0]["price"].startswith("3.1")
    assert farm.owner.user.password not in str(files)
    assert AuthToken.objects.get(user=farm.owner.user).digest not in str(files)
    assert MARK not in str(files["push_phones"])
    assert {name for name, rows in export_of(farm.outsider).items() if rows} == {"profile"}


def test_deleting_an_account_leaves_its_number_in_no_table_and_frees_it(qapu, farmer, handset, settings):
    device = install(qapu)
    device.owner.call("post", f"{device.path}/invitations", {"phone": NUMBER, "role": "viewer"})
    Terms.objects.create(version="1", text="Terms")
    farmer.call("post", "/v1/me/terms", {"version": "1"})
    handset.post("login", {"username": NUMBER, "password": "wrong"})
    name, code = farmer.user.username, handset.get_code()
    farmer.call("post", "/v1/me/delete", {"password": PASSWORD})
    assert tables_with(f"5320000000|{name}") == []
    assert not Acceptance.objects.exists()
    assert handset.log_in(code).status_code == 400
    settings.QAPU_OPEN_REGISTRATION = True
    assert handset.register(terms_version="1").status_code == 201


def test_an_account_that_staff_delete_leaves_no_name_address_or_tariff(qapu, admin_client):
    person = qapu.add_person(first_name="Hatice", last_name="Yörük")
    user, project = person.user, Project.objects.create(name="Cooperative")
    person.call("post", "/v1/sites", {"name": "Well", "address": "Karatay", "latitude": 37.87654, "longitude": 32.5})
    Tariff.objects.create(owner=user, name="Hatice's tariff")
    admin_client.post("/admin/accounts/membership/add/", {"project": project.pk, "user": user.pk, "role": "viewer"})
    assert user.memberships.exists()
    admin_client.post(f"/admin/accounts/user/{user.pk}/delete/", {"post": "yes"})
    qapu.work()
    assert tables_with(rf"Hatice|Yörük|Karatay|37\.87654|{user.username}") == []


def test_each_version_of_the_terms_is_accepted_with_its_time(qapu, clock):
    person = qapu.add_person()
    assert APIClient().get("/v1/terms").status_code == 404
    assert person.call("get", "/v1/me")["terms_to_accept"] is None
    Terms.objects.create(version="1", text="Old")
    first = person.call("post", "/v1/me/terms", {"version": "1"})
    clock.shift(60)
    assert person.call("post", "/v1/me/terms", {"version": "1"}) == first
    Terms.objects.create(version="2", text="New")
    assert APIClient().get("/v1/terms").json()["text"] == "New"
    assert person.call("get", "/v1/me")["terms_to_accept"] == "2"
    assert person.api.post("/v1/me/terms", {"version": "1"}).json()["field_codes"] == {"version": "NOT_IN_FORCE"}
    second = person.call("post", "/v1/me/terms", {"version": "2"})
    assert person.rows("/v1/me/terms") == [first, second]
    assert first["create_time"] < second["create_time"]
    assert person.call("get", "/v1/me")["terms_to_accept"] is None


@pytest.mark.parametrize(("given", "error"), [({}, "REQUIRED"), ({"terms_version": "0"}, "NOT_IN_FORCE")])
def test_registering_needs_the_terms_in_force(handset, settings, given, error):
    settings.QAPU_OPEN_REGISTRATION = True
    Terms.objects.create(version="1", text="Terms")
    assert handset.register(**given).json()["field_codes"] == {"terms_version": error}
    handset.register(terms_version="1")
    assert Acceptance.objects.get().user == handset.account()
