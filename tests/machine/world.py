"""Joins the model pump to Qapu by an unreliable network, lets time pass, and reports all that happens to the oracle."""

from datetime import timedelta

from django.utils import timezone

from tests.machine.oracle import ACK, LOST, NACK, SECOND, Arrivals, Oracle, Schedule
from tests.machine.product import Product
from tests.machine.pump import ModelPump

ANSWER_SECONDS = {ACK: 0.4, NACK: 0.4, LOST: 20}
REPORT_SECONDS = 1.7  # after a command


class World:
    def __init__(self, farm, *, author, cooldown_sec, is_project_wide, resumes, restarts_after_cut):
        self.clock, self.now, self.history = farm.qapu.clock, timezone.now(), []
        self.pump, self.qapu = ModelPump(restarts_after_cut), Product(farm)
        self.oracle, self.arrivals = Oracle(self.now, resumes=resumes), Arrivals()
        self.qapu.protect(author, cooldown_sec=cooldown_sec, is_project_wide=is_project_wide, resumes=resumes)
        self.author, self.is_project_wide, self.has_owner = author, is_project_wide, True

        self.outages, self.answer, self.packets = set(), ACK, "prompt"
        self.reachable_since = self.now
        self.call = None  # in flight: its device, its command, when it was sent, and the answer that it will get
        self.answer_at = self.report_at = None
        self.held, self.unread = [], []  # packets that are late, and uploads that wait for the pipeline

    def log(self, text):
        self.history.append(f"{self.now:%H:%M:%S.%f}"[:-5] + f" {text}")

    def check(self):
        self.oracle.check_row(self.qapu.row(), has_unread_packets=bool(self.unread))
        if self.oracle.notices and "pipeline" not in self.outages:
            self.check_notices()

    def check_notices(self):
        while self.oracle.notices:
            person, kind, since, words = self.oracle.notices.pop()
            texts = self.qapu.notices(person, kind, since)
            assert any(words in text for text in texts), f"The {person} was not notified of “{words}”: {texts}"

    # Time

    def wait(self, seconds):
        end = self.now + timedelta(seconds=seconds)
        for _ in range(1000):
            due_time, call_time = self.qapu.next_times()
            may_call = not self.call and "sender" not in self.outages
            if may_call and call_time and call_time <= self.now:
                self._call()
                continue
            if self.now == end:
                return
            call_time = call_time if may_call and "modem" not in self.outages else None
            times = [end, due_time, call_time, self.answer_at, self.report_at, self.oracle.next_time()]
            self._move_to(max(min(filter(None, times)), self.now), due_time)
        raise AssertionError("Qapu does not come to rest.")

    def _move_to(self, time, due_time):
        self.now = time
        self.clock.move_to(time, tick=False)
        if self.call or self.outages & {"modem", "sender"}:
            self.reachable_since = time
        self.oracle.check_stop_is_not_late(self.reachable_since)
        is_due = any(each and each <= time for each in (due_time, self.oracle.next_time()))
        self.oracle.time_passed(time, self.qapu.tick() if is_due else {})
        if is_due:
            self.check()
        if self.answer_at == time:
            self._answer()
        if self.report_at == time:
            self.report_at = None
            self.report()

    # Calls

    def _call(self):
        if not (written := self.qapu.call(is_reachable="modem" not in self.outages)):
            return
        device_id, name, command_id = written
        self.log(f"{name} arrives, and will be answered with {self.answer}")
        assert device_id == self.qapu.device_id, "A device was called that has been swapped out."
        self.call = device_id, name, self.now, self.answer
        self.answer_at = self.now + timedelta(seconds=ANSWER_SECONDS[self.answer])
        if name == "start":
            self.oracle.start_arrived(command_id, self.answer)
        elif name == "stop":
            self.oracle.stop_arrived()
        if self.answer != NACK:
            was_running = self.pump.is_running
            if name != "report":
                getattr(self.pump, name)()
            if name == "report" or self.pump.is_running != was_running:
                self.report_at = self.report_at or self.now + timedelta(seconds=REPORT_SECONDS)

    def _answer(self):
        (device_id, name, sent, answer), self.call, self.answer_at = self.call, None, None
        self.qapu.answer(device_id, answer)
        if device_id == self.qapu.device_id and name == "start":
            self.oracle.start_answered(answer, sent)
        elif device_id == self.qapu.device_id and name == "stop":
            self.oracle.stop_answered(answer)
        self.check()

    # Packets

    def report(self, fate=None):
        reading, fate = self.pump.read(self.now), fate or self.packets
        self.log(f"a packet is made, {fate}: {reading.payload}, clock error {reading.clock_error}")
        if fate == "late":
            self.held.append(reading)
        elif fate == "prompt":
            self._receive([reading])

    def release(self, *, as_upload):
        """The late packets arrive: in one upload with a new one, or only the oldest."""
        self.log(f"late packets arrive, as an upload: {as_upload}")
        if as_upload:
            readings, self.held = [*self.held, self.pump.read(self.now)], []
            self._receive(readings)
        elif self.held:
            self._receive([self.held.pop(0)])

    def _receive(self, readings):
        self.qapu.receive(readings)
        in_order = sorted(readings, key=lambda reading: reading.stamp)
        packets = [self.arrivals.judge(reading, self.now) for reading in in_order]
        if len({reading.clock_error for reading in readings}) > 1:  # their order is unknown
            for packet in packets:
                packet.is_newest = False
        self.unread.append((self.qapu.device_id, packets))
        self._read_packets()

    def _read_packets(self):
        if "pipeline" in self.outages or not self.unread:
            return
        for device_id in dict.fromkeys(device_id for device_id, _ in self.unread):
            self.qapu.run_stages(device_id)
        for _, packets in self.unread:
            self.oracle.packets_read(packets)
        self.unread = []
        self.check()

    # What happens at the well

    def panel(self, button, fate=None):
        self.log(f"{button} at the panel")
        getattr(self.pump, button)()
        self.report(fate)

    def fault(self, fault, fate=None):
        self.log(fault)
        self.pump.suffer(fault)
        self.report(fate)

    def repair(self, fate=None):
        self.log("all is repaired")
        self.pump.repair()
        self.report(fate)

    def set_clock(self, error):
        self.log(f"the clock's error becomes {error}")
        self.pump.clock_error = error

    def set_network(self, outages=(), answer=ACK, packets="prompt"):
        self.log(f"outages: {list(outages)}, answers: {answer}, packets: {packets}")
        self.outages, self.answer, self.packets = set(outages), answer, packets
        self._read_packets()

    # What people do

    def able(self, person):
        return person if person in self.oracle.commanders else "staff"

    def start(self, person, seconds=None):
        command_id = self.qapu.request("start", person, seconds)
        self.log(f"the {person} asks for a start for {seconds} s: {'accepted' if command_id else 'refused'}")
        if command_id:
            self.oracle.start_requested(command_id, person, self.now + seconds * SECOND if seconds else None)
        self.check()

    def stop(self, person):
        self.log(f"the {person} asks for a stop")
        is_accepted = bool(self.qapu.request("stop", person))
        assert is_accepted == (person in self.oracle.commanders)
        if is_accepted:
            self.oracle.stop_requested("a request")
        self.check()

    def change_end(self, person, seconds):
        is_accepted = self.qapu.change_end(self.now + seconds * SECOND, person)
        self.log(f"the {person} asks for an end in {seconds} s: {'accepted' if is_accepted else 'refused'}")
        if is_accepted:
            assert person in self.oracle.commanders
            self.oracle.end_changed(self.now + seconds * SECOND)
        self.check()

    def schedule(self, command, person, minutes, seconds=None):
        time, person = self.now.replace(second=0, microsecond=0) + timedelta(minutes=minutes), self.able(person)
        seconds = seconds if command == "start" else None
        if number := self.qapu.schedule(command, person, time, seconds):
            self.log(f"the {person} schedules a {command} at {time:%H:%M} for {seconds} s")
            self.oracle.schedules[number] = Schedule(command, person, time, seconds * SECOND if seconds else None)

    def lock_out(self):
        self.log("a lock-out for maintenance")
        self.qapu.lock_out()
        self.oracle.locked_out()
        self.check()

    def clear_lockouts(self):
        self.log("the lock-outs are cleared")
        self.qapu.clear_lockouts()
        self.oracle.lockouts_cleared()
        self.check()

    # Handovers

    def hand_over(self, kind, person):
        """One that is no longer possible becomes a transfer."""
        self.qapu.write_messages()
        person = {"revoke": "operator", "demote": "member"}.get(kind, person)
        if kind == "swap" and self.has_owner and self.qapu.spares:
            self._swap()
        elif kind == "move" and self.has_owner:
            self.log("the device is moved")
            self.qapu.move()
        elif kind in ("transfer", "swap", "move") or person not in self.oracle.commanders:
            self._transfer()
        elif (kind, person) == ("delete", "owner"):
            self._delete_owner()
        else:
            self._take_rights(kind, person)
        self.oracle.handed_over_now()
        self.check()

    def _swap(self):
        self.log("the device is swapped")
        self.qapu.swap()
        self.oracle.swapped()
        self.arrivals, self.held, self.pump.clock_error = Arrivals(), [], 0

    def _transfer(self):
        self.log("the device is transferred")
        self.check_notices()
        self.qapu.transfer()
        if self.has_owner:
            self.oracle.transferred(has_owner=True)
            self.oracle.notices.append(("owner", "rule", self.now, "now yours"))
        self.oracle.commanders.add("owner")
        self.oracle.handed_over = self.now
        self.author, self.is_project_wide, self.has_owner = "owner", False, True

    def _delete_owner(self):
        self.log("the owner's account is deleted")
        self.check_notices()
        self.qapu.delete("owner")
        for person in self.oracle.commanders & {"operator", "member"}:
            self.oracle.notices.append((person, "pump", self.now, "deleted"))
        self.oracle.stop_requested("the owner's deletion")
        self.oracle.transferred(has_owner=False)
        self.has_owner = False

    def _take_rights(self, kind, person):
        self.log(f"{kind} the {person}")
        self.check_notices()
        getattr(self.qapu, kind)(person)
        self.oracle.rights_lost(person)
        if person == self.author and not self.is_project_wide and "owner" in self.oracle.commanders:
            self.oracle.notices.append(("owner", "rule", self.now, "now yours"))
            self.author = "owner"
