"""Staff get through the API only what their permissions give them."""

import pytest
from django.contrib.auth.models import Permission
from rest_framework.permissions import AllowAny

from apps.accounts.models import SYSTEM_ID, User
from apps.api import base, permissions, urls
from apps.api.views.notes import NoteViewSet
from apps.devices import access
from apps.ingest.models import RefusedPacket
from tests.api.test_every_route import OPEN, OPERATIONS, attempt, request_for
from tests.support import farm as farms
from tests.support.farm import ICCID, ID, MARK, PASSWORD

RULE = {"variable": "AT", "operator": "<", "threshold": 0}
STOP = {"channel": "command", "command": "stop"}
METHODS = ("get", "post", "put", "patch", "delete")
WRITE_GROUPS = permissions.to_write("rules.rulegroup", "rules.rule", "actions.step")


@pytest.fixture
def clerk(qapu):
    return qapu.add_person(is_staff=True, password=PASSWORD)


def stored_permissions():
    rows = Permission.objects.values_list("pk", "content_type__app_label", "codename")
    return {f"{app}.{code}": pk for pk, app, code in rows}


def permit(person, *names):
    stored = stored_permissions()
    person.user.user_permissions.set([stored[name] for name in names])
    person.user = User.objects.get(pk=person.user.pk)  # Django keeps a user's permissions once it has read them
    person.api.force_authenticate(person.user)


def has_farm_rows(response):
    """People's names are left out, because they need a permission of their own."""
    return MARK in response.body.replace(f'_name":"{MARK}"', "")


def test_every_route_declares_what_staff_need():
    undeclared = []
    for route in urls.urlpatterns:
        view = route.callback.cls
        if view.permission_classes == [AllowAny]:
            continue
        declared = getattr(view, "staff_permissions", None)
        handlers = getattr(route.callback, "actions", None) or {name: name for name in METHODS if hasattr(view, name)}
        actions = [action for method, action in handlers.items() if method in view.http_method_names]
        if declared is None or not issubclass(view, base.View):
            undeclared.append(str(route.pattern))
        elif declared is not permissions.OWN_ROLES_ONLY:
            undeclared += [f"{route.pattern} {action}" for action in actions if action not in declared]
    assert undeclared == []


@pytest.mark.slow
def test_every_route_without_permissions_with_too_few_and_with_the_exact_ones(qapu, farm, clerk, monkeypatch):
    asked, needed_for = [], permissions.needed_for
    monkeypatch.setattr(permissions, "needed_for", lambda request: asked.append(needed_for(request)) or asked[-1])
    stranger, nobody, reader, almighty = (qapu.add_person(is_staff=bool(number)) for number in range(4))
    permit(reader, *(name for name in stored_permissions() if ".view_" in name))
    permit(almighty, *stored_permissions())
    RefusedPacket.objects.create(pk=ID, device_id=farm.device.id, address="127.0.0.9", new_iccid=ICCID, body=b"{}")
    wrong, guarded = [], 0
    for method, template in OPERATIONS:
        if OPEN.match(template) or template.startswith(("/v1/me/", "/v1/auth")) or template == "/v1/me":
            continue
        path, data = request_for(method, template, farm)
        if "new_device_id" in data:
            data["new_device_id"] = qapu.add_device().id
        request = (method, path, data)
        best, needed = attempt(qapu, *request), set(asked[-1])
        ordinary = attempt(stranger, *request)

        def gives_nothing(person, request=request, ordinary=ordinary):
            response = attempt(person, *request)
            is_same = response.status_code == ordinary.status_code and (
                request[0] != "get" or response.body == ordinary.body
            )
            return response.status_code == 403 or (is_same and MARK not in response.body)

        checks = {
            "no permission": attempt(nobody, *request).status_code == ordinary.status_code and gives_nothing(nobody)
        }
        if not needed:
            checks["every permission"] = gives_nothing(almighty)
        else:
            guarded += 1
            permit(clerk, *needed)
            exact = attempt(clerk, *request)
            checks["exact"] = exact.status_code == best.status_code and best.status_code not in (403, 404)
            checks["exact, same rows"] = method != "get" or has_farm_rows(exact) == has_farm_rows(best)
            for missing in needed:
                permit(clerk, *(needed - {missing}))
                is_implied = missing.replace(".view_", ".change_") in needed - {missing}
                checks[f"without {missing}"] = is_implied or gives_nothing(clerk)
            seen = attempt(reader, *request).status_code
            if method == "get" or template.endswith("/egress-policies/{id}/preview"):
                checks["only view"] = seen == 200 or seen == best.status_code
            elif template in ("/v1/sites", "/v1/tariffs"):  # anyone makes their own
                checks["only view"] = seen == 201
            else:
                checks["only view"] = seen == 403
        wrong += [(method, template, name) for name, is_right in checks.items() if not is_right]
    assert guarded > 100
    assert not wrong, str(wrong)


def test_a_view_that_declares_nothing_gives_staff_nothing(qapu, farm, clerk, monkeypatch):
    monkeypatch.delattr(NoteViewSet, "staff_permissions")
    permit(clerk, *stored_permissions())
    assert clerk.rows("/v1/notes") == []
    assert len(qapu.rows("/v1/notes")) == 1


def test_viewing_devices_is_all_that_the_permission_to_view_them_gives(farm, clerk):
    path = farm.device.path
    assert attempt(clerk, "get", path).status_code == 404
    permit(clerk, "devices.view_device")
    device = clerk.call("get", path)
    assert device["values"]["VRMS_R"]["value"] == 260.777
    assert device["open_alarms"] == []
    for request in (
        ("patch", path, {"ct_ratio": 2}),
        ("post", f"{path}/commands", {"command": "start"}),
        ("post", f"{path}/transfer", {"user": clerk.user.pk}),
        ("get", f"{path}/costs"),
        ("get", f"{path}/audit"),
        ("get", "/v1/users"),
        ("get", "/v1/pipeline/status"),
    ):
        assert attempt(clerk, *request).status_code == 403, request
    for hidden in (f"/v1/alarms/{ID}", f"/v1/rule-groups/{ID}", f"{farm.device.site_path}/series?variable=AT"):
        assert attempt(clerk, "get", hidden).status_code == 404, hidden


def test_staff_keep_the_rights_of_their_own_roles(qapu, farm, clerk):
    own = farms.install(qapu, clerk)
    farm.owner.call("post", f"{farm.device.path}/authorities", {"user": clerk.user.pk, "role": "operator"})
    clerk.call("patch", own.path, {"ct_ratio": 2})
    clerk.call("post", f"{farm.device.path}/commands", {"command": "stop"})
    clerk.call("post", "/v1/rule-groups", {"name": "x", "devices": [own.id], "rules": [RULE], "actions": [STOP]})
    clerk.call("patch", "/v1/me", {"first_name": "Ayşe"})
    assert User.objects.get(pk=clerk.user.pk).is_staff
    assert attempt(clerk, "patch", own.path, {"rest_sec": 1}).status_code == 403
    assert attempt(clerk, "patch", farm.device.path, {"ct_ratio": 2}).status_code == 403


def test_outside_a_request_staff_command_only_with_the_permission_to_add_commands(device, clerk):
    def rights(user):
        return access.may_command(user, device.id), access.devices_of(user, access.COMMANDERS).exists()

    permit(clerk, *(stored_permissions().keys() - {access.SEND_COMMANDS}))
    assert rights(clerk.user) == (False, False)
    permit(clerk, access.SEND_COMMANDS)
    assert rights(clerk.user) == rights(User.objects.get(pk=SYSTEM_ID)) == (True, True)
    clerk.user.is_staff = False
    assert rights(clerk.user) == (False, False)


def test_a_command_step_needs_the_permission_to_add_commands(farm, clerk):
    permit(clerk, "devices.view_device", *WRITE_GROUPS)
    group = {"name": "x", "all_devices": True, "rules": [RULE]}
    own = clerk.call("post", "/v1/rule-groups", group)["id"]
    requests = [
        ("post", "/v1/rule-groups", group | {"actions": [STOP]}),
        ("post", "/v1/rule-templates/frost", {"devices": [farm.device.id], "actions": [STOP]}),
        ("patch", f"/v1/rule-groups/{own}", {"actions": [STOP]}),
        ("patch", f"/v1/rule-groups/{ID}", {"rules": [RULE]}),  # the farm's group stops its pump
    ]
    assert [attempt(clerk, *request).status_code for request in requests] == [403] * 4
    permit(clerk, access.SEND_COMMANDS, *WRITE_GROUPS)
    assert [attempt(clerk, *request).status_code for request in requests] == [201, 201, 200, 200]


def test_a_webhooks_address_needs_the_permission_to_view_steps(farm, clerk):
    url = "https://partner.example/key"
    farm.owner.call("patch", f"/v1/rule-groups/{ID}", {"actions": [{"channel": "webhook", "url": url}]})
    for names, shown in ((["rules.view_rulegroup"], ""), (["rules.view_rulegroup", "actions.view_step"], url)):
        permit(clerk, *names)
        assert clerk.call("get", f"/v1/rule-groups/{ID}")["actions"][0]["url"] == shown


def test_an_export_ends_with_its_readers_permission(farm, clerk):
    permit(clerk, "devices.view_device")
    path = f"{farm.device.path}/series.csv?variable=VRMS_R"
    assert "260.777" in attempt(clerk, "get", path).body
    response = clerk.api.get(path)
    permit(clerk)
    assert response.getvalue().decode().split() == ["time,variable,value"]


def test_no_permission_lets_staff_give_themselves_a_role_or_a_key(qapu, farm, clerk):
    permit(clerk, *stored_permissions())
    path, me = farm.device.path, {"user": clerk.user.pk, "role": "operator"}
    requests = [
        ("post", f"{path}/authorities", me),
        ("post", f"{path}/transfer", {"user": clerk.user.pk}),
        ("post", f"{qapu.add_device().path}/install", {"user": clerk.user.pk}),
        ("post", f"{path}/invitations", {"email": "x@example.com", "role": "owner"}),
        ("get", f"{path}/invitations"),
        ("post", f"/v1/projects/{ID}/members", me),
        ("post", f"/v1/projects/{ID}/keys", {"name": "x", "role": "operator"}),
    ]
    assert [attempt(clerk, *request).status_code for request in requests] == [403] * 7
    membership = qapu.call("post", f"/v1/projects/{ID}/members", me)["id"]
    assert attempt(clerk, "patch", f"/v1/projects/{ID}/members/{membership}", {"role": "admin"}).status_code == 403
