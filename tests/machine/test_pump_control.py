"""Hypothesis interleaves all that can happen to a pump, and `oracle.py` checks each thing that Qapu does about it.

FUZZ_EXAMPLES makes the run deeper, and FUZZ_SEED makes it another one. A failure prints all that happened.
"""

import os
from collections import Counter
from contextlib import ExitStack

import pytest
from django.db import transaction
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from apps.core import partitions, redis_link
from tests.machine.oracle import ACK, LOST, NACK, REST
from tests.machine.product import Farm
from tests.machine.pump import UNSET
from tests.machine.world import World
from tests.support.packets import minutes

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 10))
SEED = int(os.environ.get("FUZZ_SEED", 0))
STEPS = 10


def one_of(*values):
    return st.sampled_from(values)


def move(name, *arguments, **options):
    """A call of one of the world's methods."""
    return st.tuples(st.just(name), st.tuples(*arguments), st.fixed_dictionaries(options))


people = one_of("operator", "owner", "member")
durations = one_of(None, 60, 400, 1800)
fates = one_of("prompt", "prompt", "late", "lost")
gaps = one_of(3, 0.1, 1.1, 25, 70)  # after the shortest, a call is still in flight
stopping_faults = one_of("over-current", "under-voltage")
faults = stopping_faults | one_of("power cut", "thermal relay", "stuck contactor", "dead sensor", "rounded status")
handovers = one_of("revoke", "transfer", "swap", "demote", "deactivate", "delete", "move")
outages = one_of((), (), ("modem",), ("sender",), ("pipeline",), ("modem", "pipeline"))

requests = st.one_of(
    move("start", people, durations),
    move("stop", people),
    move("change_end", people, one_of(30, 900)),
    move("schedule", one_of("start", "stop"), people, one_of(1, 4), durations),
    one_of(("clear_lockouts", (), {}), ("lock_out", (), {})),
)
events = st.one_of(
    move("panel", one_of("start", "stop"), fates),
    move("fault", faults, fates),
    move("repair", fates),
    move("report", fates),
    move("release", as_upload=st.booleans()),
)
troubles = st.one_of(
    move("set_network", outages, one_of(ACK, LOST, NACK), fates),
    move("set_clock", one_of(0, 290, -120, -3 * 3600, UNSET)),
    move("hand_over", handovers, people),
)


def moves(kinds, most):
    return st.lists(st.tuples(kinds, gaps), max_size=most)


anything = requests | events | troubles


class PumpControl(RuleBasedStateMachine):
    """Most rules are short stories with random moves in them, as single moves would seldom line up by chance."""

    def __init__(self, farm, tally):
        super().__init__()
        self.farm, self.tally, self.world, self.example = farm, tally, None, ExitStack()
        block = transaction.atomic()
        block._from_testcase = True  # The check of the lock order then takes each block inside it for a transaction.
        self.example.enter_context(block)
        self.example.callback(transaction.set_rollback, True)
        farm.qapu.clock.move_to(minutes(1), tick=False)
        tally["examples"] += 1

    def teardown(self):
        self.example.close()
        redis_link.client().flushdb()
        partitions._known.clear()
        if self.world:
            self.tally.history = self.world.history
            self.tally.update(line.split()[1] for line in self.world.history if " arrives" in line)

    @initialize(
        author=one_of("operator", "member", "owner", "project"),
        cooldown_sec=one_of(0, 1800),
        resumes=st.booleans(),
        restarts_after_cut=st.booleans(),
    )
    def install(self, author, **options):
        is_wide = author == "project"
        self.world = World(self.farm, author="member" if is_wide else author, is_project_wide=is_wide, **options)
        self.do("report")

    def do(self, name, *arguments, gap=3, **options):
        getattr(self.world, name)(*arguments, **options)
        self.world.wait(gap)

    def play(self, moves):
        for (name, arguments, options), gap in moves:
            self.do(name, *arguments, gap=gap, **options)

    def get_ready(self):
        """Put right whatever earlier steps have left, so that a story gets to its point."""
        world = self.world
        self.do("set_network", gap=1)
        world.set_clock(0)
        world.pump.repair()
        self.do("panel", "stop")
        self.do("clear_lockouts", gap=REST.seconds)

    def switch_on(self, how, seconds=None):
        if how == "panel":
            self.do("panel", "start")
        else:
            self.do("start", self.world.able(how), seconds)

    @rule(first=anything, gap=gaps, more=moves(anything, 6))
    def anything_happens(self, first, gap, more):
        self.play([(first, gap), *more])

    @rule(seconds=one_of(70, 450, 4000))
    def time_passes(self, seconds):
        self.world.wait(min(seconds, 450) if self.world.oracle.stop else seconds)

    @rule(fault=stopping_faults, handover=handovers, again=one_of("panel", "owner"), between=moves(anything, 2))
    def a_fault_returns_after_a_handover(self, fault, handover, again, between):
        self.get_ready()
        self.switch_on("panel")
        self.do("fault", fault)
        self.do("clear_lockouts", gap=REST.seconds)
        self.switch_on(again)
        self.do("hand_over", handover, self.world.author)
        self.play(between)
        self.do("clear_lockouts", gap=REST.seconds)
        self.switch_on("panel")

    @rule(
        cause=one_of("request", "end", "schedule", "over-current"),
        outage=one_of("modem", "sender"),
        meanwhile=st.permutations(["start", "late packet", "swap", "handover"]),
        handover=handovers,
        person=people,
        between=moves(anything, 2),
    )
    def a_stop_waits(self, cause, outage, meanwhile, handover, person, between):
        world = self.world
        self.get_ready()
        world.held.clear()
        self.do("report", "late")
        self.do("set_network", packets="lost", gap=0)
        self.switch_on(person, 60 if cause == "end" else None)
        self.do("set_network", [outage], gap=20)
        if cause == "request":
            self.do("stop", world.able(person))
        elif cause == "over-current":
            self.do("fault", cause)
            self.do("clear_lockouts")
        else:
            self.do("schedule", "stop", person, 1 if cause == "schedule" else 9, gap=61)
        for event in meanwhile:
            if event == "start":
                self.do("start", world.able("owner"), gap=301)
            elif event == "late packet":
                self.do("release", as_upload=False)
            else:
                self.do("hand_over", "swap" if event == "swap" else handover, person)
        self.play(between)
        self.do("set_network", gap=70)
        self.switch_on("panel")

    @rule(
        person=people,
        seconds=one_of(400, 60, 1800),
        ending=one_of("power cut", "panel", "thermal relay", "under-voltage", "stuck contactor"),
        again=one_of(None, "panel", "owner"),
        before=moves(anything, 2),
        after=moves(anything, 2),
    )
    def a_timed_run_is_interrupted(self, person, seconds, ending, again, before, after):
        self.get_ready()
        self.switch_on(person, seconds)
        self.world.wait(20)
        self.play(before)
        self.do(*(("panel", "stop") if ending == "panel" else ("fault", ending)), gap=10)
        self.play(after)
        if ending != "stuck contactor":
            self.do("repair", gap=REST.seconds + 61)
        if again:
            self.switch_on(again)
        self.world.wait(seconds if ending != "stuck contactor" else 900)

    @invariant()
    def the_rules_hold(self):
        self.tally["steps"] += 1
        self.world.check()
        before, after = self.world.qapu.reconcile_again()
        assert after == before, "Reconciling again has changed something."


class Tally(Counter):
    history = ()  # of the last example


@pytest.mark.slow
def test_the_rules_of_pump_control_hold_whatever_happens(qapu, monkeypatch):
    farm, tally = Farm(qapu), Tally()
    monkeypatch.setattr(redis_link, "enqueue", lambda task: True)
    # Shrinking would take minutes at this pace, and the history is short enough to read.
    options = settings(max_examples=EXAMPLES, stateful_step_count=STEPS, phases=[Phase.generate])
    try:
        run_state_machine_as_test(seed(SEED)(lambda: PumpControl(farm, tally)), settings=options)
    except Exception:
        print("\n".join(tally.history))
        raise
    finally:
        print(dict(tally))
    assert min(tally["start"], tally["stop"]) >= EXAMPLES, "Too few commands arrived for the run to mean anything."
