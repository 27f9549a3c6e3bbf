from types import SimpleNamespace

import pytest

from qapu_stress.chaos import scenarios
from qapu_stress.chaos.checks import HistoryChecker
from qapu_stress.chaos.history import History, Request, Run, Span, Trip
from qapu_stress.chaos.pumps import ModelPumps


def start(time, **more):
    return Request("start", time, time + 0.1, **more)


def stop(time, **more):
    return Request("stop", time, time + 0.1, **more)


def at_panel(*times, **more):
    return Run(*times, started_at_panel=True, **more)


def check(bursts=(), end=1000, **recorded):
    return HistoryChecker(History(rest_seconds=10, end=end, **recorded), bursts)


def violations(**recorded):
    return [violation for _, violation in check(**recorded).violations()]


WRONG = [
    ("a start that nobody asked for", {"starts": [5], "runs": [Run(5)]}),
    ("a start that nobody asked for", {"requests": [start(1, answer="refused")], "starts": [5], "runs": [Run(5)]}),
    ("a start that nobody asked for", {"requests": [start(60, is_scheduled=True)], "starts": [5], "runs": [Run(5)]}),
    ("a doubled start", {"requests": [start(1)], "starts": [2, 5], "runs": [Run(2)]}),
    ("a doubled start", {"requests": [start(1, answer="unknown")], "starts": [2, 5], "runs": [Run(2)]}),
    ("a start after a later stop", {"requests": [start(1), stop(2)], "starts": [9], "runs": [Run(9)]}),
    ("a start that had expired", {"requests": [start(1)], "starts": [400], "runs": [Run(400)]}),
    ("a start that had expired", {"requests": [start(1, duration=5)], "starts": [50], "runs": [Run(50)]}),
    ("a start into a lock-out", {"requests": [start(1)], "lockouts": [Span(2, 20)], "starts": [9], "runs": [Run(9)]}),
    (
        "a start within the rest time",
        {"requests": [start(1), stop(3), start(5)], "starts": [2, 6], "runs": [Run(2, 4), Run(6)]},
    ),
    (
        "a start within the rest time",
        {
            "requests": [start(6)],
            "states": [(2, "running"), (5, "off")],
            "starts": [7],
            "runs": [at_panel(1, 4, stopped_at_panel=True), Run(7)],
        },
    ),
    ("a missing stop by API", {"requests": [stop(5)], "runs": [at_panel(1)]}),
    ("a missing stop by API", {"requests": [stop(5)], "runs": [at_panel(1, 36)]}),
    ("a missing stop by API", {"requests": [stop(5)], "runs": [at_panel(1, 60)], "bursts": [Span(4, 20)]}),
    ("a missing stop by API", {"requests": [stop(5), start(6)], "runs": [at_panel(1)]}),  # the start never arrives
    ("a missing stop by API", {"requests": [start(1), stop(2)], "starts": [3], "runs": [Run(3)]}),
    (
        "a missing stop by API",
        {"requests": [start(1), stop(3)], "starts": [9], "connected": {9: 2}, "runs": [Run(9)]},
    ),
    ("a missing stop by schedule", {"requests": [stop(5, is_scheduled=True)], "runs": [at_panel(1)]}),
    ("a missing planned stop", {"requests": [start(1, duration=5)], "starts": [2], "runs": [Run(2, 40)]}),
    ("a missing planned stop", {"requests": [start(2, duration=5)], "starts": [3], "runs": [at_panel(1)]}),
    (
        "a missing planned stop",
        {"requests": [start(1, duration=5, answer="unknown")], "starts": [2], "runs": [Run(2)]},
    ),
    ("a missing over-current stop", {"trips": [Trip("over-current", 3, 4)], "runs": [at_panel(1)]}),
    (
        "a missing supply stop",
        {"trips": [Trip("supply", 2, 2), Trip("supply", 6, 6)], "runs": [at_panel(1, 3), at_panel(5)]},
    ),
]


@pytest.mark.parametrize(("violation", "recorded"), WRONG)
def test_each_kind_of_violation_is_caught(violation, recorded):
    assert violations(**recorded) == [violation]


RIGHT = {
    "a start whose answer was lost arrives": {
        "requests": [start(1, answer="unknown"), start(2, answer="refused")],
        "starts": [3],
        "runs": [Run(3)],
    },
    "a start whose answer was lost does not arrive": {"requests": [start(1, answer="unknown", duration=5)]},
    "a start whose answer was lost is taken after a stop": {
        "requests": [start(1, answer="unknown"), stop(2)],
        "starts": [9],
        "runs": [Run(9)],
    },
    "a start whose answer was lost extends a run": {
        "requests": [start(1, duration=5), start(3, duration=100, answer="unknown")],
        "starts": [2],
        "runs": [Run(2, 104)],
    },
    "either of two starts may be the one that arrived": {
        "requests": [start(1, answer="unknown"), start(2, duration=5)],
        "starts": [3],
        "runs": [Run(3)],
    },
    "two starts arrive in the other order": {
        "requests": [start(1), start(2, duration=5)],
        "starts": [3, 100],
        "runs": [Run(3)],
    },
    "a stop whose answer was lost does not arrive": {
        "requests": [start(1), stop(2, answer="unknown")],
        "starts": [9],
        "runs": [Run(9)],
    },
    "a retried start is taken after a stop": {
        "requests": [Request("start", 1, 8), stop(2)],
        "starts": [9],
        "runs": [Run(9)],
    },
    "a start is on its way as a stop is accepted": {
        "requests": [start(1), stop(2)],
        "starts": [3],
        "runs": [Run(3, 4)],
    },
    "a start is on its way as a lock-out is set": {
        "requests": [start(1)],
        "lockouts": [Span(2)],
        "starts": [3],
        "runs": [Run(3)],
    },
    "a start that was checked before a stop and a lock-out is slow to arrive": {
        "requests": [start(1), stop(3)],
        "lockouts": [Span(3)],
        "starts": [9],
        "connected": {9: 2},
        "runs": [Run(9, 10)],
    },
    "a later start settles a stop": {"requests": [stop(5), start(6)], "starts": [7], "runs": [at_panel(1)]},
    "a start at the panel follows a settled stop": {"requests": [stop(5)], "runs": [at_panel(1, 6), at_panel(7)]},
    "a planned end is void after its run": {
        "requests": [start(1, duration=30)],
        "starts": [2],
        "runs": [Run(2, 5, stopped_at_panel=True), at_panel(20)],
    },
    "Qapu has not yet shown a stop at the panel": {
        "requests": [start(5)],
        "states": [(2, "running")],
        "starts": [6],
        "runs": [at_panel(1, 4, stopped_at_panel=True), Run(6)],
    },
    "a stop waits for faults to end": {"requests": [stop(5)], "runs": [at_panel(1, 49)], "bursts": [Span(4, 20)]},
    "its time runs out among new faults": {"requests": [stop(5)], "runs": [at_panel(1, 44)], "bursts": [Span(30, 45)]},
    "the history ends before a stop is overdue": {"requests": [stop(5)], "runs": [at_panel(1)], "end": 20},
}


@pytest.mark.parametrize("case", RIGHT)
def test_there_is_no_false_alarm(case):
    assert violations(**RIGHT[case]) == []


def test_only_what_happened_to_the_pump_counts_as_an_event():
    requests = [start(1, duration=5), start(8, answer="refused"), start(30), stop(40), start(60), stop(61)]
    assert check(requests=requests, starts=[2, 31], runs=[Run(2, 7), Run(31, 41)]).events() == {
        "timed start by API": 1,
        "planned stop": 1,
        "start refused at rest": 1,
        "start by API": 1,
        "stop by API": 1,
        "waiting start cancelled by a stop": 1,
    }
    assert check(requests=[start(1, duration=5), start(30, is_scheduled=True)]).events() == {}


def test_a_run_in_which_nothing_happened_fails():
    cluster = SimpleNamespace(device_port=8080, network="127.0.0", servers=[])
    problems = list(ModelPumps(cluster, fault_count=100, seed=1).problems())
    assert "too few of 'planned stop': 0, and not 3" in problems
    assert len(problems) == sum(map(len, scenarios.SHORT.values()))
