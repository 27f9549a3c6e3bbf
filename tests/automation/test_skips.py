from datetime import timedelta

import pytest
from django.utils import timezone

from apps.automation import planning, running
from apps.automation.models import Automation
from apps.core import locks
from tests.support import farm
from tests.support.packets import NOW

DAILY = {"kind": "cron", "cron": "0 13 * * *", "duration_sec": 3600}  # The first is an hour after the clock's start.


@pytest.fixture
def mast(qapu, pump):
    pump.owner.call("patch", "/v1/me", {"language": "en"})
    return farm.install(qapu, pump.owner, since="2026-07-01")


def rain(mast, **changes):
    condition = {"variable": "RA", "statistic": "sum", "hours": 24, "operator": ">", "threshold": 10}
    return {"device_id": mast.id, **condition, **changes}


def add(pump, **fields):
    response = pump.schedule("start", **DAILY | fields)
    assert response.status_code == 201, response.content
    return f"/v1/automations/{response.json()['id']}"


def hours_ago(hours):
    return NOW - timedelta(hours=hours)


def last_run(pump, path):
    return pump.owner.rows(f"{path}/runs")[0]


def test_a_paused_schedule_starts_nothing_before_its_date_and_says_so_once(field, pump):
    pump.owner.call("patch", "/v1/me", {"language": "en"})
    path = add(pump, paused_until="2026-07-16")
    assert pump.owner.call("get", path)["next_runs"][0] == "2026-07-16T13:00:00+03:00"
    for minutes in (60, 1440, 1440):
        field.run(minutes=minutes)
    runs = [(run["status"], run["reason"]) for run in pump.owner.rows(f"{path}/runs")]
    assert runs == [("requested", ""), ("skipped", "PAUSED"), ("skipped", "PAUSED")]
    assert sum(message["body"].count("is paused until") for message in pump.owner.inbox()) == 1


def test_skip_next_skips_one_run_even_if_an_edit_was_under_way(field, pump):
    path = add(pump, skip_next=True)
    assert pump.owner.call("get", path)["next_runs"][0] == "2026-07-15T13:00:00+03:00"
    being_edited = Automation.objects.get()
    field.run(minutes=60)
    planning.save(being_edited, pump.owner.user)
    assert last_run(pump, path)["reason"] == "SKIP_NEXT"
    assert pump.received == []
    field.run(minutes=1440)
    assert last_run(pump, path)["status"] == "requested"


def test_rain_skips_the_start_and_the_owner_is_told_how_much_fell(field, pump, mast):
    path = add(pump, skip_if=[rain(mast), rain(mast, variable="AT", statistic="min", operator="<", threshold=2)])
    # Half of the 8 mm fell before the 24 hours began.
    mast.upload([(hours_ago(24), {"RA": 50}), (hours_ago(22), {"RA": 8, "AT": 9}), (NOW, {"RA": 7.5, "AT": 20})])
    field.run(minutes=60)
    run = last_run(pump, path)
    assert (run["status"], run["reason"]) == ("skipped", "WEATHER")
    assert [(each["value"], each["outcome"]) for each in run["weather"]] == [(11.5, "met"), (9, "not_met")]
    assert pump.received == []
    assert "The sum of RA over 24 h is 11.5" in pump.owner.inbox()[-1]["body"]
    field.run(minutes=1)
    assert pump.owner.call("post", f"{path}/runs")["status"] == "requested"


@pytest.mark.parametrize("outcome", ["silent", "no_readings", "hidden"])
def test_without_the_weather_the_run_goes_ahead_and_says_so(qapu, field, pump, mast, outcome):
    path = add(pump, skip_if=[rain(mast)])
    mast.send(hours_ago(1) if outcome == "silent" else NOW, **{"AT" if outcome == "no_readings" else "RA": 30})
    if outcome == "hidden":
        qapu.call("post", f"{mast.path}/transfer", {"user": qapu.add_person().user.pk})
    field.run(minutes=60)
    run = last_run(pump, path)
    assert run["status"] == "requested"
    assert [(each["value"], each["outcome"]) for each in run["weather"]] == [(None, outcome)]
    assert any("went ahead" in message["body"] for message in pump.owner.inbox())


def test_a_condition_follows_a_swap_and_counts_the_rain_of_both_devices(qapu, field, pump, mast):
    path = add(pump, skip_if=[rain(mast)])
    mast.send(hours_ago(1), RA=6)
    new = qapu.add_device()
    qapu.call("post", f"{mast.path}/replace", {"new_device_id": new.id})
    new.report(NOW + timedelta(minutes=30), RA=6)
    field.run(minutes=30)
    assert [(each["device_id"], each["value"]) for each in last_run(pump, path)["weather"]] == [(new.id, 12)]


def test_stops_do_not_wait_for_the_weather_which_is_read_without_a_lock(qapu, pump, mast, monkeypatch):
    add(pump, skip_if=[rain(mast)], duration_sec=None)
    pump.schedule("stop", kind="cron", cron="6 13 * * *")
    qapu.wait(minutes=66)
    running.run_due(timezone.now())
    assert pump.statuses() == [("stop", "queued")]

    steps = []
    hold_rows, read = locks.hold_rows, running.weather.read
    monkeypatch.setattr(locks, "hold_rows", lambda *args, **kwargs: steps.append("lock") or hold_rows(*args, **kwargs))
    monkeypatch.setattr(running.weather, "read", lambda *args: steps.append("read") or read(*args))
    running.run_by_weather(timezone.now())
    assert steps[:2] == ["read", "lock"]
    assert Automation.objects.get(command="start").runs.get().reason == "OVERTAKEN"


def test_bad_skips_are_refused_with_their_cause(qapu, pump, mast):
    stop = {"kind": "cron", "cron": "0 5 * * *"}
    for command, fields, code in [
        ("stop", stop | {"paused_until": "2026-08-01"}, "not_a_start"),
        ("stop", stop | {"skip_next": True}, "not_a_start"),
        ("stop", stop | {"skip_if": [rain(mast)]}, "not_a_start"),
        ("start", {"kind": "manual", "skip_next": True}, "unused"),
        ("start", DAILY | {"skip_if": [rain(mast, variable="AT")]}, "not_an_amount"),
        ("start", DAILY | {"skip_if": [rain(mast, variable="RAIN")]}, "unknown_variable"),
        ("start", DAILY | {"skip_if": [rain(qapu.add_device())]}, "does_not_exist"),
    ]:
        assert code in pump.schedule(command, **fields).text.lower()
    assert not Automation.objects.exists()


def test_conditions_are_previewed_kept_by_other_changes_and_replaced(pump, mast):
    body = {"device_id": pump.id, "name": "x", "command": "start", **DAILY, "skip_if": [rain(mast)]}
    assert pump.owner.call("post", "/v1/automations/preview", body)["skip_if"] == [rain(mast)]
    path = add(pump, skip_if=[rain(mast)])
    assert pump.owner.call("patch", path, {"name": "y"})["skip_if"] == [rain(mast)]
    assert pump.owner.call("patch", path, {"skip_if": []})["skip_if"] == []


def test_staff_add_a_condition_in_the_admin(admin_client, pump, mast):
    path = add(pump)
    page = f"/admin/automation/automation/{Automation.objects.get().pk}/change/"
    form = {"name": "x", "command": "start", "is_active": "on", "parameters": "{}", **DAILY}
    row = rain(mast, device=mast.id)
    form |= {"skip_if-TOTAL_FORMS": 1, "skip_if-INITIAL_FORMS": 0} | {f"skip_if-0-{name}": row[name] for name in row}
    assert admin_client.post(page, form).status_code == 302
    assert pump.owner.call("get", path)["skip_if"] == [rain(mast)]
    assert mast.id in admin_client.get(page).text
