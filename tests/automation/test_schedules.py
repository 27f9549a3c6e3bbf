from datetime import UTC, datetime

import pytest

from apps.automation import planning
from apps.automation.models import Automation, AutomationRun
from apps.automation.tasks import run_due
from apps.commands import lockouts
from apps.commands.models import Command, Lockout
from apps.core import sql
from tests.support.field import OFF
from tests.support.traps import trap

AT_ONE = {"kind": "cron", "cron": "0 13 * * *"}  # an hour after the clock's start
SIX_HOURS = {"duration_sec": 6 * 3600}


def runs():
    return list(AutomationRun.objects.order_by("id").values_list("status", flat=True))


@pytest.mark.parametrize(
    ("fields", "times"),
    [
        ({"kind": "date", "date": "2026-08-01", "time": "06:00"}, ["08-01T06:00"]),
        (
            {"kind": "interval", "date": "2026-07-01", "time": "00:30", "interval_sec": 43200},
            ["07-14T12:30", "07-15T00:30"],
        ),
        ({"kind": "weekly", "weekdays": [7, 2], "time": "22:00"}, ["07-14T22:00", "07-19T22:00"]),
        ({"kind": "cron", "cron": "15 4 L * *"}, ["07-31T04:15", "08-31T04:15"]),
        ({"kind": "manual"}, []),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else "",
)
def test_the_next_runs_can_be_seen_in_local_time_before_saving(pump, fields, times):
    draft = pump.owner.call(
        "post", "/v1/automations/preview", {"device_id": pump.id, "name": "x", "command": "start", **fields}
    )
    assert draft["next_runs"][:2] == [f"2026-{time}:00+03:00" for time in times]
    assert not Automation.objects.exists()


def test_a_run_for_a_duration_starts_and_stops_the_pump_as_the_system(qapu, field, pump):
    pump.schedule("start", **AT_ONE, **SIX_HOURS)
    seen = []
    for wait in (59, 1, 359, 1):
        field.run(minutes=wait)
        seen.append(list(pump.received))
    assert seen == [[], ["start"], ["start"], ["start", "stop"]]
    assert set(Command.objects.values_list("requested_by", flat=True)) == {0}
    assert len(qapu.events("automation.command.requested")) == 2
    assert len(qapu.events("automation.job.completed")) == 1


@pytest.mark.parametrize("change", ["is deleted", "is switched off", "loses its author"])
def test_a_run_that_has_started_gets_its_stop_although_its_schedule(field, pump, change):
    path = f"/v1/automations/{pump.schedule('start', **AT_ONE, **SIX_HOURS).json()['id']}"
    pump.answer = None  # it may have arrived
    field.run(minutes=60)
    pump.answer = 200
    if change == "is deleted":
        pump.owner.call("delete", path)
    elif change == "is switched off":
        pump.owner.call("patch", path, {"is_active": False})
    else:
        pump.owner.user.authorities.all().delete()
    field.run(minutes=360)
    pump.send_status(OFF)
    field.run(minutes=1080)
    assert pump.received == ["start", "stop"]


def test_a_start_that_was_never_sent_needs_no_stop(field, pump):
    pump.schedule("start", **AT_ONE, **SIX_HOURS)
    pump.go_offline()
    for wait in (60, 10, 360):
        field.run(minutes=wait)
    assert pump.statuses() == [("start", "expired")]


def test_a_start_is_run_four_minutes_late_and_missed_eight_hours_late(field, pump):
    pump.schedule("start", **AT_ONE)
    field.run(minutes=64)
    field.run(minutes=1440 + 8 * 60)
    assert runs() == ["requested", "missed"]
    assert pump.received == ["start"]
    assert "2026-07-15 13:00" in pump.owner.inbox()[-1]["body"]


@pytest.mark.parametrize("cron", ["0 13 * * *", "0 13 * * 2", pytest.param("*/5 * * * *", marks=pytest.mark.slow)])
def test_a_late_stop_is_sent_once_however_long_qapu_was_off(field, pump, cron):
    pump.schedule("stop", kind="cron", cron=cron)
    field.qapu.wait(minutes=183 * 1440 + 8 * 60 + 2)
    while Automation.objects.filter(next_time__lte=datetime.now(UTC)).exists():
        run_due()
    field.run()
    assert pump.received == ["stop"]
    assert runs()[-1] == "requested"
    assert runs().count("requested") == 1


def test_a_late_stop_does_not_undo_a_start_that_was_due_after_it(field, pump):
    pump.schedule("stop", **AT_ONE)
    pump.schedule("start", kind="cron", cron="0 20 * * *")
    field.run(minutes=8 * 60 + 4)
    assert pump.received == ["start"]


@pytest.mark.parametrize("night", ["2027-03-28", "2026-10-25"])
def test_half_past_two_in_berlin_runs_once_on_either_clock_change_even_with_two_beats(field, pump, clock, night):
    clock.move_to(datetime.fromisoformat(f"{night}T00:00Z"), tick=False)
    pump.change(time_zone="Europe/Berlin")
    clock.shift(-3600)
    pump.schedule("ping", kind="weekly", weekdays=[7], time="02:30")
    for _ in range(24):
        clock.shift(600)
        run_due()
        run_due()
    assert runs() == ["requested"]


def test_a_new_time_zone_moves_the_next_run(qapu, pump):
    pump.schedule("start", **AT_ONE)
    pump.change(time_zone="UTC")
    qapu.work()
    assert Automation.objects.get().next_time == datetime(2026, 7, 14, 13, tzinfo=UTC)


def test_a_manual_automation_runs_by_hand_with_the_callers_rights(qapu, field, pump):
    path = f"/v1/automations/{pump.schedule('start', kind='manual', duration_sec=600).json()['id']}/runs"
    assert qapu.add_person((pump, "viewer")).api.post(path).status_code == 403
    assert pump.owner.call("post", path)["status"] == "requested"
    for wait in (0, 10):
        field.run(minutes=wait)
    assert pump.received == ["start", "stop"]
    assert pump.owner.call("post", path)["reason"] == "RESTING"
    assert len(pump.owner.rows(path)) == 2


@pytest.mark.parametrize(
    ("command", "fields", "contradicts"),
    [
        ("stop", {"kind": "cron", "cron": "0 2 * * *"}, True),
        ("stop", {"kind": "cron", "cron": "0 22 * * *"}, True),
        ("stop", {"kind": "cron", "cron": "58 21 * * *"}, True),
        ("stop", {"kind": "date", "date": "2029-01-02", "time": "03:00"}, True),
        ("stop", {"kind": "interval", "date": "2026-07-14", "time": "12:30", "interval_sec": 86400 + 600}, True),
        ("start", {"kind": "cron", "cron": "0 20 * * *", "duration_sec": 3 * 3600}, True),
        ("start", {"kind": "cron", "cron": "0 4 * * *"}, True),
        ("stop", {"kind": "cron", "cron": "0 4 * * *"}, False),
        ("stop", {"kind": "cron", "cron": "0 2 * * 4"}, False),
        ("start", {"kind": "cron", "cron": "5 4 * * *", "duration_sec": 3600}, False),
        ("report", {"kind": "cron", "cron": "0 2 * * *"}, False),
    ],
)
def test_a_schedule_that_contradicts_a_monday_night_run_is_refused(pump, command, fields, contradicts):
    night = pump.schedule("start", name="Night", kind="weekly", weekdays=[1], time="22:00", **SIX_HOURS)
    assert night.status_code == 201
    response = pump.schedule(command, **fields)
    assert response.status_code == (400 if contradicts else 201)
    assert ("contradicts “Night”" in response.text) == contradicts


@pytest.mark.parametrize(
    ("command", "fields", "cause"),
    [
        ("start", {"kind": "cron", "cron": "0 6 30 2 *"}, "never fire"),
        ("start", {"kind": "cron", "cron": "0 6 */31 2 MON#5"}, "never fire"),
        ("start", {"kind": "cron", "cron": "61 * * * *"}, "The minute in this line"),
        ("start", {"kind": "cron", "cron": "daily"}, "five fields"),
        ("start", {"kind": "cron", "cron": "* * * * *"}, "five minutes apart"),
        ("start", {"kind": "cron", "cron": "0 * * * *", "duration_sec": 3500}, "would not have ended"),
        ("start", {"kind": "date", "date": "2026-07-14", "time": "11:00"}, "has passed"),
        ("start", {"kind": "weekly", "weekdays": [8], "time": "11:00"}, "weekdays"),
        ("start", {"kind": "weekly", "time": "11:00"}, "needs this"),
        ("start", {"kind": "weekly", "weekdays": [1], "time": "11:00:00Z"}, "wrong format"),
        ("stop", AT_ONE | SIX_HOURS, "Only a start"),
        ("burn", AT_ONE, "Only Qapu itself"),
        ("fly", AT_ONE, "no command"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(pump, command, fields, cause):
    response = pump.schedule(command, **fields)
    assert (response.status_code, cause in response.json()["message"]) == (400, True), response.text


def test_a_later_start_that_comes_to_nothing_does_not_cost_a_run_its_stop(field, pump):
    pump.schedule("start", kind="cron", cron="0 13,15 * * *", duration_sec=3600)
    field.run(minutes=60)
    pump.go_offline()
    for _ in range(3):
        field.run(minutes=60)
    pump.listen()
    field.run(minutes=1)
    assert pump.received == ["start", "stop"]


def test_of_two_such_stops_only_one_arrives(field, pump):
    pump.schedule("start", kind="cron", cron="0 13,14 * * *", duration_sec=120)
    field.run(minutes=60)
    pump.go_offline()
    for wait in (2, 58, 2, 28):
        field.run(minutes=wait)
    pump.ask("start")
    field.run(minutes=6)
    pump.listen()
    field.run(minutes=2)
    pump.send_status(OFF)
    field.run(minutes=2)
    assert pump.received == ["start", "stop"]


def test_a_runs_stop_comes_back_although_the_owners_own_stop_had_replaced_it(field, pump):
    pump.schedule("start", kind="cron", cron="0 13,15 * * *", duration_sec=3600)
    field.run(minutes=60)
    pump.go_offline()
    field.run(minutes=60)
    pump.ask("stop")
    for _ in range(2):
        field.run(minutes=60)
    pump.listen()
    field.run(minutes=1)
    assert pump.received == ["start", "stop"]


def test_a_new_time_zone_in_which_its_hour_has_passed_does_not_skip_a_stop(field, pump):
    pump.schedule("stop", kind="date", date="2026-07-14", time="13:00")
    pump.change(time_zone="Asia/Tokyo")
    field.run(minutes=1)
    field.run(minutes=59)
    assert pump.received == ["stop"]


def test_in_one_where_its_hour_is_still_to_come_it_runs_then_and_only_then(field, pump):
    pump.schedule("stop", **AT_ONE)
    pump.change(time_zone="Europe/London")
    seen = []
    for wait in (1, 178, 1):
        field.run(minutes=wait)
        seen.append(len(pump.received))
    assert seen == [0, 0, 1]


@pytest.mark.parametrize(("minutes", "outcome"), [(3, "requested"), (9, "refused")])
def test_a_start_waits_some_minutes_for_a_burn_to_end(field, pump, minutes, outcome):
    pump.schedule("start", **AT_ONE)
    lockouts.add(pump.id, Lockout.Kind.BURN)
    for wait in (60, minutes):
        field.run(minutes=wait)
    lockouts.clear_kind([pump.id], Lockout.Kind.BURN)
    field.run(seconds=5)
    assert runs() == [outcome]


def test_a_late_start_does_not_undo_a_stop_that_was_asked_for_after_it_was_due(qapu, field, pump):
    pump.schedule("start", **AT_ONE)
    qapu.wait(minutes=62)
    pump.ask("stop")
    field.run(minutes=2)
    assert pump.received == ["stop"]
    assert runs() == ["refused"]


def test_a_schedule_that_fails_holds_up_no_other_and_the_operator_is_notified_of_it_once(qapu, field, pump):
    broken = field.add_pump(OFF)
    for each in (broken, pump):
        each.schedule("start", **AT_ONE)
    with trap(sql.execute, "automation_runs", f"NEW.device_id = '{broken.id}'"):
        field.run(minutes=60)
        field.run(seconds=5)
    assert pump.received == ["start"]
    assert len(qapu.events("system.tick.failed")) == 1


def test_a_schedule_that_fails_does_not_keep_its_own_pumps_stop(field, pump):
    pump.schedule("start", **AT_ONE, **SIX_HOURS)
    pump.schedule("ping", kind="cron", cron="0 14 * * *")
    field.run(minutes=60)
    with trap(sql.execute, "automation_runs", "true"):
        field.run(minutes=360)
    assert pump.received == ["start", "stop"]


def test_a_stop_that_falls_due_while_it_is_being_saved_is_run(field, pump, monkeypatch, clock):
    lock = planning.lock
    with monkeypatch.context() as patch:
        patch.setattr(planning, "lock", lambda automation: clock.shift(61) or lock(automation))
        assert pump.schedule("stop", kind="date", date="2026-07-14", time="12:01").status_code == 201
    field.run()
    assert pump.received == ["stop"]
