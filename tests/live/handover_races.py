"""The two sides of each race in test_handover_races.py: a well with a handover, and a rival action with its check."""

import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from tests.support.field import OFF
from tests.support.live import wait_for
from tests.support.races import Modem

HANDOVERS = ["swap", "transfer", "move", "revocation", "demotion", "deactivation", "deletion"]
KEEP_RIGHTS = ("swap", "move")
REFUSED = (400, 401, 403, 404, 409)
PROTECTION = {
    "name": "over-current",
    "rules": [{"variable": "IRMS_R", "operator": ">", "threshold": 100}],
    "actions": [{"channel": "command", "command": "stop"}],
}


@dataclass
class Action:
    """One side of a race, and the last event that its transaction logs."""

    run: Callable
    last_event: dict
    is_over: Callable = lambda: True


def api_call(person, method, path, body=None):
    return Action(partial(person.ask, method, path, body), {"data": {"method": method, "path": path}})


class Well:
    """A running pump with an owner, and an `author` whose rights the first of its handovers ends, if it ends any."""

    def __init__(self, harness, *handovers):
        self.harness, self.kind, self.old = harness, handovers[0], Modem(harness)
        self.path, self.modem, self.owner = self.old.path, self.old, harness.add_person()
        self.site = self._add_site() if {"swap", "move"} & {*handovers} else None
        harness.staff.do("POST", f"{self.path}/install", {"user": self.owner.id, "site": self.site})
        self.author, self.new_owner = self.owner, self.owner
        self.handovers = [getattr(self, f"_prepare_{name}")() for name in handovers]
        self.handover = self.handovers[0]
        self.old.report()

    def __repr__(self):
        return f"<{self.kind} of {self.old.id}>"

    def _add_site(self):
        return self.owner.do("POST", "/v1/sites", {"name": f"well {random.random()}"})["id"]

    def _add_operator(self):
        self.author = self.harness.add_person()
        return self.owner.do("POST", f"{self.path}/authorities", {"user": self.author.id, "role": "operator"})["id"]

    def _prepare_swap(self):
        self.modem = Modem(self.harness)
        self.modem.report(OFF, amps=0)
        return api_call(self.harness.staff, "POST", f"{self.path}/replace", {"new_device_id": self.modem.id})

    def _prepare_transfer(self):
        self.new_owner = self.harness.add_person()
        return api_call(self.harness.staff, "POST", f"{self.path}/transfer", {"user": self.new_owner.id})

    def _prepare_move(self):
        return api_call(self.harness.staff, "PATCH", self.path, {"site": self._add_site()})

    def _prepare_revocation(self):
        return api_call(self.harness.staff, "DELETE", f"{self.path}/authorities/{self._add_operator()}")

    def _prepare_demotion(self):
        staff, self.author = self.harness.staff, self.harness.add_person()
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
        self.new_owner = None
        return self.in_admin(f"/admin/accounts/user/{self.owner.id}/delete/", {"post": "yes"})

    def in_admin(self, path, values):
        return Action(partial(self.harness.admin_site.submit, path, values), {"data": {"path": path}})

    def protect(self):
        return api_call(self.author, "POST", "/v1/rule-groups", PROTECTION | {"devices": [self.old.id]})

    def command(self, name, **more):
        return api_call(self.author, "POST", f"{self.path}/commands", {"command": name, **more})

    def schedule(self, command, **more):
        body = {"device_id": self.old.id, "name": "plan", "command": command, "kind": "manual", **more}
        return api_call(self.author, "POST", "/v1/automations", body)

    def row(self):
        return self.harness.staff.do("GET", self.modem.path)

    def of_station(self, query):
        return self.harness.sql(f"{query} JOIN stations s ON s.id = station_id WHERE s.device_id = %s", self.modem.id)

    def protection_owners(self):
        query = "SELECT owner_id FROM rule_groups g JOIN rule_group_stations ON rulegroup_id = g.id"
        return [owner for (owner,) in self.of_station(query)]

    def unfinished_commands(self, modem):
        return self.harness.sql(
            "SELECT id FROM commands WHERE device_id = %s AND status IN ('queued', 'sent')", modem.id
        )

    def await_stop(self):
        wait_for(lambda: "stop" in self.modem.received, 30, 0.01)

    def check_old_device(self):
        if self.modem is not self.old:
            assert not self.unfinished_commands(self.old)
            assert not self.harness.sql(
                "SELECT id FROM alarms WHERE device_id = %s AND reset_time IS NULL", self.old.id
            )
            assert not self.harness.staff.do("GET", self.path)["pump"]["stop_pending"]


def accepted(action):
    status, reply = action.run()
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
        self.action = self.well.command("start", duration_sec=3600)

    def check(self):
        well = self.well
        assert "start" not in well.old.received + well.modem.received or self.may_start()
        if self.was_accepted() and well.kind != "deletion":  # which stops it at once
            assert well.row()["pump"]["stops_at"], "the run has lost its end"

    def was_accepted(self):
        return self.status == 201

    def may_start(self):
        """A start that waited is dropped by every handover. After a move, its author may ask again."""
        return self.well.kind == "move" and self.order != "first"


class ScheduledStart(TimedStart):
    def prepare(self):
        self.id = accepted(self.well.schedule("start", duration_sec=3600))["id"]
        self.action = api_call(self.well.author, "POST", f"/v1/automations/{self.id}/runs")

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
        last_event = {"event": self.event, "context": {"device_id": self.well.old.id}}
        self.action = Action(partial(self.well.old.report, amps=150), last_event, self._has_triggered)

    def _has_triggered(self):
        return self.well.harness.sql("SELECT FROM rule_events WHERE device_id = %s", self.well.old.id)

    def check(self):
        if self.status != 200:  # the old device's packets are refused once the swap is over
            assert self.well.kind == "swap"
            assert self.order == "at once"
            return
        super().check()
        assert self.well.row()["locked_out"]


class AlarmSteps(OverCurrent):
    """It is held later, in the transaction that opens the alarm."""

    event = "action.execute.requested.v1"


class WaitingStop(Rival):
    def prepare(self):
        self.action = self.well.command("stop")

    def check(self):
        if self.status == 201 or self.well.kind in KEEP_RIGHTS:
            super().check()


class StopInFlight(Rival):
    """Its action is the old device's answer, and the sender's record of that."""

    def prepare(self):
        old = self.well.old
        old.is_slow = True
        old.listen()
        accepted(self.well.command("stop"))
        wait_for(lambda: old.received, 30, 0.005)
        self.action = Action(self._answer, {"event": "device.command.acked.v1", "context": {"device_id": old.id}})

    def _answer(self):
        self.well.old.answer()
        time.sleep(0.03)  # the sender skips a pump that is locked, so nothing shows that it has tried
        return 200, None

    def check(self):
        self.well.await_stop()
        assert self.well.row()["pump"]["stop_pending"], "the pump has not reported that it is off"
        assert self.well.kind != "swap" or self.well.old.received == ["stop"]


class SavedProtection(Rival):
    amps = 150

    def prepare(self):
        self.action = self.well.protect()

    def check(self):
        well = self.well
        assert well.protection_owners() == ([well.new_owner and well.new_owner.id] if self.status == 201 else [])
        if self.status == 201:
            super().check()


class SavedSchedule(Rival):
    def prepare(self):
        self.action = self.well.schedule("stop")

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


def prepare_rivals(harness, pairs):
    rivals = in_parallel(lambda pair: pair[0](Well(harness, pair[1])), pairs)
    harness.settle()
    in_parallel(lambda rival: rival.prepare(), rivals)
    return rivals


def record_result(rival, order, handed_over, answer):
    rival.order, (rival.status, rival.reply) = order, answer
    assert handed_over[0] in (200, 204, 302), (rival.well, handed_over)
    assert rival.status < 300 or (order != "first" and rival.status in REFUSED), (rival.well, answer)


def reconnect_modems(harness, wells_and_amps):
    """Each modem is back, and sends a packet, on which Qapu calls it with all that waits."""
    harness.settle()
    for well, amps in wells_and_amps:
        well.old.listen()
        well.modem.listen()
        assert well.modem.report(amps=amps)[0] == 200
    harness.settle()
    for well, _ in wells_and_amps:
        wait_for(lambda well=well: not well.unfinished_commands(well.modem), 30, 0.01)
        well.check_old_device()


def check_all(harness, rivals):
    reconnect_modems(harness, [(rival.well, rival.amps) for rival in rivals])
    for rival in rivals:
        print(type(rival).__name__, rival.order, rival.well, rival.status)  # names the race, should it fail
        rival.check()
        if rival.well.kind == "deletion":
            rival.well.await_stop()
