"""Handovers race with starts, stops, alarms, edits and each other, on real processes and separate connections."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from tests.live.handover_races import (
    HANDOVERS,
    KEEP_RIGHTS,
    REFUSED,
    RIVALS,
    AlarmSteps,
    OverCurrent,
    SavedProtection,
    TimedStart,
    WaitingStop,
    Well,
    accepted,
    api_call,
    check_all,
    in_parallel,
    prepare_rivals,
    reconnect_modems,
    record_result,
)
from tests.support.races import open_harness

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shared_harness(live):
    with open_harness(live) as harness:
        yield harness


@pytest.fixture
def harness(shared_harness):
    """Workers try again after a deadlock, so only PostgreSQL's log shows that there was one."""
    log = shared_harness.live.stack.supervisor.log("postgres")
    before = log.stat().st_size
    yield shared_harness
    assert "deadlock detected" not in log.read_bytes()[before:].decode()


@pytest.mark.parametrize("kind", RIVALS)
def test_every_handover_begins_in_the_middle_of(harness, kind):
    rivals = prepare_rivals(harness, [(kind, name) for name in HANDOVERS])
    for rival in rivals:
        answer, handed_over = harness.race(rival.action.run, rival.action.last_event, rival.well.handover.run)
        record_result(rival, "first", handed_over, answer)
    check_all(harness, rivals)


@pytest.mark.parametrize("kind", [kind for kind in RIVALS if kind is not AlarmSteps])
def test_in_the_middle_of_every_handover_begins(harness, kind):
    rivals = prepare_rivals(harness, [(kind, name) for name in HANDOVERS])
    for rival in rivals:
        handover = rival.well.handover
        record_result(
            rival,
            "second",
            *harness.race(handover.run, handover.last_event, rival.action.run, is_over=rival.action.is_over),
        )
        if isinstance(rival, TimedStart) and rival.well.kind not in KEEP_RIGHTS:
            assert not rival.was_accepted(), rival.well
    check_all(harness, rivals)


def test_handovers_and_their_rivals_come_within_30_ms_of_each_other(harness):
    kinds = (TimedStart, OverCurrent, WaitingStop, SavedProtection)
    rivals = prepare_rivals(harness, [(kind, name) for kind in kinds for name in HANDOVERS])
    chance = random.Random(1)

    def run(action, delay):
        time.sleep(delay)
        return action.run()

    with ThreadPoolExecutor(2 * len(rivals)) as pool:
        races = [
            [pool.submit(run, action, chance.uniform(0, 0.03)) for action in (rival.well.handover, rival.action)]
            for rival in rivals
        ]
    for rival, (handed_over, answer) in zip(rivals, races, strict=True):
        record_result(rival, "at once", handed_over.result(), answer.result())
    check_all(harness, rivals)


PAIRS = [
    *(("swap", other) for other in HANDOVERS[1:]),
    *(("transfer", other) for other in ("revocation", "demotion", "deletion")),
    ("deletion", "deactivation"),
]


@pytest.mark.parametrize("step", [1, -1], ids=["in this order", "the other way round"])
def test_a_pump_keeps_its_protection_through_two_handovers_at_once(harness, step):
    wells = in_parallel(lambda pair: Well(harness, *pair), PAIRS)
    in_parallel(lambda well: accepted(well.protect()), wells)
    harness.settle()
    for well in wells:
        first, second = well.handovers[::step]
        (one, _), (other, reply) = harness.race(first.run, first.last_event, second.run)
        assert one in (200, 204, 302), well
        assert other in (200, 204, 302, *REFUSED), (well, reply)
        if well.kind == "swap" and other in REFUSED and second is well.handover:
            well.modem = well.old

    reconnect_modems(harness, [(well, 150) for well in wells])
    for well, pair in zip(wells, PAIRS, strict=True):
        print(pair)
        well.await_stop()
        owners = harness.sql("SELECT user_id FROM authorities WHERE device_id = %s AND role = 'owner'", well.modem.id)
        assert well.protection_owners() == [owners[0][0] if owners else None]
        assert "deletion" not in pair or (well.owner.id,) not in owners


def test_a_pump_is_not_transferred_to_someone_whose_account_is_being_deleted(harness):
    well, other = Well(harness, "transfer"), Well(harness, "deletion")
    transfer = api_call(harness.staff, "POST", f"{well.path}/transfer", {"user": other.owner.id})
    _, (status, _) = harness.race(other.handover.run, other.handover.last_event, transfer.run)
    assert status in REFUSED
    assert well.owner.do("GET", well.path)["role"] == "owner"


def test_a_change_of_profile_does_not_undo_a_deactivation(harness):
    well = Well(harness, "deactivation")
    edit = api_call(well.author, "PATCH", "/v1/me", {"first_name": "Ali"})
    harness.race(well.handover.run, well.handover.last_event, edit.run)
    assert harness.sql("SELECT is_active FROM users WHERE id = %s", well.author.id) == [(False,)]


def test_a_revoked_operator_does_not_delete_the_stop_schedule_that_has_passed_to_the_owner(harness):
    well = Well(harness, "revocation")
    delete = api_call(well.author, "DELETE", f"/v1/automations/{accepted(well.schedule('stop'))['id']}")
    _, (status, _) = harness.race(well.handover.run, well.handover.last_event, delete.run)
    assert status == 404
    assert well.of_station("SELECT author_id FROM automations") == [(well.owner.id,)]


def test_a_former_owner_gives_nobody_a_role(harness):
    well = Well(harness, "transfer")
    grant = api_call(
        well.owner, "POST", f"{well.path}/authorities", {"user": harness.add_person().id, "role": "operator"}
    )
    _, (status, _) = harness.race(well.handover.run, well.handover.last_event, grant.run)
    assert status == 404


def test_a_device_that_was_swapped_out_takes_no_new_rule_or_schedule(harness):
    well = Well(harness, "swap")
    accepted(well.handover)
    for action in (well.protect(), well.schedule("stop")):
        status, reply = action.run()
        assert status == 400
        assert reply["message"] == f"{well.old.id} was swapped for {well.modem.id}; name that instead."


@pytest.mark.parametrize("kind", ["transfer", "swap"])
def test_the_admins_device_form_does_not_undo_a_handover(harness, kind):
    well = Well(harness, kind)
    well.owner.do("PATCH", well.path, {"name": "Ali's well", "resume_after_power_cut": True})
    path = f"/admin/devices/device/{well.old.id}/edit/"
    save = partial(harness.admin_site.submit, path, harness.admin_site.form(path) | {"rest_sec": 60})
    _, (status, page) = harness.race(well.handover.run, well.handover.last_event, save)
    assert status == 200
    assert "was changed while this form was open" in page
    row = harness.staff.do("GET", well.path)
    if kind == "transfer":
        assert not row["name"]
        assert not row["resume_after_power_cut"]
    else:
        assert not row["is_active"]
    assert harness.admin_site.submit(path, harness.admin_site.form(path) | {"rest_sec": 60})[0] == 302


@pytest.mark.parametrize("where", ["api", "admin"])
@pytest.mark.parametrize(("step", "status"), [(1, 404), (-1, 201)], ids=["deleted first", "run first"])
def test_a_run_request_meets_the_deletion_of_its_schedule(harness, where, step, status):
    well = Well(harness, "move")
    number = accepted(well.schedule("stop"))["id"]
    run = api_call(well.owner, "POST", f"/v1/automations/{number}/runs")
    delete = api_call(well.owner, "DELETE", f"/v1/automations/{number}")
    if where == "admin":
        delete = well.in_admin(f"/admin/automation/automation/{number}/delete/", {"post": "yes"})
    first, second = [delete, run][::step]
    (deleted, _), (ran, _) = harness.race(first.run, first.last_event, second.run)[::step]
    assert deleted == (204 if where == "api" else 302)
    assert ran == status
    assert not well.of_station("SELECT FROM automations")


def test_with_redis_frozen_a_protection_a_stop_schedule_and_a_planned_end_each_stop_their_pump(harness):
    wells = protected, scheduled, timed = [Well(harness, "move") for _ in range(3)]
    accepted(protected.protect())
    number = accepted(scheduled.schedule("stop", kind="cron", cron="0 0 1 1 *"))["id"]
    harness.settle()
    for well in wells:
        well.modem.listen()
    pid = harness.live.stack.supervisor.pid("redis")
    os.kill(pid, signal.SIGSTOP)
    try:
        harness.sql(
            "UPDATE automations SET next_time = %s WHERE id = %s", datetime.now(UTC) + timedelta(seconds=1), number
        )
        accepted(timed.command("start", duration_sec=8))  # A start that is not sent by its end is dropped.
        assert protected.modem.report(amps=150)[0] == 200
        for well in wells:
            well.await_stop()
    finally:
        os.kill(pid, signal.SIGCONT)
    assert [well.modem.received[0] for well in wells] == ["stop", "stop", "start"]
    harness.settle()
