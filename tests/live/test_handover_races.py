"""Handovers race with starts, stops, alarms, edits and each other, on real processes and separate connections."""

import os
import random
import signal
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from tests.support.field import OFF
from tests.support.live import wait_for
from tests.support.races import Modem, track_of

HANDOVERS = ["swap", "transfer", "move", "revocation", "demotion", "deactivation", "deletion"]
KEEP_RIGHTS = ("swap", "move")
REFUSED = (400, 401, 403, 404, 409)
PROTECTION = {
    "name": "over-current",
    "rules": [{"variable": "IRMS_R", "operator": ">", "threshold": 100}],
    "actions": [{"channel": "command", "command": "stop"}],
}


@pytest.fixture(scope="module")
def shared_track(live):
    with track_of(live) as track:
        yield track


@pytest.fixture
def track(shared_track):
    """Workers try again after a deadlock, so only PostgreSQL's log shows that there was one."""
    log = shared_track.live.stack.supervisor.log("postgres")
    before = log.stat().st_size
    yield shared_track
    assert "deadlock detected" not in log.read_bytes()[before:].decode()


@dataclass
class Move:
    """One side of a race, and the last event that its transaction logs."""

    run: Callable
    mark: dict
    is_over: Callable = lambda: True


def api_call(person, method, path, body=None):
    return Move(partial(person.ask, method, path, body), {"data": {"method": method, "path": path}})


class Well:
    """A running pump with an owner, and an `author` whose rights the first of its handovers ends, if it ends any."""

    def __init__(self, track, *handovers):
        self.track, self.kind, self.old = track, handovers[0], Modem(track)
        self.path, self.modem, self.owner = self.old.path, self.old, track.add_person()
        self.site = self._add_site() if {"swap", "move"} & {*handovers} else None
        track.staff.do("POST", f"{self.path}/install", {"user": self.owner.id, "site": self.site})
        self.author, self.heir = self.owner, self.owner
        self.handovers = [getattr(self, f"_prepare_{name}")() for name in handovers]
        self.handover = self.handovers[0]
        self.old.say()

    def __repr__(self):
        return f"<{self.kind} of {self.old.id}>"

    def _add_site(self):
        return self.owner.do("POST", "/v1/sites", {"name": f"well {random.random()}"})["id"]

    def _add_operator(self):
        self.author = self.track.add_person()
        return self.owner.do("POST", f"{self.path}/authorities", {"user": self.author.id, "role": "operator"})["id"]

    def _prepare_swap(self):
        self.modem = Modem(self.track)
        self.modem.say(OFF, amps=0)
        return api_call(self.track.staff, "POST", f"{self.path}/replace", {"new_device_id": self.modem.id})

    def _prepare_transfer(self):
        self.heir = self.track.add_person()
        return api_call(self.track.staff, "POST", f"{self.path}/transfer", {"user": self.heir.id})

    def _prepare_move(self):
        return api_call(self.track.staff, "PATCH", self.path, {"site": self._add_site()})

    def _prepare_revocation(self):
        return api_call(self.track.staff, "DELETE", f"{self.path}/authorities/{self._add_operator()}")

    def _prepare_demotion(self):
        staff, self.author = self.track.staff, self.track.add_person()
        project = staff.do("POST", "/v1/projects", {"name": self.old.id})["id"]
        staff.do("PATCH", self.path, {"project": project})
        member = staff.do("POST", f"/v1/projects/{project}/members", {"user": self.author.id, "role": "operator"})
        return api_call(staff, "PATCH", f"/v1/projects/{project}/members/{member['id']}", {"role": "viewer"})

    def _prepare_deactivation(self):
        self._add_operator()
        joined = {"date_joined_0": "2026-01-01", "date_joined_1": "12:00:00"}
        values = {"username": f"left{self.author.id}", "language": "en", **joined}
        return self.in_admin(f"/admin/accounts/user/{self.author.id}/change/", values)

    def _prepare_deletion(self):
        self.heir = None
        return self.in_admin(f"/admin/accounts/user/{self.owner.id}/delete/", {"post": "yes"})

    def in_admin(self, path, values):
        return Move(partial(self.track.admin_site.submit, path, values), {"data": {"path": path}})

    def protect(self):
        return api_call(self.author, "POST", "/v1/rule-groups", PROTECTION | {"devices": [self.old.id]})

    def command(self, name, **more):
        return api_call(self.author, "POST", f"{self.path}/commands", {"command": name, **more})

    def schedule(self, command, **more):
        body = {"device_id": self.old.id, "name": "plan", "command": command, "kind": "manual", **more}
        return api_call(self.author, "POST", "/v1/automations", body)

    def row(self):
        return self.track.staff.do("GET", self.modem.path)

    def of_station(self, query):
        return self.track.sql(f"{query} JOIN stations s ON s.id = station_id WHERE s.device_id = %s", self.modem.id)

    def protection_owners(self):
        query = "SELECT owner_id FROM rule_groups g JOIN rule_group_stations ON rulegroup_id = g.id"
        return [owner for (owner,) in self.of_station(query)]

    def unfinished_commands(self, modem):
        return self.track.sql("SELECT id FROM commands WHERE device_id = %s AND status IN ('queued', 'sent')", modem.id)

    def await_stop(self):
        wait_for(lambda: "stop" in self.modem.received, 30, 0.01)

    def check_old_device(self):
        if self.modem is not self.old:
            assert not self.unfinished_commands(self.old)
            assert not self.track.sql("SELECT id FROM alarms WHERE device_id = %s AND reset_time IS NULL", self.old.id)
            assert not self.track.staff.do("GET", self.path)["pump"]["stop_pending"]


def accepted(move):
    status, reply = move.run()
    assert status < 300, reply
    return reply


class Rival:
    """What races with a handover. Modems refuse calls during the race, so whatever they get was sent after it."""

    amps = 50  # which the pump reports afterwards

    def __init__(self, well):
        self.well, self.status = well, None

    def prepare(self):
        """Qapu has had the pump's first packet by now."""

    def check(self):
        self.well.await_stop()
        assert self.well.modem is self.well.old or not self.well.old.received


class TimedStart(Rival):
    def prepare(self):
        self.move = self.well.command("start", duration_sec=3600)

    def check(self):
        well = self.well
        assert "start" not in well.old.received + well.modem.received or self.may_start()
        if self.was_accepted() and well.kind != "deletion":  # which stops it at once
            assert well.row()["pump"]["stops_at"], "the run has lost its end"

    def was_accepted(self):
        return self.status == 201

    def may_start(self):
        """A start that waited is dropped by every handover. After a move, its author may ask anew."""
        return self.well.kind == "move" and self.order != "first"


class ScheduledStart(TimedStart):
    def prepare(self):
        self.id = accepted(self.well.schedule("start", duration_sec=3600))["id"]
        self.move = api_call(self.well.author, "POST", f"/v1/automations/{self.id}/runs")

    def was_accepted(self):
        return self.status == 201 and self.reply["status"] == "requested"

    def may_start(self):
        """After a swap the schedule is the new device's."""
        if self.well.kind == "swap":
            return self.order != "first" and "start" not in self.well.old.received
        return super().may_start()


class OverCurrent(Rival):
    """When it comes first, it is held in the rule stage."""

    event = "rule.triggered.v1"

    def prepare(self):
        accepted(self.well.protect())
        mark = {"event": self.event, "context": {"device_id": self.well.old.id}}
        self.move = Move(partial(self.well.old.say, amps=150), mark, self._is_judged)

    def _is_judged(self):
        return self.well.track.sql("SELECT FROM rule_events WHERE device_id = %s", self.well.old.id)

    def check(self):
        if self.status != 200:  # the old device's packets are refused once the swap is over
            assert (self.well.kind, self.order) == ("swap", "at once")
            return
        super().check()
        assert self.well.row()["locked_out"]


class AlarmSteps(OverCurrent):
    """It is held later, in the transaction that opens the alarm."""

    event = "action.execute.requested.v1"


class WaitingStop(Rival):
    def prepare(self):
        self.move = self.well.command("stop")

    def check(self):
        if self.status == 201 or self.well.kind in KEEP_RIGHTS:
            super().check()


class StopInFlight(Rival):
    """Its move is the old device's answer, and the sender's record of that."""

    def prepare(self):
        old = self.well.old
        old.is_slow = True
        old.listen()
        accepted(self.well.command("stop"))
        wait_for(lambda: old.received, 30, 0.005)
        self.move = Move(self._answer, {"event": "device.command.acked.v1", "context": {"device_id": old.id}})

    def _answer(self):
        self.well.old.answer()
        time.sleep(0.03)  # the sender passes over a pump that is locked, so nothing shows that it has tried
        return 200, None

    def check(self):
        self.well.await_stop()
        assert self.well.row()["pump"]["stop_pending"], "the pump has not reported that it is off"
        assert self.well.kind != "swap" or self.well.old.received == ["stop"]


class SavedProtection(Rival):
    amps = 150

    def prepare(self):
        self.move = self.well.protect()

    def check(self):
        well = self.well
        assert well.protection_owners() == ([well.heir and well.heir.id] if self.status == 201 else [])
        if self.status == 201:
            super().check()


class SavedSchedule(Rival):
    def prepare(self):
        self.move = self.well.schedule("stop")

    def check(self):
        well = self.well
        is_kept = self.status == 201 and well.kind not in ("transfer", "deletion")
        assert well.of_station("SELECT author_id FROM automations") == ([(well.owner.id,)] if is_kept else [])


RIVALS = [
    TimedStart,
    ScheduledStart,
    OverCurrent,
    AlarmSteps,
    WaitingStop,
    StopInFlight,
    SavedProtection,
    SavedSchedule,
]


def in_parallel(function, *arguments):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, *arguments))


def line_up(track, pairs):
    rivals = in_parallel(lambda pair: pair[0](Well(track, pair[1])), pairs)
    track.settle()
    in_parallel(lambda rival: rival.prepare(), rivals)
    return rivals


def note(rival, order, handed_over, answer):
    rival.order, (rival.status, rival.reply) = order, answer
    assert handed_over[0] in (200, 204, 302), (rival.well, handed_over)
    assert rival.status < 300 or (order != "first" and rival.status in REFUSED), (rival.well, answer)


def let_calls_through(track, wells_and_amps):
    """Each modem is back, and sends a packet, on which Qapu calls it with all that waits."""
    track.settle()
    for well, amps in wells_and_amps:
        well.old.listen()
        well.modem.listen()
        assert well.modem.say(amps=amps)[0] == 200
    track.settle()
    for well, _ in wells_and_amps:
        wait_for(lambda well=well: not well.unfinished_commands(well.modem), 30, 0.01)
        well.check_old_device()


def check_all(track, rivals):
    let_calls_through(track, [(rival.well, rival.amps) for rival in rivals])
    for rival in rivals:
        print(type(rival).__name__, rival.order, rival.well, rival.status)  # names the race, should it fail
        rival.check()
        if rival.well.kind == "deletion":
            rival.well.await_stop()


@pytest.mark.slow
@pytest.mark.parametrize("kind", RIVALS)
def test_every_handover_begins_in_the_middle_of(track, kind):
    rivals = line_up(track, [(kind, name) for name in HANDOVERS])
    for rival in rivals:
        answer, handed_over = track.race(rival.move.run, rival.move.mark, rival.well.handover.run)
        note(rival, "first", handed_over, answer)
    check_all(track, rivals)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in RIVALS if kind is not AlarmSteps])
def test_in_the_middle_of_every_handover_begins(track, kind):
    rivals = line_up(track, [(kind, name) for name in HANDOVERS])
    for rival in rivals:
        handover = rival.well.handover
        note(rival, "second", *track.race(handover.run, handover.mark, rival.move.run, is_over=rival.move.is_over))
        if isinstance(rival, TimedStart) and rival.well.kind not in KEEP_RIGHTS:
            assert not rival.was_accepted(), rival.well
    check_all(track, rivals)


@pytest.mark.slow
def test_handovers_and_their_rivals_come_within_30_ms_of_each_other(track):
    kinds = (TimedStart, OverCurrent, WaitingStop, SavedProtection)
    rivals = line_up(track, [(kind, name) for kind in kinds for name in HANDOVERS])
    chance = random.Random(1)

    def run(move, delay):
        time.sleep(delay)
        return move.run()

    with ThreadPoolExecutor(2 * len(rivals)) as pool:
        races = [
            [pool.submit(run, move, chance.uniform(0, 0.03)) for move in (rival.well.handover, rival.move)]
            for rival in rivals
        ]
    for rival, (handed_over, answer) in zip(rivals, races, strict=True):
        note(rival, "at once", handed_over.result(), answer.result())
    check_all(track, rivals)


PAIRS = [
    *(("swap", other) for other in HANDOVERS[1:]),
    *(("transfer", other) for other in ("revocation", "demotion", "deletion")),
    ("deletion", "deactivation"),
]


@pytest.mark.parametrize("step", [1, -1], ids=["in this order", "the other way round"])
def test_a_pump_keeps_its_protection_through_two_handovers_at_once(track, step):
    wells = in_parallel(lambda pair: Well(track, *pair), PAIRS)
    in_parallel(lambda well: accepted(well.protect()), wells)
    track.settle()
    for well in wells:
        first, second = well.handovers[::step]
        (one, _), (other, reply) = track.race(first.run, first.mark, second.run)
        assert one in (200, 204, 302), well
        assert other in (200, 204, 302, *REFUSED), (well, reply)
        if well.kind == "swap" and other in REFUSED and second is well.handover:
            well.modem = well.old

    let_calls_through(track, [(well, 150) for well in wells])
    for well, pair in zip(wells, PAIRS, strict=True):
        print(pair)
        well.await_stop()
        owners = track.sql("SELECT user_id FROM authorities WHERE device_id = %s AND role = 'owner'", well.modem.id)
        assert well.protection_owners() == [owners[0][0] if owners else None]
        assert "deletion" not in pair or (well.owner.id,) not in owners


def test_a_pump_is_not_transferred_to_someone_whose_account_is_being_deleted(track):
    well, other = Well(track, "transfer"), Well(track, "deletion")
    transfer = api_call(track.staff, "POST", f"{well.path}/transfer", {"user": other.owner.id})
    _, (status, _) = track.race(other.handover.run, other.handover.mark, transfer.run)
    assert status in REFUSED
    assert well.owner.do("GET", well.path)["role"] == "owner"


def test_a_change_of_profile_does_not_undo_a_deactivation(track):
    well = Well(track, "deactivation")
    edit = api_call(well.author, "PATCH", "/v1/me", {"first_name": "Ali"})
    track.race(well.handover.run, well.handover.mark, edit.run)
    assert track.sql("SELECT is_active FROM users WHERE id = %s", well.author.id) == [(False,)]


def test_a_revoked_operator_does_not_delete_the_stop_schedule_that_has_passed_to_the_owner(track):
    well = Well(track, "revocation")
    delete = api_call(well.author, "DELETE", f"/v1/automations/{accepted(well.schedule('stop'))['id']}")
    _, (status, _) = track.race(well.handover.run, well.handover.mark, delete.run)
    assert (status, well.of_station("SELECT author_id FROM automations")) == (404, [(well.owner.id,)])


def test_a_former_owner_gives_nobody_a_role(track):
    well = Well(track, "transfer")
    grant = api_call(
        well.owner, "POST", f"{well.path}/authorities", {"user": track.add_person().id, "role": "operator"}
    )
    _, (status, _) = track.race(well.handover.run, well.handover.mark, grant.run)
    assert status == 404


def test_a_device_that_was_swapped_out_takes_no_new_rule_or_schedule(track):
    well = Well(track, "swap")
    accepted(well.handover)
    for move in (well.protect(), well.schedule("stop")):
        status, reply = move.run()
        assert (status, reply["message"]) == (400, f"{well.old.id} was swapped for {well.modem.id}; name that instead.")


@pytest.mark.parametrize("kind", ["transfer", "swap"])
def test_the_admins_device_form_does_not_undo_a_handover(track, kind):
    well = Well(track, kind)
    well.owner.do("PATCH", well.path, {"name": "Ali's well", "resume_after_power_cut": True})
    path = f"/admin/devices/device/{well.old.id}/edit/"
    save = partial(track.admin_site.submit, path, track.admin_site.form(path) | {"rest_sec": 60})
    _, (status, page) = track.race(well.handover.run, well.handover.mark, save)
    assert (status, "was changed while this form was open" in page) == (200, True)
    row = track.staff.do("GET", well.path)
    assert not (row["name"] or row["resume_after_power_cut"]) if kind == "transfer" else not row["is_active"]
    assert track.admin_site.submit(path, track.admin_site.form(path) | {"rest_sec": 60})[0] == 302


@pytest.mark.parametrize("where", ["api", "admin"])
@pytest.mark.parametrize(("step", "status"), [(1, 404), (-1, 201)], ids=["deleted first", "run first"])
def test_a_run_request_meets_the_deletion_of_its_schedule(track, where, step, status):
    well = Well(track, "move")
    number = accepted(well.schedule("stop"))["id"]
    run = api_call(well.owner, "POST", f"/v1/automations/{number}/runs")
    delete = api_call(well.owner, "DELETE", f"/v1/automations/{number}")
    if where == "admin":
        delete = well.in_admin(f"/admin/automation/automation/{number}/delete/", {"post": "yes"})
    first, second = [delete, run][::step]
    (deleted, _), (ran, _) = track.race(first.run, first.mark, second.run)[::step]
    assert (deleted, ran) == (204 if where == "api" else 302, status)
    assert not well.of_station("SELECT FROM automations")


def test_with_redis_frozen_a_protection_a_stop_schedule_and_a_planned_end_each_stop_their_pump(track):
    wells = protected, scheduled, timed = [Well(track, "move") for _ in range(3)]
    accepted(protected.protect())
    number = accepted(scheduled.schedule("stop", kind="cron", cron="0 0 1 1 *"))["id"]
    track.settle()
    for well in wells:
        well.modem.listen()
    pid = track.live.stack.supervisor.pid("redis")
    os.kill(pid, signal.SIGSTOP)
    try:
        track.sql(
            "UPDATE automations SET next_time = %s WHERE id = %s", datetime.now(UTC) + timedelta(seconds=1), number
        )
        accepted(timed.command("start", duration_sec=3))
        assert protected.modem.say(amps=150)[0] == 200
        for well in wells:
            well.await_stop()
    finally:
        os.kill(pid, signal.SIGCONT)
    assert [well.modem.received[0] for well in wells] == ["stop", "stop", "start"]
    track.settle()
