"""Which change makes which event, and who gets it."""

import pytest
from django.contrib.auth.models import Group, Permission
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from knox.models import AuthToken

from apps.accounts.models import Project
from apps.commands import lockouts
from apps.commands.models import Lockout
from apps.devices.models import Station
from apps.live.models import Change
from tests.support.field import OFF, RUNS
from tests.support.packets import minutes, packet


def names(events):
    return {name for name, _data in events}


def only(name, events):
    (data,) = [data for found, data in events if found == name]
    return data


@pytest.fixture
def owner(qapu, device):
    return qapu.add_person((device, "owner"))


def test_a_packet_brings_the_values_and_the_pump_as_the_api_gives_them(streams, device, owner):
    events = streams.open(owner)
    device.send(STATUS=RUNS, VRMS_R=231.5)
    streams.deliver()
    shown = owner.call("get", device.path)
    assert events == [
        ("values", {"device_id": device.id, "values": shown["values"]}),
        ("pump", {"device_id": device.id, "pump": shown["pump"]}),
    ]
    assert shown["pump"]["state"] == "running"


def test_a_late_packet_that_changes_nothing_and_a_change_that_is_rolled_back_bring_no_event(streams, device, owner):
    device.send(STATUS=OFF, AT=20)
    events = streams.open(owner)
    device.qapu.clock.shift(5)
    device.send(minutes(-300), STATUS=OFF, AT=10)
    with transaction.atomic():
        lockouts.add(device.id, Lockout.Kind.MAINTENANCE)
        transaction.set_rollback(True)
    streams.deliver()
    assert events == []


def test_a_command_is_followed_until_the_pump_has_obeyed(streams, field, pump):
    events = streams.open(pump.owner)
    stop = pump.ask("stop").json()
    streams.deliver()
    facts = {"device_id": pump.id, "id": stop["id"], "command": "stop", "reason": ""}
    assert only("command", events) == facts | {"status": "queued", "followed": None}
    assert only("pump", events)["pump"]["stop_pending"]
    field.run()
    field.qapu.clock.shift(5)
    pump.send_status(OFF)
    streams.deliver()
    assert ("command", facts | {"status": "acked", "followed": True}) in events


def test_a_lock_out_is_announced_in_each_listeners_language_and_so_is_its_end(streams, device, owner):
    english, turkish = streams.open(owner), streams.open(owner, language="tr")
    lockout = owner.call("post", f"{device.path}/lockouts", {"note": "oil"})
    streams.deliver()
    assert only("lockout", english)["id"] == lockout["id"]
    assert only("pump", english)["pump"] == owner.call("get", device.path)["pump"]
    assert only("pump", turkish)["pump"] == owner.api.get(device.path, headers={"Accept-Language": "tr"}).json()["pump"]
    owner.call("post", f"{device.path}/lockouts/{lockout['id']}/clear")
    streams.deliver()
    assert only("lockout", english)["clear_time"] == "2026-07-14T12:00:00+03:00"


def test_an_alarm_reaches_all_who_see_it_and_its_message_only_its_recipient(qapu, streams, device, owner):
    name = "Frost\n\nevent: forged"
    device.watch(("AT", "<", 0), name=name)
    owners, viewers = streams.open(owner), streams.open(qapu.add_person((device, "viewer")))
    device.send(AT=-1)
    qapu.work()
    streams.deliver()
    alarm, message = only("alarm", viewers), owner.inbox()[0]
    assert alarm["name"] == name
    assert "message" not in names(viewers)
    assert only("message", owners) == {"device_id": device.id, "alarm_id": alarm["id"]} | {
        field: message[field] for field in ("id", "kind", "title", "body")
    }
    owner.call("post", f"/v1/alarms/{alarm['id']}/acknowledge")
    streams.deliver()
    assert only("alarm", viewers)["acknowledge_time"]
    device.report(minutes(1), AT=5)
    qapu.work()
    streams.deliver()
    assert only("alarm", viewers)["reset_time"] == "2026-07-14T12:01:00+03:00"


def test_each_listener_gets_what_their_role_or_permissions_show_them(qapu, streams, device, owner):
    def staff(codename=None, **fields):
        person = qapu.add_person(**{"is_staff": True} | fields)
        group = Group.objects.create(name=person.user.username)
        group.permissions.set(Permission.objects.filter(codename=codename))
        person.user.groups.add(group)
        return person

    project = Project.objects.create(name="cooperative")
    device.change(project=project.pk)
    key = qapu.add_person(is_program=True)
    project.members.create(user=key.user, role="viewer")
    other = qapu.add_device()
    everything = {"values", "pump", "command"}
    expected = [
        (streams.open(owner), everything),
        (streams.open(owner, device), everything),
        (streams.open(owner, other), set()),
        (streams.open(key), everything),
        (streams.open(qapu.add_person((other, "owner"))), set()),
        (streams.open(staff()), set()),
        (streams.open(staff("view_device")), {"values", "pump"}),
        (streams.open(staff("change_command")), {"command"}),
        (streams.open(staff("view_device", is_staff=False)), set()),
        (streams.open(staff(is_superuser=True)), everything),
    ]
    device.send(STATUS=RUNS)
    owner.call("post", f"{device.path}/commands", {"command": "ping"})
    streams.deliver()
    assert [names(events) for events, _names in expected] == [wanted for _events, wanted in expected]


def test_a_plain_member_follows_only_assigned_pumps_and_their_own_commands(qapu, streams, device, owner):
    project, member, unassigned = Project.objects.create(name="cooperative"), qapu.add_person(), qapu.add_person()
    device.change(project=project.pk)
    device.send(STATUS=OFF)
    project.members.create(user=unassigned.user, role="member")
    project.members.create(user=member.user, role="member").assignments.create(station=Station.objects.get())
    members, others = streams.open(member), streams.open(unassigned)
    assert member.api.get("/v1/stream", {"device_id": device.id}).status_code == 200
    device.watch(("AT", "<", 0))
    device.report(minutes(1), STATUS=OFF, AT=-1)
    qapu.work()
    own = member.call("post", f"{device.path}/commands", {"command": "start", "duration_sec": 600})
    owner.call("post", f"{device.path}/commands", {"command": "ping"})
    owner.call("post", f"{device.path}/lockouts", {"note": "oil"})
    streams.deliver()
    assert names(members) == {"values", "pump", "command"}
    assert only("command", members)["id"] == own["id"]
    assert others == []


def test_a_turns_holder_is_named_to_those_whom_the_api_tells(qapu, streams, field, pump):
    holder, staff = qapu.add_person(first_name="Ali"), qapu.add_person(is_staff=True)
    staff.user.user_permissions.add(Permission.objects.get(codename="view_device"))
    role = holder.user.authorities.create(device_id=pump.id, role="operator")
    listening = [streams.open(pump.owner), streams.open(staff)]
    pump.owner.call("post", f"{pump.path}/commands", {"command": "start", "for_user": holder.user.pk})
    field.run()
    streams.deliver()
    assert [only("pump", events)["pump"]["for_user_name"] for events in listening] == ["Ali", None]
    role.delete()
    pump.owner.call("post", f"{pump.path}/commands", {"command": "ping"})
    streams.deliver()
    described = only("pump", listening[0])["pump"]
    assert (described["for_user"], described["for_user_name"]) == (holder.user.pk, None)


def test_values_are_sent_again_once_the_pump_is_known_to_be_off(streams, device, owner):
    """The rule stage learns that after the values have been stored, and only then is the old power factor stale."""
    device.send(minutes(-1), STATUS=RUNS, PF_R=0.9)
    events = streams.open(owner)
    device.send(STATUS=OFF)
    Change.objects.filter(subject="values").delete()
    streams.deliver()
    assert only("values", events)["values"]["PF_R"]["stale"]


@pytest.mark.parametrize("loss", ["role", "token", "expiry", "account"])
def test_a_change_is_not_sent_to_one_who_has_lost_access_since_it_was_made(qapu, streams, device, loss):
    viewer = qapu.add_person((device, "viewer"))
    events = streams.open(viewer)
    device.send(AT=20)
    {
        "role": viewer.user.authorities.all().delete,
        "token": AuthToken.objects.all().delete,
        "expiry": lambda: qapu.clock.shift(31 * 86400),
        "account": lambda: type(viewer.user).objects.filter(pk=viewer.user.pk).update(is_active=False),
    }[loss]()
    streams.deliver()
    assert events == []


def test_neither_owner_learns_of_the_others_time(qapu, streams, device):
    seller, buyer = qapu.add_person(), qapu.add_person()
    qapu.call("post", f"{device.path}/install", {"user": seller.user.pk})
    sellers, buyers = streams.open(seller), streams.open(buyer)
    seller.call("post", f"{device.path}/commands", {"command": "ping"})
    qapu.clock.move_to(minutes(10), tick=False)
    qapu.call("post", f"{device.path}/transfer", {"user": buyer.user.pk})
    device.send(minutes(5), AT=11)
    streams.deliver()
    assert names(buyers) <= {"pump"}
    device.report(minutes(11), AH=50)
    streams.deliver()
    assert only("values", buyers)["values"].keys() == {"AH"}
    assert sellers == []


def test_the_number_of_queries_does_not_grow_with_the_streams(qapu, streams):
    def count_queries(new_streams, at):
        for _ in range(new_streams):
            devices.append(qapu.add_device())
            streams.open(qapu.add_person((devices[-1], "owner"), is_staff=True))
        qapu.upload([packet(each.id, at, STATUS=RUNS) for each in devices])
        qapu.settle()
        with CaptureQueriesContext(connection) as queries:
            streams.deliver()
        assert all(streams.events.values())
        return len(queries)

    devices = []
    assert count_queries(1, minutes(-2)) == count_queries(4, minutes(-1))
