"""Stopping all pumps of a project, and clearing their alarm lock-outs."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.commands import lockouts
from apps.commands.models import Command, Lockout
from apps.core import sql
from apps.devices import stations
from apps.devices.models import Device
from tests.pumps.wells import messages
from tests.support.packets import new_id
from tests.support.traps import trap


def outcomes(reply):
    return {row["device_id"]: row["result"] for row in reply["results"]}


@pytest.fixture
def busy(field, coop, monkeypatch):
    """A running pump that is skipped as a locked one is."""
    pump, lock = field.add_pump(project=coop.project.pk), stations.lock

    def lock_others(device_ids, *, skip_locked=False):
        return lock({*device_ids} - {pump.id} if skip_locked else device_ids, skip_locked=skip_locked)

    monkeypatch.setattr(stations, "lock", lock_others)
    return pump


def test_a_failing_or_busy_pump_holds_up_no_other_stop(qapu, field, coop, busy):
    broken, outside = field.add_pump(project=coop.project.pk), field.add_pump()
    coop.well.start(coop.ali)
    with trap(sql.execute, "commands", f"NEW.device_id = '{broken.id}'"):
        reply = coop.manager.call("post", f"{coop.path}/stop")
    assert outcomes(reply) == {coop.well.id: "queued", busy.id: "deferred", broken.id: "failed"}
    field.work()
    assert busy.statuses() == [("stop", "queued")]
    assert outside.statuses() == []
    assert "Müdür has stopped the pump" in messages(coop.ali)


def test_only_alarm_lockouts_are_cleared(field, coop, busy):
    for pump in (coop.well, busy):
        for kind in Lockout.Kind:
            lockouts.add(pump.id, kind)
    reply = coop.manager.call("post", f"{coop.path}/clear-lockouts")
    assert outcomes(reply) == {coop.well.id: "cleared", busy.id: "deferred"}
    field.work()
    assert set(Lockout.objects.exclude(clear_time=None).values_list("kind", flat=True)) == {"alarm"}
    assert not Lockout.objects.filter(kind="alarm", clear_time=None).exists()


def test_the_queries_of_a_stop_do_not_grow_with_each_pump(coop):
    Device.objects.bulk_create(Device(device_id=new_id(), project=coop.project) for _ in range(399))
    with CaptureQueriesContext(connection) as queries:
        reply = coop.manager.call("post", f"{coop.path}/stop")
    assert list(outcomes(reply).values()) == ["queued"] * 400
    assert len(queries) < 50


def test_staff_assign_start_and_stop_in_the_admin(admin_client, field, coop):
    coop.manager.call("delete", coop.ali.assignment)
    form = {"membership": coop.ali.membership.pk, "device": coop.well.id}
    assert admin_client.post("/admin/devices/pumpassignment/add/", form).status_code == 302
    admin_client.post(f"/admin/devices/device/{coop.well.id}/send/start/", {"for_user": coop.ali.user.pk, "field": "N"})
    assert [each["field"] for each in coop.ali.rows(f"{coop.well.path}/commands")] == ["N"]

    path = f"/admin/accounts/project/{coop.project.pk}/stop/"
    assert admin_client.get(path).status_code == 200
    assert not Command.objects.filter(command="stop").exists()
    assert coop.well.id in admin_client.post(path, {"yes": ""}).content.decode()
    assert Command.objects.filter(command="stop", source="admin").exists()
