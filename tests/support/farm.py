"""A farm that has a row of every kind that the API can name, each with the same id."""

from types import SimpleNamespace

from django.apps import apps
from django.utils import timezone

from apps.accounts.models import Project, User
from apps.billing.models import SiteMove
from apps.core import sql
from apps.devices.models import ManufacturerModel
from apps.ops.simulator import firmware
from apps.privacy.models import Terms
from tests.support.packets import packet

ID = 777
ICCID = "899001000000000777"
MARK = "Gizli"  # it is in every text of the farm
PASSWORD = "a long enough password"
PHONE = "+905320000777"
STATEMENT = {"start": "2026-07-01", "end": "2026-07-10"}
MOTOR = {"type": "motor", "name": f"{MARK} site's motor", "nameplate": {"rated_current_a": 120}}
TARIFF = {
    "name": f"{MARK} tariff",
    "versions": [
        {
            "valid_from": "2026-01-01",
            "bands": [
                {"name": "day", "start": "06:00", "price": "3.10"},
                {"name": "peak", "start": "17:00", "price": "5.25"},
                {"name": "night", "start": "22:00", "price": "1.70"},
            ],
        }
    ],
}


def install(qapu, owner=None, since=None, **fields):
    """A device of an owner, at a site of theirs."""
    owner, device = owner or qapu.add_person(), qapu.add_device(**fields)
    device.owner, device.site = owner, owner.call("post", "/v1/sites", {"name": f"{MARK} site"})["id"]
    device.site_path = f"/v1/sites/{device.site}"
    qapu.call("post", f"{device.path}/install", {"user": owner.user.pk, "site": device.site, "since": since})
    return device


def upload_image(qapu, number, version="05.00.00", **fields):
    model = ManufacturerModel.objects.get(name="PowerStat").pk
    content = firmware.image(version, size=2000).decode()
    image = {"id": number, "version": version, "model": model, "content": content, "is_released": True}
    return qapu.call("post", "/v1/firmware-images", image | fields)


def build(qapu):
    for model in apps.get_models():
        if model._meta.app_config.name.startswith("apps.") and model._meta.pk.get_internal_type() == "BigAutoField":
            table = model._meta.db_table
            sql.execute(f"SELECT setval(pg_get_serial_sequence('{table}', '{model._meta.pk.column}'), {ID}, false)")
    owner = qapu.add_person(password=PASSWORD, first_name=MARK)
    User.objects.filter(pk=owner.user.pk).update(phone=PHONE, phone_status="verified")
    owner.user.refresh_from_db()
    Terms.objects.create(version="1", text="Terms")
    operator, viewer, outsider = (qapu.add_person(password=PASSWORD) for _ in range(3))
    manager, member = qapu.add_person(), qapu.add_person()
    project = Project.objects.create(name=f"{MARK} project")
    project.members.create(user=owner.user, role="admin")
    sql.execute(f"SELECT setval('authorities_id_seq', {ID - 2})")  # so that the grant to revoke is not the owner's
    device = install(qapu, owner, name=f"{MARK} pump", project=project.pk)
    for person, role in ((operator, "operator"), (viewer, "viewer")):
        qapu.call("post", f"{device.path}/authorities", {"user": person.user.pk, "role": role})
    qapu.api.post("/v1/auth/login", {"username": owner.user.username, "password": PASSWORD, "name": MARK})
    steps = [{"channel": "inbox"}, {"channel": "command", "command": "stop"}]
    rule = {"variable": "VRMS_R", "operator": ">", "threshold": 250}
    for path, body in {
        "/v1/rule-groups": {"name": MARK, "devices": [device.id], "rules": [rule], "actions": steps},
        "/v1/automations": {"device_id": device.id, "name": MARK, "kind": "manual", "command": "ping"},
        "/v1/notes": {"device_id": device.id, "text": MARK},
        "/v1/push-tokens": {"token": MARK},
        "/v1/tariffs": TARIFF,
        f"/v1/projects/{ID}/egress-policies": {"name": MARK, "target_url": "https://partner.example", "period": "1m"},
        f"/v1/projects/{ID}/keys": {"name": MARK, "role": "viewer"},
        f"{device.path}/invitations": {"email": f"{MARK}@example.com", "role": "viewer"},
        f"/v1/projects/{ID}/invitations": {"phone": PHONE, "role": "viewer"},
        "/v1/me/terms": {"version": "1"},
        f"{device.site_path}/contracts": {"tariff": ID, "power_kva": "100", "start": "2026-01-01"},
        f"{device.site_path}/equipment": MOTOR,
        f"{device.site_path}/permits": {"name": MARK, "start": "2025-01-01", "end": "2026-01-01", "m3": "1000"},
        f"{device.site_path}/entries": {"date": "2026-07-01", "kind": "income", "category": MARK, "amount": "1"},
        f"/v1/projects/{ID}/prices": {"unit": "hour", "valid_from": "2026-01-01", "bands": [{"price": "1"}]},
        f"/v1/projects/{ID}/payments": {"user": ID, "amount": "1", "currency": "TRY", "note": MARK},
        f"/v1/projects/{ID}/statements": {"user": ID, **STATEMENT},
        f"{device.site_path}/statements": STATEMENT,
    }.items():
        owner.call("post", path, body)
    owner.call("patch", f"{device.path}/subscription", {"on_start": True})
    for person, role in ((manager, "admin"), (member, "member")):
        project.members.create(user=person.user, role=role)
    owner.call("patch", device.site_path, {"project": ID})
    SiteMove.objects.create(site_id=ID, old_project=project)
    owner.call("post", f"/v1/projects/{ID}/assignments", {"user": member.user.pk, "device_id": device.id})
    qapu.call("post", "/v1/sims", {"iccid": ICCID})
    upload_image(qapu, ID)
    qapu.call("post", "/v1/rollouts", {"image": ID, "devices": [device.id]})
    qapu.accept(packet(device.id, timezone.now(), STATUS=15, VRMS_R=260.777, AE_TOT=1))
    qapu.update_irrigations()
    assert User.objects.get(pk=ID) == owner.user
    # A sequence is not rolled back, and the next test's first user must not get an id that its farm needs.
    sql.execute("SELECT setval('users_id_seq', (SELECT max(id) FROM users) + 1000)")
    people = {"owner": owner, "operator": operator, "viewer": viewer, "outsider": outsider}
    return SimpleNamespace(device=device, manager=manager, member=member, **people)
