"""A schedule's pages, and what counts as a duplicate."""

import pytest

from apps.automation.models import Automation, AutomationRun
from apps.commands.models import Command
from apps.console import schedule_page
from tests.support.field import OFF, RUNS

LIST = "/admin/automation/automation/"
NIGHT = {"name": "Night", "command": "start", "kind": "weekly", "weekdays": [1, 3], "time": "22:00", "is_active": True}
NO_CONDITIONS = {"skip_if-TOTAL_FORMS": 0, "skip_if-INITIAL_FORMS": 0}


def page_of(automation):
    return f"{LIST}{automation.pk}/change/"


def test_a_schedule_takes_hours_and_minutes_and_drops_the_fields_of_other_kinds(device, admin_client):
    form = NIGHT | {"device": device.id, "duration_sec_0": "1,5", "duration_sec_1": 15, "cron": "x", "date": "no"}
    assert admin_client.post(f"{LIST}add/", form).status_code == 302
    automation = Automation.objects.get()
    assert (automation.duration_sec, automation.cron, automation.date) == (6300, "", None)
    page = admin_client.get(page_of(automation)).text
    assert "Run the pump for 1 h 45 min.<br>Every Monday, Wednesday at 22:00 (Europe/Istanbul)." in page
    assert "Wed 2026-07-15 22:00" in page
    assert "contradicts" in admin_client.post(f"{LIST}add/", form | {"command": "stop"}).text
    assert "already does the same" in admin_client.post(f"{LIST}add/", form | {"name": "Again"}).text


@pytest.mark.parametrize("hours", ["99999999999999999", "9000", "-1", "0"])
def test_an_absurd_interval_is_refused(device, admin_client, hours):
    form = NIGHT | {"device": device.id, "kind": "interval", "date": "2026-08-01", "interval_sec_0": hours}
    assert len(admin_client.post(f"{LIST}add/", form).context["adminform"].form.errors["interval_sec"]) == 1


def test_run_now_asks_as_start_does(device, admin_client):
    admin_client.post(f"{LIST}add/", NIGHT | {"device": device.id, "is_active": False})
    automation = Automation.objects.get()
    action = {"action": "run_now", "_selected_action": automation.pk}
    for page in (admin_client.post(LIST, action), admin_client.get(f"{LIST}{automation.pk}/run/")):
        assert "This schedule is switched off. This starts the real motor of" in page.text
    assert not Command.objects.exists()
    assert "The command is on its way." in admin_client.post(LIST, action | {"yes": ""}, follow=True).text
    assert Command.objects.get().command_id == "start"


def test_a_finished_schedule_says_how_it_ended_and_can_be_renamed(qapu, field, pump, admin_client):
    once = {"kind": "date", "date": "2026-07-14", "time": "12:01"}
    pump.schedule("start", duration_sec=120, **once)
    for wait, status in ((1, RUNS), (2, OFF)):
        field.run(minutes=wait)
        field.run(seconds=5)
        pump.send_status(status)
    qapu.update_irrigations()
    automation, run = Automation.objects.get(), AutomationRun.objects.get()
    assert str(run) == "Run of 2026-07-14 12:01:00"
    assert schedule_page.outcomes([run.pk])[run.pk].text == "The pump ran until 2026-07-14 12:03. Planned stop."

    form = NIGHT | once | NO_CONDITIONS | {"name": "Done", "duration_sec_1": 2}
    assert "Finished" in admin_client.post(page_of(automation), form, follow=True).text
    assert Automation.objects.get().name == "Done"
    assert "This time has passed." in admin_client.post(page_of(automation), form | {"time": "12:02"}).text


def test_a_retry_gets_the_same_schedule_and_a_stored_duplicate_can_be_edited(device):
    body = NIGHT | {"device_id": device.id}
    first = device.qapu.call("post", "/v1/automations", body)
    assert device.qapu.call("post", "/v1/automations", body) == first
    assert device.qapu.call("post", "/v1/automations/preview", body)["next_runs"] == first["next_runs"]
    same_by_cron = {"name": "x", "kind": "cron", "cron": "0 22 * * 1,3", "device_id": device.id, "command": "start"}
    assert "already does the same" in device.qapu.api.post("/v1/automations", same_by_cron).text

    copy = Automation.objects.get()
    copy.pk = None
    copy.save()
    assert device.qapu.call("patch", f"/v1/automations/{copy.pk}", {"name": "Copy"})["name"] == "Copy"
