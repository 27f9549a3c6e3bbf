"""A member starts an assigned pump for themself, and leaves others' turns alone."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.utils import timezone

from apps.automation.schedules import PumpSchedule, Schedule, find_overlap
from apps.commands.models import Command
from apps.handovers.tasks import review_rights
from tests.pumps.wells import HOUR, NO_POWER, messages
from tests.support.field import OFF


def test_a_members_turn_is_their_own_but_any_member_may_stop_it(qapu, field, coop):
    well, ali, ayse = coop.well, coop.ali, coop.ayse
    assert well.ask("start", ali, for_user=ayse.user.pk).status_code == 403
    assert well.ask("restart", ali).status_code == 403
    assert well.ask("start", ali, key="k", duration_sec=HOUR, field="North").json()["for_user"] == ali.user.pk
    assert well.ask("start", ali, key="k", duration_sec=HOUR, field="South").json()["code"] == "KEY_REUSED"
    assert well.refusal("start", ayse) == "OTHERS_TURN"
    field.run()
    well.shows()
    assert well.refusal("start", ayse) == "OTHERS_TURN"
    assert ayse.api.patch(f"{well.path}/run", {"duration_sec": 60}).status_code == 403
    assert ali.call("patch", f"{well.path}/run", {"duration_sec": 600})["field"] == "North"

    well.order("stop", ayse)
    assert "Ayşe has stopped the pump during your turn." in messages(ali)
    assert qapu.events("pump.turn.stopped")[0]["data"] == {"user": ali.user.pk, "by": ayse.user.pk, "reason": ""}
    assert [each["command"] for each in ayse.rows(f"{well.path}/commands")] == ["stop"]
    well.shows(OFF)
    assert well.ask("start", ayse).status_code == 201


def test_a_start_is_only_for_someone_of_the_pump_or_its_project(qapu, coop):
    well, stranger = coop.well, qapu.add_person().user.pk
    assert well.ask("start", for_user=stranger).json() == well.ask("start", for_user=stranger + 1).json()
    assert well.ask("start", for_user=stranger).status_code == 400
    assert well.ask("stop", field="North").json()["field_codes"] == {"field": "NOT_A_START"}
    assert well.schedule("start", kind="manual", for_user=stranger).status_code == 400


def test_a_resume_keeps_the_turn_although_another_member_leaves(field, coop):
    well = coop.well
    well.change(resume_after_power_cut=True)
    well.start(coop.manager, duration_sec=6 * HOUR, for_user=coop.ali.user.pk, field="North")
    well.shows(NO_POWER, after=60)
    assert "A power cut" in messages(coop.ali)
    assert well.refusal("start", coop.ayse) == "OTHERS_TURN"
    coop.manager.call("delete", f"{coop.path}/members/{coop.ayse.membership.pk}")
    well.shows(OFF, after=60)
    field.run(minutes=2)
    starts = [(each["for_user"], each["field"], each["status"]) for each in well.commands()]
    assert starts == [(coop.ali.user.pk, "North", "acked")] * 2


def test_a_turn_does_not_inherit_the_end_of_a_run_that_was_for_nobody(coop):
    well = coop.well
    well.start(duration_sec=8 * HOUR)
    well.order("start", coop.manager, for_user=coop.ali.user.pk, duration_sec=HOUR)
    assert datetime.fromisoformat(well.row()["stops_at"]) == timezone.now() + timedelta(hours=1)


@pytest.mark.slow
def test_a_start_after_a_stop_is_not_the_members_although_no_packet_showed_the_pump_off(qapu, field, coop):
    well = coop.well
    well.start(coop.ali)
    well.shows(after=600)
    well.order("stop", coop.ali)
    well.start()
    well.shows(after=600)
    qapu.update_irrigations()
    (row,) = qapu.rows(f"{well.path}/irrigations")
    assert well.row()["for_user"] is None
    assert [share["for_user"] for share in row["shares"]] == [coop.ali.user.pk, None]


@pytest.mark.parametrize(
    ("asked_after", "switched", "is_members"),
    [(11, ["start", "stop", "start"], [True, False]), (9, ["start", "start"], [True])],
)
def test_a_start_for_nobody_prolongs_a_turn_only_if_it_was_asked_for_before_its_end(
    qapu, field, coop, asked_after, switched, is_members
):
    well, ali = coop.well, coop.ali.user.pk
    well.start(coop.ali, duration_sec=600)
    well.go_offline()
    field.run(minutes=asked_after)
    well.ask("start", duration_sec=HOUR)
    field.run(minutes=12 - asked_after)
    well.listen()
    field.run(minutes=1)
    well.shows(after=600)
    qapu.update_irrigations()

    (row,) = qapu.rows(f"{well.path}/irrigations")
    assert [share["for_user"] == ali for share in row["shares"]] == is_members
    assert (well.row()["for_user"] == ali) == is_members[-1]
    assert well.switched == switched


def test_a_member_schedules_their_own_turns_around_those_of_others(field, coop):
    well, ali, ayse = coop.well, coop.ali, coop.ayse
    due = timezone.localtime(timezone.now() + timedelta(hours=1), ZoneInfo("Europe/Istanbul"))
    plan = {"kind": "cron", "cron": f"{due.minute} {due.hour} * * *", "duration_sec": HOUR}
    assert well.schedule("stop", ali, kind="manual").status_code == 403
    assert well.schedule("start", ali, kind="manual").json()["field_codes"] == {"duration_sec": "REQUIRED"}
    path = f"/v1/automations/{well.schedule('start', ali, field='North', **plan).json()['id']}"
    assert "two people" in well.schedule("start", ayse, **plan).json()["message"]
    assert ayse.api.delete(path).status_code == 404
    assert ayse.rows("/v1/automations") == []
    assert "free_until" in well.ask("start", ayse, duration_sec=2 * HOUR).json()["details"]
    assert well.refusal("start", ayse) == "OTHERS_TURN"
    well.start(ayse, duration_sec=60)
    assert ayse.api.patch(f"{well.path}/run", {"duration_sec": 2 * HOUR}).status_code == 409
    field.run(minutes=1)
    well.shows(OFF)

    review_rights()
    field.run(minutes=59)
    assert (well.row()["for_user"], well.row()["field"]) == (ali.user.pk, "North")


@pytest.mark.parametrize("what", ["assignment", "membership"])
def test_losing_a_pump_ends_a_members_starts_and_schedules_but_not_the_planned_stop(qapu, field, coop, what):
    well, ali = coop.well, coop.ali
    well.start(ali, duration_sec=HOUR)
    well.schedule("start", ali, kind="manual", duration_sec=HOUR)
    well.schedule("start", coop.manager, kind="manual", for_user=ali.user.pk)
    well.ask("start", ali)
    well.ask("start", coop.manager, for_user=ali.user.pk)
    coop.manager.call("delete", ali.assignment if what == "assignment" else f"{coop.path}/members/{ali.membership.pk}")
    assert qapu.rows("/v1/automations") == []
    assert ali.api.get(well.path).status_code == 404
    field.run(minutes=60)
    assert well.switched == ["start", "stop"]


def test_a_sent_command_records_how_far_behind_the_clock_was(coop):
    for _ in range(9):
        coop.well.shows(OFF, after=400, age=300)
    coop.well.order("start")
    assert Command.objects.get().clock_lag_sec == 300


@pytest.mark.parametrize(("hour", "user", "found"), [(11, 2, 11), (11, 1, None), (9, 2, 10), (12, 2, None)])
def test_two_peoples_schedules_must_not_overlap(hour, user, found):
    def turn(hour, user):
        return PumpSchedule(Schedule(ZoneInfo("UTC"), f"0 {hour} * * *"), True, timedelta(hours=2), user)

    time = find_overlap(turn(10, 1), turn(hour, user), datetime(2026, 7, 1, tzinfo=UTC))
    assert (time and time.hour) == found
