import gzip
import json
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import Membership, Project
from apps.devices import names
from apps.telemetry.staleness import find_stale
from tests.support import asgi
from tests.support.farm import ID, TARIFF, install
from tests.support.field import OFF, RUNS
from tests.support.packets import NOW, minutes, packet

GZIP = {"Accept-Encoding": "gzip"}


def test_the_list_filters_by_state_kind_running_and_locked_out(qapu):
    silent, running, off, mast, _new = (
        qapu.add_device(name=name) for name in ("silent", "running", "off", "mast", "new")
    )
    silent.send(STATUS=RUNS)
    qapu.clock.move_to(minutes(66), tick=False)
    qapu.upload([packet(running.id, None, STATUS=RUNS), packet(off.id, None, STATUS=OFF), packet(mast.id, None, AT=5)])
    qapu.settle()
    qapu.call("post", f"{off.path}/lockouts", {})

    def found(**query):
        return {row["name"] for row in qapu.rows("/v1/devices", **query)}

    assert found(state="online") == {"running", "off", "mast"}
    assert found(state="silent") == {"silent"}
    assert found(state="never_seen") == {"new"}
    assert found(kind="weather_station") == {"mast"}
    assert found(running=True) == {"running"}
    assert found(running=False) == {"off"}
    assert found(locked_out=True) == {"off"}
    assert found(locked_out=False, kind="pump") == {"running", "silent"}
    assert qapu.api.get("/v1/devices?state=asleep").json()["field_codes"] == {"state": "INVALID_CHOICE"}


def test_the_list_sorts_by_name_across_pages(qapu):
    expected = ["Çayır", "dere", "Kuyu 2", "Kuyu 2", "Kuyu 2", "kuyu 10", "Zeytinlik", "", ""]
    for name in sorted(expected):
        qapu.add_device(name=name)
    rows = qapu.rows("/v1/devices", ordering="name", limit=2)
    assert [row["name"] for row in rows] == expected
    assert qapu.rows("/v1/devices", ordering="-name", limit=2) == rows[::-1]
    assert rows[0].keys() == qapu.rows("/v1/devices")[0].keys()


def test_a_device_is_on_the_map_at_its_site_or_else_where_it_says(qapu):
    device = install(qapu)

    def position():
        (row,) = device.owner.rows("/v1/devices")
        return row["latitude"], row["longitude"]

    device.send(Latitude=0, Longitude=0)
    assert position() == (None, None)
    device.report(minutes(1), Latitude=37.5, Longitude=32.25)
    assert position() == (37.5, 32.25)
    device.owner.call("patch", device.site_path, {"latitude": 38, "longitude": 33})
    assert position() == (38, 33)


def test_a_site_and_a_tariff_name_their_owner(qapu):
    owner = qapu.add_person(first_name="Ayşe")
    assert owner.call("post", "/v1/sites", {"name": "Well"})["owner_name"] == "Ayşe"
    assert owner.call("post", "/v1/tariffs", TARIFF)["owner_name"] == "Ayşe"


def test_an_open_alarms_times_are_local(qapu, device):
    device.watch(("VRMS_R", ">", 250))
    device.send(VRMS_R=260)
    qapu.work()
    qapu.call("post", f"/v1/alarms/{qapu.rows('/v1/alarms')[0]['id']}/acknowledge")
    (alarm,) = qapu.rows("/v1/devices")[0]["open_alarms"]
    assert alarm["time"].endswith("+03:00")
    assert alarm["acknowledge_time"].endswith("+03:00")


@pytest.mark.parametrize(
    ("name", "age", "value", "is_running", "is_stale"),
    [
        ("AT", 65, 20, None, False),
        ("AT", 66, 20, None, True),
        ("PF_TOT", 1, 0.85, False, True),
        ("PF_TOT", 0, 0.85, False, False),
        ("PF_TOT", 1, 0.85, True, False),
        ("IRMS_A", 1, 0, False, False),
        ("IRMS_A", 1, 0, True, True),
        ("WFOUT", 1, 80, False, True),
        ("VRMS_A", 1, 230, False, False),
        ("WL", 1, 40, False, False),
    ],
)
def test_a_value_is_stale_when_it_is_old_or_of_the_pumps_other_state(name, age, value, is_running, is_stale):
    entries = {"STATUS": (NOW.timestamp(), 14), name: ((NOW - timedelta(minutes=age)).timestamp(), value)}
    assert (name in find_stale(entries, is_running, NOW)) == is_stale


def test_the_mark_of_an_incomplete_amount_is_stale_once_a_newer_packet_is_complete(qapu, device):
    def stale():
        (row,) = qapu.rows("/v1/devices", variables="AE_PARTIAL,WATER_UNKNOWN")
        return {name: value["stale"] for name, value in row["values"].items()}

    device.report(minutes(0), AE=[0.1, 0.1, 0.1])
    device.report(minutes(1), AE_R=0.1, AE_S=0.1, WFOUT=80)
    assert stale() == {"AE_PARTIAL": False, "WATER_UNKNOWN": False}
    device.report(minutes(2), AE=[0.1, 0.1, 0.1], WFOUT=80)
    assert stale() == {"AE_PARTIAL": True, "WATER_UNKNOWN": True}


def test_a_pump_that_is_off_shows_no_power_factor_from_its_run(qapu, device):
    device.send(STATUS=RUNS, PF_TOT=0.85, VRMS_R=230)
    device.report(minutes(5), STATUS=OFF)
    (row,) = qapu.rows("/v1/devices", variables="PF_TOT,VRMS_R")
    assert {name: value["stale"] for name, value in row["values"].items()} == {"PF_TOT": True, "VRMS_R": False}
    assert device.state()["values"]["PF_TOT"] == row["values"]["PF_TOT"]
    assert qapu.call("get", device.path)["values"]["PF_TOT"] == row["values"]["PF_TOT"]


def test_the_home_screen_is_a_304_until_something_changes_or_turns_stale(qapu, device):
    device.send(STATUS=RUNS, WL=40)
    device.report(minutes(60), STATUS=OFF)

    def get(etag=""):
        return qapu.api.get("/v1/devices?variables=WL", headers=GZIP | {"If-None-Match": etag})

    first = get()
    qapu.wait(minutes=4)
    same = get(first["ETag"])
    assert (same.status_code, same.content) == (304, b"")
    assert first["Cache-Control"] == "private, no-cache"
    qapu.wait(minutes=1)
    rested = get(first["ETag"])
    assert rested.status_code == 200
    qapu.wait(seconds=1)
    (row,) = json.loads(gzip.decompress(get(rested["ETag"]).content))["results"]
    assert row["values"]["WL"]["stale"]


def test_reads_are_compressed_unless_they_hold_a_secret(farm):
    device, api = farm.device, farm.owner.api
    for path in ("/v1/devices", f"{device.path}/series.csv?variable=VRMS_R"):
        assert gzip.decompress(api.get(path, headers=GZIP).getvalue()) == api.get(path).getvalue()
    for number in range(3):
        api.post(f"{device.path}/invitations", {"email": f"guest{number}@example.com", "role": "viewer"})
    replies = [
        api.get(f"{device.path}/invitations", headers=GZIP),
        api.get("/v1/rule-groups", headers=GZIP),
        api.get(f"/v1/projects/{ID}/egress-policies", headers=GZIP),
        api.post(f"/v1/projects/{ID}/keys", {"name": "x" * 100, "role": "viewer"}, headers=GZIP),
        api.get("/admin/login/", headers=GZIP),
    ]
    assert min(len(reply.content) for reply in replies) > 200  # A shorter one is never compressed.
    assert [reply.get("Content-Encoding") for reply in replies] == [None] * len(replies)


def test_a_devices_reply_is_never_compressed(device):
    body = b"\n".join(packet(device.id, minutes(-number), AT=5) for number in range(20))
    reply = asgi.request("POST", "/v1/ingest/batch", body, GZIP | {"Content-Type": "application/x-ndjson"}, "127.0.0.1")
    assert reply.json()["inserted"] == 20
    assert "content-encoding" not in reply.headers


def test_the_inbox_counts_what_is_unread_and_reads_all_up_to_what_was_shown(qapu, device):
    owner, other = (qapu.add_person((device, role)) for role in ("owner", "viewer"))
    first, second, _third, _others = (
        person.user.messages.create(channel="inbox", kind="alarm") for person in (owner, owner, owner, other)
    )
    owner.call("post", f"/v1/inbox/{first.pk}/read")
    assert owner.call("get", "/v1/inbox?limit=1")["unread_count"] == 2
    assert owner.call("post", "/v1/inbox/read-all", {"up_to": second.pk}) == {"unread_count": 1}
    for _ in range(2):
        assert owner.api.post("/v1/inbox/read-all", headers={"Idempotency-Key": "a"}).json() == {"unread_count": 0}
    assert other.call("get", "/v1/inbox")["unread_count"] == 1


def test_names_are_shown_only_to_those_who_share_a_device_or_project(qapu):
    project = Project.objects.create(name="Union")
    pump, other_pump = qapu.add_device(project=project.pk), qapu.add_device()
    owner = qapu.add_person((pump, "owner"), (other_pump, "viewer"), first_name="Ayşe", last_name="Kaya").user
    neighbour = qapu.add_person((other_pump, "owner"), first_name="Ali").user
    member, clerk, stranger = (qapu.add_person(first_name=name).user for name in ("Can", "Nur", "Efe"))
    project.members.create(user=member, role=Membership.Role.MEMBER)
    project.members.create(user=clerk, role=Membership.Role.ADMIN)

    def known_to(viewer):
        return set(names.names_for(viewer, [user.pk for user in (owner, neighbour, member, clerk, stranger)]).values())

    assert known_to(owner) == {"Ayşe Kaya", "Ali", "Can", "Nur"}
    assert known_to(member) == {"Ayşe Kaya", "Can", "Nur"}
    assert known_to(neighbour) == {"Ayşe Kaya", "Ali"}
    assert known_to(stranger) == {"Efe"}


@pytest.mark.parametrize(("username", "name"), [("ayse", "ayse"), ("a@b.example", "User 4"), ("05320000000", "User 4")])
def test_a_username_stands_in_for_a_name_unless_it_is_an_address(django_user_model, username, name):
    assert names.name_of(django_user_model(pk=4, username=username)) == name


def test_a_page_gets_its_names_in_one_query_and_none_of_someone_who_has_left(qapu, device):
    owner = qapu.add_person((device, "owner"))
    authors = [qapu.add_person((device, "operator"), first_name=name) for name in ("Ali", "Can", "Nur")]
    group = {"name": "x", "devices": [device.id], "rules": [{"variable": "AT", "operator": "<", "threshold": 0}]}
    for author in authors:
        author.call("post", "/v1/notes", {"device_id": device.id, "text": "x"})
        author.call("post", "/v1/rule-groups", group | {"actions": [{"channel": "inbox", "user": owner.user.pk}]})
    authors[0].user.authorities.all().delete()
    with CaptureQueriesContext(connection) as queries:
        groups = owner.rows("/v1/rule-groups")
    assert sum('"users"."first_name"' in query["sql"] for query in queries) == 1
    assert {each["actions"][0]["author_name"] for each in groups} == {None, "Can", "Nur"}
    assert {each["actions"][0]["user_name"] for each in groups} == {owner.user.username}
    assert [note["author_name"] for note in owner.rows("/v1/notes")] == ["Nur", "Can", None]
