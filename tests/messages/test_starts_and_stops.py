from datetime import timedelta

import pytest
from django.utils import timezone

from apps.accounts.models import Project
from apps.notifications.models import PumpSubscription
from tests.support.field import OFF, RUNS


@pytest.fixture
def pump(field):
    return field.add_pump(OFF, name="Kuyu")


def subscribe(person, pump, token, **choices):
    person.call("post", "/v1/push-tokens", {"token": token})
    return person.call("patch", f"{pump.path}/subscription", choices)


def report(pump, status, age=timedelta(0)):
    pump.qapu.wait(minutes=30)
    pump.send_status(status, timezone.now() - age)


def pushes(firebase):
    return sorted((push["token"], push["data"]["kind"]) for push in firebase.pushes)


def test_a_start_and_a_stop_at_the_panel_reach_only_those_who_chose_them_and_may_see_the_pump(qapu, pump, firebase):
    both, starts, neither, gone = (qapu.add_person((pump, "viewer"), language="en") for _ in range(4))
    subscribe(both, pump, "both", on_start=True, on_stop=True)
    assert subscribe(starts, pump, "starts", on_start=True) == {"on_start": True, "on_stop": False}
    subscribe(neither, pump, "neither", on_start=True)
    neither.call("patch", f"{pump.path}/subscription", {"on_start": False})
    subscribe(gone, pump, "gone", on_start=True)
    gone.user.authorities.all().delete()
    for status in (RUNS, RUNS, OFF, OFF):
        report(pump, status)
    assert pushes(firebase) == [("both", "started"), ("both", "stopped"), ("starts", "started")]
    assert firebase.pushes[0]["notification"]["title"] == f"Started: Kuyu ({pump.id})"
    assert firebase.pushes[0]["data"]["device_id"] == pump.id
    assert both.inbox() == []


def test_an_owner_gets_one_push_for_a_stop_whether_or_not_it_was_expected(field, pump, firebase):
    subscribe(pump.owner, pump, "owner", on_stop=True)
    report(pump, RUNS)
    report(pump, OFF)
    assert pushes(firebase) == [("owner", "pump")]
    report(pump, RUNS)
    pump.ask("stop")
    field.run(seconds=1)
    pump.send_status(OFF)
    assert pushes(firebase) == [("owner", "pump"), ("owner", "stopped")]


def test_a_member_sees_whose_turn_it_is_and_gets_a_push_when_it_starts(qapu, field, pump, firebase):
    project = Project.objects.create(name="Union")
    pump.change(project=project.pk)
    ali, can = (qapu.add_person(first_name=name) for name in ("Ali", "Can"))
    for member in (ali, can):
        project.members.create(user=member.user, role="member")
        qapu.call("post", f"/v1/projects/{project.pk}/assignments", {"user": member.user.pk, "device_id": pump.id})
    subscribe(can, pump, "can", on_start=True)
    assert pump.ask("start", by=ali, duration_sec=3600).status_code == 201
    field.run(seconds=1)
    pump.send_status(RUNS)
    assert can.rows("/v1/devices")[0]["pump"]["for_user_name"] == "Ali"
    assert pushes(firebase) == [("can", "started")]


def test_a_late_packet_brings_no_push(pump, firebase):
    subscribe(pump.owner, pump, "owner", on_start=True)
    report(pump, RUNS, age=timedelta(hours=1))
    report(pump, OFF)
    report(pump, RUNS, age=timedelta(minutes=25))
    assert pump.row()["state"] == "running"
    assert pushes(firebase) == []


def test_a_subscription_stays_with_the_pump_at_a_swap(qapu, pump):
    subscribe(pump.owner, pump, "owner", on_start=True)
    pump.owner.call("patch", pump.path, {"site": pump.owner.call("post", "/v1/sites", {"name": "Well"})["id"]})
    new = qapu.add_device()
    qapu.call("post", f"{pump.path}/replace", {"new_device_id": new.id})
    assert pump.owner.call("get", f"{new.path}/subscription") == {"on_start": True, "on_stop": False}


def test_a_weather_station_has_no_starts_to_subscribe_to(qapu, device):
    device.send(AT=5)
    reply = qapu.add_person((device, "owner")).api.patch(f"{device.path}/subscription", {"on_start": True})
    assert reply.json()["code"] == "NO_PUMP"
    assert not PumpSubscription.objects.exists()
