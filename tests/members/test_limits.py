"""Higher apps refuse or limit a start. These tests register limits of their own."""

from datetime import datetime, timedelta

import pytest
from django.utils import timezone

from apps.commands import limits, turns
from apps.commands.models import Reason
from apps.commands.safety import Refused
from apps.core.publishing import import_handlers
from tests.pumps.wells import HOUR, NO_POWER, messages
from tests.support.field import OFF


@pytest.fixture(autouse=True)
def no_other_limits(monkeypatch):
    import_handlers()
    monkeypatch.setattr(limits, "PUMP_LIMITS", [])
    monkeypatch.setattr(limits, "TURN_LIMITS", [])


def stops_at(well):
    return datetime.fromisoformat(well.row()["stops_at"])


def test_a_limit_on_a_pump_refuses_a_start_also_at_its_sending_but_never_a_stop(field, coop):
    well = coop.well
    well.ask("start")
    limits.for_pumps(lambda device_ids, now: dict.fromkeys(device_ids, Refused(Reason.QUOTA_USED)))
    field.run()
    assert [(each["status"], each["reason"]) for each in well.commands()] == [("failed", "QUOTA_USED")]
    assert well.refusal("start") == "QUOTA_USED"
    assert [each["code"] for each in well.row()["blocked_by"]] == ["QUOTA_USED"]
    well.order("stop")
    assert well.switched == ["stop"]


def test_a_limit_that_breaks_refuses_its_start_and_holds_up_no_stop(field, coop):
    running = field.add_pump()
    coop.well.ask("start", coop.manager, for_user=coop.ali.user.pk)
    running.ask("stop")
    limits.for_turns(lambda device_id, user_id, now: 1 / 0)
    field.run()
    assert coop.well.commands()[0]["reason"] == "CHECK_FAILED"
    assert "could not check" in messages(coop.ali)
    assert running.switched == ["stop"]


def test_a_turn_ends_at_its_limit_which_only_its_own_id_can_move(field, coop):
    well, until = coop.well, timezone.now() + timedelta(minutes=20)
    limits.for_turns(lambda device_id, user_id, now: until)
    well.ask("start", coop.ali, duration_sec=HOUR)
    assert stops_at(well) == until
    field.run()
    well.shows()
    coop.ali.call("patch", f"{well.path}/run", {"duration_sec": 2 * HOUR})
    assert stops_at(well) == until

    turn = turns.of_users([coop.ali.user.pk])[well.id]
    assert not turns.limit(well.id, turn.id + 1, None)
    assert turns.limit(well.id, turn.id, None)
    assert stops_at(well) == turn.ends_at
    turns.limit(well.id, turn.id, until)
    field.run(minutes=20)
    assert well.switched == ["start", "stop"]
    assert "Qapu has ended your turn. The member has no credit." in messages(coop.ali)


def test_qapu_stops_a_turn_only_while_it_is_under_way(field, coop):
    well = coop.well
    well.start(coop.ali, duration_sec=6 * HOUR)
    first = turns.under_way([well.id])[well.id]
    well.order("start", coop.manager, for_user=coop.ayse.user.pk, duration_sec=HOUR)
    assert stops_at(well) == timezone.now() + timedelta(hours=1)
    assert not turns.stop(well.id, first.id, Reason.NO_CREDIT)
    assert turns.stop(well.id, turns.under_way([well.id])[well.id].id, Reason.NO_CREDIT)
    field.run()
    well.shows(OFF)
    assert well.switched == ["start", "start", "stop"]
    assert turns.under_way([well.id]) == {}


def test_a_resume_that_is_refused_leaves_the_pump_to_other_members(field, coop):
    def refuse_ali(device_id, user_id, now):
        return now if user_id == coop.ali.user.pk else None

    well = coop.well
    well.change(resume_after_power_cut=True)
    well.start(coop.ali, duration_sec=6 * HOUR)
    well.shows(NO_POWER, after=60)
    limits.for_turns(refuse_ali)
    well.shows(OFF, after=60)
    field.run(minutes=2)
    assert well.commands()[-1]["reason"] == "NO_CREDIT"
    assert well.ask("start", coop.ayse).status_code == 201
