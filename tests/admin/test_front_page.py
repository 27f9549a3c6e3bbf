"""The front page lists what needs a person, and each thing's page has its actions."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.actions.models import Alarm
from apps.commands import lockouts
from apps.commands.models import Lockout
from apps.core.models import DeadLetter
from tests.pumps.pages import text_of, values_of
from tests.support.packets import minutes, packet

STOPPING = [{"channel": "command", "command": "stop"}, {"channel": "email"}]


def add_troubled_well(qapu, name):
    """It has an alarm, a stop that is due, a lock-out, a weak battery and a refused packet."""
    device = qapu.add_device(name=name)
    qapu.add_person((device, "owner"))
    device.watch(("IRMS_R", ">", 120), name="Over-current", actions=STOPPING)
    device.send(IRMS_R=150, STATUS=15, B_SOC=5)
    qapu.work()
    qapu.post(b'{"Info": {"ID": "%s"}, "Payload": 1}' % device.id.encode())
    return device


def test_the_front_page_lists_each_need_in_a_fixed_number_of_queries(qapu, admin_client):
    add_troubled_well(qapu, "North well")
    with CaptureQueriesContext(connection) as for_one:
        page = text_of(admin_client)
    queries = len(for_one)
    assert "North well · A stop is due, and has not been delivered." in page
    assert "North well · An alarm: “Over-current”" in page
    assert "Current (phase R) 150 A, limit > 120 A." in page
    assert "North well · Unreadable packet" in page
    assert "North well Its battery's charge is down to 5 percent." in page
    assert "Stage times" not in page
    add_troubled_well(qapu, "South well")
    with CaptureQueriesContext(connection) as for_two:
        assert "Visits that are due 2" in text_of(admin_client)
    assert len(for_two) == queries
    assert "South well" in text_of(admin_client, "/admin/visits/")


def test_a_lock_out_stays_after_its_alarm_has_reset_until_it_is_cleared_from_the_alarms_page(qapu, admin_client):
    device = add_troubled_well(qapu, "North well")
    device.report(minutes(1), IRMS_R=0, STATUS=14)
    qapu.work()
    assert Alarm.objects.get().reset_time
    assert "Lock-outs in force 1" in text_of(admin_client)
    path = f"/admin/actions/alarm/{Alarm.objects.get().pk}/change/"
    clear = f"/admin/commands/lockout/{Lockout.objects.get().pk}/clear/?next={path}"
    assert clear in admin_client.get(path).text
    assert "“Over-current”" in text_of(admin_client, clear)
    assert admin_client.post(clear)["Location"] == path
    assert "Lock-outs cleared: 1." in text_of(admin_client, path)
    assert "Lock-outs in force" not in text_of(admin_client)


def test_an_alarms_page_shows_the_reading_the_stop_and_a_refused_mail(qapu, mailbox, admin_client):
    mailbox.refusals = ["550 <ayse@example.com> is unknown"]
    add_troubled_well(qapu, "North well")
    qapu.wait(minutes=1)
    alarm = Alarm.objects.get()
    page = text_of(admin_client, f"/admin/actions/alarm/{alarm.pk}/change/")
    assert "Current (phase R) 150 A, limit > 120 A." in page
    assert "A stop is due, and has not been delivered." in page
    assert "E-mail : Failed · The server refused it: 550 <…> is unknown" in page
    assert "The pump is being stopped." in page
    steps = {step["channel"]: step for step in qapu.call("get", f"/v1/alarms/{alarm.pk}")["steps"]}
    assert (steps["email"]["status"], steps["email"]["detail"]) == ("failed", "550 <…> is unknown")
    assert steps["command"]["status"] == "waiting"

    admin_client.post(f"/admin/core/deadletter/{DeadLetter.objects.get().pk}/replay/")
    qapu.wait(minutes=1)
    assert "E-mail : Done" in text_of(admin_client, f"/admin/actions/alarm/{alarm.pk}/change/")

    acknowledge = f"/admin/actions/alarm/{alarm.pk}/acknowledge/?next=//elsewhere.example/admin/"
    assert admin_client.post(acknowledge)["Location"] == f"/admin/actions/alarm/{alarm.pk}/change/"
    page = text_of(admin_client)
    assert "Alarms acknowledged: 1." in page
    assert "nobody has acknowledged" not in page


def test_the_list_shows_each_note_before_it_clears_and_says_what_remains(qapu, device, admin_user, admin_client):
    crew = lockouts.add_for_maintenance(device.id, "<b>crew in the well", admin_user)
    lockouts.add(device.id, Lockout.Kind.ALARM, "Dry running")
    question = admin_client.post("/admin/commands/lockout/", {"action": "clear_selected", "_selected_action": crew.pk})
    assert "&lt;b&gt;crew in the well" in question.text
    assert lockouts.open_for_device(device.id).count() == 2
    admin_client.post("/admin/commands/lockout/", values_of(question) | {"yes": ""})
    assert lockouts.open_for_device(device.id).get().note == "Dry running"
    assert "Still locked out:" in text_of(admin_client, "/admin/commands/lockout/")


def test_a_refused_device_leaves_the_front_page_once_it_is_accepted(qapu, device, admin_client):
    qapu.post(b'{"Info": {"ID": "%s"}, "Payload": 1}' % device.id.encode())
    assert "Devices that are being refused 1" in text_of(admin_client)
    qapu.wait(minutes=1)
    qapu.accept(packet(device.id, AT=1))
    assert "No well needs a person now." in text_of(admin_client)


def test_a_dead_letter_is_dismissed_only_after_a_question(qapu, mailbox, admin_client):
    mailbox.refusals = ["550 No such user"]
    add_troubled_well(qapu, "North well")
    qapu.wait(minutes=1)
    path = f"/admin/core/deadletter/{DeadLetter.objects.get().pk}/dismiss/"
    assert "550 No such user" in text_of(admin_client, path)
    assert "Dismissed: 1." in admin_client.post(path, follow=True).text
    assert not DeadLetter.objects.exists()


@pytest.mark.parametrize(("bind", "url"), [("0.0.0.0:5556", "http://testserver:5556/"), ("[::1]:7", "http://[::1]:7/")])
def test_the_pipelines_page_has_the_timings_and_links_to_flower(device, admin_client, settings, bind, url):
    settings.QAPU_FLOWER_BIND = bind
    device.send(AT=1)
    page = admin_client.get("/admin/pipeline-health/").text
    assert "End to end" in page
    assert f'href="{url}"' in page
