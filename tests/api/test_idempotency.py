"""A POST that is sent again with its `Idempotency-Key` has no second effect."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.tokens import default_token_generator
from django.db import connection, transaction
from rest_framework.test import APIClient

from apps.accounts.models import Session, User
from apps.api.models import IdempotencyKey
from apps.api.views.sites import SiteViewSet
from apps.core import redis_link, sql
from apps.core.models import LoggedEvent
from apps.devices.models import Site
from apps.ingest.models import RefusedPacket
from tests.api.test_every_route import OPERATIONS, SCHEMA, caller_for, request_for, snapshot
from tests.api.test_staff import permit
from tests.support.farm import ICCID, ID, PASSWORD
from tests.support.live import wait_for

KEY = {"Idempotency-Key": "3f0c8a1e"}


def post(person, path, body=None):
    return person.api.post(path, body, headers=KEY)


@pytest.mark.slow
def test_every_post_gives_its_first_reply_again_and_has_no_second_effect(qapu, farm, mailbox):
    RefusedPacket.objects.create(pk=ID, device_id=farm.device.id, address="127.0.0.9", new_iccid=ICCID, body=b"{}")
    code = farm.owner.rows(f"{farm.device.path}/invitations")[0]["code"]
    viewer = farm.viewer.user
    changes = {
        "/v1/auth/login": {"username": farm.owner.user.username},
        "/v1/auth/register": {"code": code},
        "/v1/auth/reset": {"username": farm.owner.user.username},
        "/v1/auth/reset/confirm": {"code": f"{viewer.pk}-{default_token_generator.make_token(viewer)}"},
        "/v1/invitations/accept": {"code": code},
        "/v1/devices/{device_id}/replace": {"new_device_id": qapu.add_device().id},
    }
    refused = set()
    for template in (template for method, template in OPERATIONS if method == "post"):
        assert "Idempotency-Key" in [each["name"] for each in SCHEMA["paths"][template]["post"]["parameters"]]
        caller = farm.outsider if template == "/v1/invitations/accept" else caller_for("post", template, qapu, farm)
        path, data = request_for("post", template, farm)
        data |= changes.get(template, {})
        with transaction.atomic():
            first = post(caller, path, data)
            before = snapshot()
            events = LoggedEvent.objects.count()
            second = post(caller, path, data)
            changed = {table for table, _ in snapshot() - before}
            assert changed <= ({"limit_counters"} if first.status_code == 400 else set()), template  # a wrong guess
            assert LoggedEvent.objects.count() == events, template
            if first.status_code >= 400:
                assert not IdempotencyKey.objects.exists(), template
                refused.add(template.rpartition("/")[2])
            elif template != "/v1/me/delete":  # its caller is gone
                assert second.status_code == first.status_code, template
                assert second.content == first.content, template
                assert second["Idempotent-Replayed"] == "true", template
            transaction.set_rollback(True)
    clash_with_the_farm = {"devices", "install", "claim-code", "sims", "confirm", "rollouts", "resume"}
    clash_with_the_farm |= {"statements", "assignments"}
    need_an_sms_or_a_label = {"code", "phone", "claims"}
    assert refused == clash_with_the_farm | need_an_sms_or_a_label


def test_a_key_belongs_to_one_user_and_one_request(qapu):
    person, other = qapu.add_person(), qapu.add_person()
    first = post(person, "/v1/sites", {"name": "Kuyu", "latitude": 38}).json()
    assert post(person, "/v1/sites", {"latitude": 38, "name": "Kuyu"}).json() == first
    assert post(person, "/v1/sites", {"name": "Tarla"}).json()["code"] == "KEY_REUSED"
    assert post(person, "/v1/push-tokens", {"token": "x"}).status_code == 409
    assert post(other, "/v1/sites", {"name": "Kuyu", "latitude": 38}).json()["id"] != first["id"]
    too_long = person.api.post("/v1/sites", {"name": "Kuyu"}, headers={"Idempotency-Key": "k" * 256})
    assert too_long.json()["field_codes"] == {"Idempotency-Key": "MAX_LENGTH"}


def test_no_secret_is_stored_in_clear_and_keys_go_with_their_account(qapu):
    person = qapu.add_person(password=PASSWORD)
    token = post(person, "/v1/auth/login", {"username": person.user.username, "password": PASSWORD}).json()["token"]
    ((stored,),) = sql.fetch("SELECT t::text || encode(encrypted_reply, 'escape') FROM idempotency_keys t")
    for secret in (token, PASSWORD, KEY["Idempotency-Key"]):
        assert secret not in stored
    person.api.post("/v1/me/delete", {"password": PASSWORD}, headers={"Idempotency-Key": "another"})
    assert not IdempotencyKey.objects.exists()


def test_a_replayed_login_needs_its_session_and_obeys_the_lock_out(qapu):
    person = qapu.add_person(password=PASSWORD)
    login = {"username": person.user.username, "password": PASSWORD}
    post(person, "/v1/auth/login", login)
    person.call("delete", f"/v1/me/sessions/{Session.objects.get().pk}")
    assert post(person, "/v1/auth/login", login).json()["code"] == "KEY_REUSED"
    for _ in range(5):
        post(person, "/v1/auth/login", login | {"password": "wrong"})
    assert post(person, "/v1/auth/login", login).json()["code"] == "LOGIN_LOCKED"


@pytest.mark.parametrize(("route", "body"), [("lockouts", {}), ("commands", {"command": "ping"})])
def test_a_replay_shows_nothing_from_before_a_handover(qapu, farm, route, body):
    path = f"{farm.device.path}/{route}"
    assert post(farm.operator, path, body).status_code == 201
    qapu.wait(minutes=1)
    qapu.call("post", f"{farm.device.path}/transfer", {"user": farm.outsider.user.pk})
    assert post(farm.operator, path, body).status_code == 404
    farm.outsider.call("post", f"{farm.device.path}/authorities", {"user": farm.operator.user.pk, "role": "operator"})
    assert post(farm.operator, path, body).status_code == 404


def test_a_replay_needs_the_role_or_permission_that_the_request_needed(qapu, farm):
    request = (f"/v1/projects/{ID}/keys", {"name": "x", "role": "viewer"})
    assert post(farm.owner, *request).status_code == 201
    qapu.call("patch", f"/v1/projects/{ID}/members/{ID}", {"role": "viewer"})
    assert post(farm.owner, *request).status_code == 403

    clerk = qapu.add_person(is_staff=True)
    permit(clerk, "devices.add_site")
    request = ("/v1/sites", {"name": "x", "owner": farm.owner.user.pk})
    assert post(clerk, *request).status_code == 201
    permit(clerk)
    assert post(clerk, *request).status_code == 403


@pytest.fixture
def committed_user(django_db_setup, django_db_blocker):
    """A user whom other connections can see, since this test has no transaction around it."""
    with django_db_blocker.unblock():
        user = User.objects.create_user("racer")
        yield user
        LoggedEvent.objects.filter(envelope__data__by=user.pk).delete()
        Site.objects.filter(owner=user).delete()
        user.delete()
        redis_link.client().flushdb()


@pytest.mark.parametrize(("first_crashes", "statuses"), [(False, [201, 201]), (True, [201, 503])])
def test_two_requests_at_once_have_one_effect(committed_user, monkeypatch, first_crashes, statuses):
    perform_create, calls = SiteViewSet.perform_create, []

    def create_while_the_other_waits(view, serializer):
        perform_create(view, serializer)
        calls.append(view)
        if len(calls) == 1:
            wait_for(lambda: sql.fetch("SELECT 1 FROM pg_locks WHERE NOT granted"), 30, 0.01)
            if first_crashes:
                sql.execute("SELECT pg_terminate_backend(pg_backend_pid())")

    def send(_):
        client = APIClient()
        client.force_authenticate(committed_user)
        try:
            return client.post("/v1/sites", {"name": "Kuyu"}, headers=KEY)
        finally:
            connection.close()

    monkeypatch.setattr(SiteViewSet, "perform_create", create_while_the_other_waits)
    with ThreadPoolExecutor(2) as pool:
        responses = list(pool.map(send, range(2)))
    site = Site.objects.get(owner=committed_user)
    assert sorted(response.status_code for response in responses) == statuses
    assert {response.json()["id"] for response in responses if response.status_code == 201} == {site.pk}
