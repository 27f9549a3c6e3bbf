"""One controller in memory, whose commands, answers and packets each take from milliseconds to 20 s.

It needs no database, so it can play thousands of histories, and meets races that the whole product seldom does.
"""

import heapq
import itertools
import os
import random
from collections import defaultdict
from datetime import timedelta

from apps.commands import delivery, queueing
from apps.commands.control import changes
from apps.commands.control.state import PumpSettings, PumpState
from apps.commands.controller import Controller
from apps.commands.models import START, STOP, Command, Status
from apps.telemetry.motor import Motor
from tests.support.packets import NOW

HISTORIES = 100 * int(os.environ.get("FUZZ_EXAMPLES", 10))
TRACE_ID = "01900000-0000-7000-8000-000000000000"
SECONDS = 240


class QuietController(Controller):
    def _apply_events(self, decision):
        """Some events are made from stored commands."""


class History:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.rest = timedelta(seconds=rng.choice([5, 120]))
        self.clock_error = timedelta(seconds=rng.choice([0, 0, -3, -8]))
        self.cuts_stamps, self.has_panel, self.sticks_once = (rng.random() < share for share in (0.5, 0.5, 0.3))
        self.people_leave = NOW + timedelta(seconds=rng.uniform(5, 60))
        settings = PumpSettings("pump", True, "UTC", self.rest.seconds, 15, False, False, [], None, 0)
        self.pump = QuietController(1, "A1", settings, PumpState(), None, None, None, 0)
        self.now = self.last_received = self.last_processed = self.rested_at = NOW
        self.agenda, self.numbers, self.lines = [], itertools.count(1), [f"seed {seed}"]
        self.is_running = self.is_from_panel = self.is_known_running = self.is_timed = False
        self.run, self.last_request = 0, None

    def play(self):
        self.report()
        self.later(self.rng.uniform(0, 20), self.someone_acts)
        self.later(0, self.call)
        while self.now < NOW + timedelta(seconds=SECONDS):
            self.now, _, step, arguments = heapq.heappop(self.agenda)
            step(*arguments)
            self.pump.reconcile(self.now)
        if self.is_running and not self.is_from_panel and not self.pump.state.stop:
            self.check(self.last_request != STOP and not self.is_timed, "A stop is missing.")

    def later(self, seconds, step, *arguments):
        heapq.heappush(self.agenda, (self.now + timedelta(seconds=seconds), next(self.numbers), step, arguments))

    def delay(self):
        return self.rng.choice([0.02, 0.02, 0.02, 0.3, 1.5, 4, 9, 13]) * self.rng.uniform(0.5, 1.5)

    def log(self, text):
        self.lines.append(f"{(self.now - NOW).total_seconds():7.2f} {text}")

    def check(self, condition, problem):
        assert condition, "\n".join([problem, *self.lines])

    # People

    def someone_acts(self):
        if self.now < self.people_leave:
            self.later(self.rng.choice([0.1, 0.5, 1, 2, 4]), self.someone_acts)
        (act,) = self.rng.choices([START, STOP, "report", "panel"], [10, 4, 3, 1])
        if act == "report":
            self.report()
        elif act == "panel":
            self.start_at_panel()
        elif act == STOP or not self.is_resting():
            self.request(act)

    def is_resting(self):
        return self.pump.state.rest_ends_at(self.pump.settings, self.now)

    def request(self, name):
        duration = self.rng.choice([None, None, 3]) if name == START else None
        self.log(f"a {name} is requested, for {duration} s")
        command = Command(command_id=name, source="automation", author_id=5, trace_id=TRACE_ID, duration_sec=duration)
        command.create_time = command.wanted_time = self.now
        command.expire_time = queueing._expire_time(command)
        queueing.accept(command, self.pump, self.now)
        self.last_request = name

    def start_at_panel(self):
        if self.has_panel and not self.is_running:
            self.log("on at the panel")
            self.is_running, self.is_from_panel, self.is_known_running = True, True, False
            self.run, self.rested_at = self.run + 1, self.now
            self.report()

    # Calls

    def call(self):
        is_busy = self.now < self.people_leave + timedelta(seconds=5)
        self.later(self.rng.choice([0.05, 0.05, 0.3, 1, 3]) if is_busy else 2, self.call)
        self.pump.reconcile(self.now)
        if self.pump.in_flight or not self.pump.waiting():
            return
        command = min(self.pump.waiting(), key=lambda each: delivery._priority(each, self.pump))
        if command.command_id == START and self.is_resting():
            command.status = Status.FAILED
            return
        self.log(f"the {command.command_id} is sent")
        delivery._record_sent(command, self.pump, self.now)
        self.later(self.delay(), self.arrive, command)

    def arrive(self, command):
        self.log(f"the {command.command_id} arrives")
        if command.command_id == START:
            if not self.is_running:
                self.check(self.now >= self.rested_at, "A start came within the rest time.")
                self.run, self.is_from_panel = self.run + 1, False
            self.is_running, self.is_known_running, self.is_timed = True, True, bool(command.duration_sec)
        elif command.command_id == STOP and self.is_running:
            self.is_running, self.sticks_once = self.sticks_once, False
            if self.is_known_running and not self.is_running:
                self.rested_at = self.now + self.rest
        if command.command_id not in (START, STOP) or self.rng.random() > 0.3:
            self.report()
        self.later(self.delay() / 2, self.answer, command, self.rng.choice([200, 200, 200, None]))

    def answer(self, command, code):
        self.log(f"the {command.command_id} is answered with {code}")
        delivery._record_answer(command, self.pump, code, None, self.now)

    # Packets, which stay in order

    def report(self):
        made = self.now + self.clock_error
        made = made.replace(microsecond=0) if self.cuts_stamps else made
        self.last_received = max(self.last_received, self.now + timedelta(seconds=self.delay()))
        self.last_processed = max(self.last_processed, self.last_received + timedelta(seconds=self.delay()))
        packet = changes.Packet(TRACE_ID, made, self.last_received, Motor(self.is_running, has_state=True), [])
        self.later((self.last_processed - self.now).total_seconds(), self.process, packet, self.run)

    def process(self, packet, run):
        self.log(f"a packet of {(packet.made - NOW).total_seconds():.2f} shows running: {packet.motor.is_running}")
        self.pump.state.starts.observe(packet.motor, packet.made, packet.received)
        changes.observe(self.pump.state, packet, self.now)
        self.is_known_running |= packet.motor.is_running and run == self.run


def test_no_delay_shortens_a_rest_or_loses_a_stop(monkeypatch):
    monkeypatch.setattr(delivery.bindings, "groups_of", lambda device_ids: defaultdict(list))
    runs = 0
    for seed in range(HISTORIES):
        history = History(seed)
        history.play()
        runs += history.run
    assert runs > HISTORIES / 2, "Too few pumps ran for the histories to mean anything."
