"""The pure rules by which packets become irrigations and outages."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.irrigation import episodes
from apps.irrigation.episodes import Edge, Sighting
from apps.telemetry import running
from apps.telemetry.history import BEGINNING, END
from tests.support.packets import NOW, minutes

ON, OFF = True, False


def minute(time):
    return (time - NOW).total_seconds() / 60


def found(*packets):
    """Each packet is its minute, whether the pump runs, and perhaps T_Pump. A ? marks an uncertain time."""
    sightings = [Sighting("A", minutes(at), *rest) for at, *rest in packets]
    return [
        "-".join(f"{minute(edge.time):g}{'?' if edge.is_uncertain else ''}" for edge in episode)
        for episode in episodes.irrigations(sightings)
    ]


@pytest.mark.parametrize(
    ("packets", "expected"),
    [
        pytest.param([(0, OFF), (17, ON), (27, ON), (33, OFF)], ["17-33"], id="prompt reports"),
        pytest.param([(0, OFF), (30, OFF)], [], id="idle"),
        pytest.param([(0, ON), (10, OFF)], ["0?-10"], id="running in its first packet"),
        pytest.param([(0, OFF), (5, ON), (70, OFF)], ["5-70"], id="65 minutes are no gap"),
        pytest.param([(0, OFF), (5, ON), (15, ON), (200, OFF)], ["5-15?"], id="a gap at the end"),
        pytest.param([(0, OFF), (5, ON), (15, ON), (200, OFF, 42)], ["5-57"], id="T_Pump settles it"),
        pytest.param([(0, OFF), (5, ON), (200, ON), (210, OFF)], ["5-5?", "200?-210"], id="a gap in the middle"),
        pytest.param([(0, OFF), (5, ON), (200, ON, 194.5), (210, OFF)], ["5-210"], id="T_Pump bridges it"),
        pytest.param([(0, OFF), (5, ON), (200, ON, 60), (210, OFF)], ["5-65?", "200?-210"], id="it paused in a gap"),
        pytest.param([(0, OFF, 0), (27, ON, 10), (30, OFF, 3)], ["17-30"], id="the start's packet is lost"),
        pytest.param([(0, OFF, 0), (5, ON, 0), (38, OFF, 3)], ["5-8"], id="the stop's packet is lost"),
        pytest.param([(0, OFF, 0), (5, ON, 0), (12.9, OFF, 7)], ["5-12.9"], id="T_Pump in whole minutes"),
        pytest.param([(0, OFF, 0), (300, OFF, 90)], ["210?-300?"], id="only T_Pump saw it"),
        pytest.param([(0, OFF, 0), (5, ON), (9, OFF), (30, OFF, 4)], ["5-9"], id="changes come without T_Pump"),
        pytest.param([(0, OFF, 5000), (30, OFF, 5000)], [], id="T_Pump as a running total"),
        pytest.param([(0, OFF), (5, ON), (10, None, 5), (15, OFF, 5)], ["5-15"], id="T_Pump without a state"),
    ],
)
def test_when_a_pump_ran(packets, expected):
    assert found(*packets) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"STATUS": 15}, True),
        ({"STATUS": 14, "IRMS_R": 110, "IRMS_S": 110}, True),
        ({"STATUS": 2147483648}, None),
        ({"STATUS": 2147483648, "IRMS_R": 0.1, "IRMS_S": 0.1}, False),
        ({"IRMS_A": 80}, True),
        ({"P_TOT": 40_000}, True),
        ({"P_TOT": 40}, False),
        ({"AE_TOT": 5}, None),
    ],
)
def test_what_shows_that_a_pump_runs(values, expected):
    assert running.is_running(values) is expected


def is_cut(sighting):
    return sighting.outage == episodes.POWER_CUT


def power_cuts(sightings):
    return episodes.outages(sightings, episodes.POWER_CUT)


@settings(max_examples=150)
@given(st.data(), st.booleans())
def test_packets_that_are_stored_and_looked_at_in_any_order_give_the_same_episodes(data, of_outages):
    find, is_inside = (power_cuts, is_cut) if of_outages else (episodes.irrigations, lambda each: each.is_running)
    packets, time = [], 0
    steps = st.tuples(st.sampled_from([3, 10, 100]), st.booleans(), st.sampled_from([None, 0, 3, 10, 100]))
    for step, state, counted in data.draw(st.lists(steps, min_size=1, max_size=8)):
        time += step
        packets.append(Sighting("A", minutes(time), state, counted, {"phase_r": state}))

    known, stored = set(), []
    for index in data.draw(st.permutations([*range(len(packets))] * 2)):
        if index not in known:  # A packet is stored first, and looked at later.
            known.add(index)
            continue
        first = max((each for each in known if each < index), default=None)
        last = min((each for each in known if each > index), default=None)
        edges = [
            Edge(default, False) if each is None else Edge(packets[each].time, is_inside(packets[each]))
            for each, default in ((first, BEGINNING), (last, END))
        ]
        window = [packets[each] for each in (first, index, last) if each is not None]
        stored = episodes.splice(stored, find(window), *edges)

    assert stored == find(packets)
