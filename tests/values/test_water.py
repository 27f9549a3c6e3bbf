"""What water is booked, from a flow, a meter or the device's own amounts."""

from datetime import timedelta

import pytest

from apps.pipeline import water
from apps.pipeline.recipe import Recipe
from tests.support.packets import NOW, minutes

ON, OFF = 15, 14
UNKNOWN = "unknown"


def booked(*readings, rated_flow=None):
    """Each reading is (minute, STATUS, WFOUT), perhaps with other values. Returns what each minute books."""
    recipe = Recipe(1, is_counter=False, profiles={}, formulas=(), version=2, rated_flow=rated_flow)
    packets = []
    for number, (minute, status, flow, *more) in enumerate(readings):
        values = {"STATUS": status, "WFOUT": flow} | (more[0] if more else {})
        sent = {name: value for name, value in values.items() if value is not None}
        packets.append(water.read(minutes(minute), number, sent, recipe))
    found = water.book(water.State(), packets, [])
    return {
        (packets[number].time - NOW) / timedelta(minutes=1): (
            round(values["WATER_DELTA"], 6) if "WATER_DELTA" in values else UNKNOWN
        )
        for number, values in found.items()
    }


FLOWS = {
    "a reading holds until the next, and to the stop": (
        [(0, OFF, 0), (5, ON, 180), (15, ON, 180), (25, ON, 120), (40, OFF, 0)],
        {0: UNKNOWN, 5: 0, 15: 30, 25: 30, 40: 30},
    ),
    "the later reading is taken if the earlier caught the start": (
        [(0, OFF, 0), (5, ON, 110), (15, ON, 180), (25, ON, 120)],
        {0: UNKNOWN, 5: 0, 15: 30, 25: 30},
    ),
    "a first packet may have caught the start": ([(0, ON, 20), (10, ON, 180)], {0: UNKNOWN, 10: 30}),
    "a first packet with a full flow holds": ([(0, ON, 180), (10, ON, 120)], {0: UNKNOWN, 10: 30}),
    "a start and a stop with only a status": (
        [(0, OFF, None), (100, ON, None), (110, ON, 180), (115, OFF, None), (145, OFF, None), (300, OFF, None)],
        {100: UNKNOWN, 110: 30, 115: 15, 145: 0, 300: 0},
    ),
    "noise and a negative flow book nothing": (
        [(0, OFF, 0.4), (30, OFF, -3), (60, ON, -3), (70, ON, -3), (80, OFF, 0.4), (110, OFF, 0.4)],
        {0: UNKNOWN, 30: 0, 60: 0, 70: 0, 80: 0, 110: 0},
    ),
    "a failed sensor's last reading holds for 65 minutes": (
        [(30 * index, ON, flow) for index, flow in enumerate([180, 180, None, None, None, None, 180, 180])],
        {0: UNKNOWN, 30: 90, 60: 90, 90: 90, 120: UNKNOWN, 180: UNKNOWN, 210: 90},
    ),
    "a run without a flow is not covered by the next idle reading": (
        [(0, OFF, 0), (60, OFF, None), (120, OFF, None), (150, ON, None), (180, OFF, None), (210, OFF, 0)],
        {0: UNKNOWN, 60: 0, 120: 0, 210: UNKNOWN},
    ),
    "a silence ends the irrigation": (
        [(0, ON, 180), (10, ON, 180), (200, ON, 180), (210, ON, 180)],
        {0: UNKNOWN, 10: 30, 200: UNKNOWN, 210: 30},
    ),
    "T_Pump says when a silent pump stopped": (
        [(0, ON, 180), (10, ON, 180), (2000, OFF, 0, {"T_Pump": 4})],
        {0: UNKNOWN, 10: 30, 2000: 12},
    ),
    "T_Pump shows a run that is too long for one reading": (
        [(0, ON, 180), (10, ON, 180), (200, ON, 180, {"T_Pump": 190})],
        {0: UNKNOWN, 10: 30, 200: UNKNOWN},
    ),
    "T_Pump says when a start was lost": (
        [(0, OFF, 0, {"T_Pump": 0}), (30, ON, 180, {"T_Pump": 10})],
        {0: UNKNOWN, 30: 30},
    ),
    "a short run whose only reading is zero": (
        [(0, OFF, 0), (5, ON, 0), (9, OFF, 0)],
        {0: UNKNOWN, 5: 0, 9: UNKNOWN},
    ),
    "no state at all": (
        [(0, None, 60), (30, None, 120), (200, None, 0), (230, None, 0)],
        {0: UNKNOWN, 30: 30, 200: 130, 230: 0},
    ),
    "a flow in packets of its own": (
        [(0, OFF, None), (1, None, 0.3), (10, ON, None), (15, None, 180), (25, None, 120), (30, OFF, None)],
        {1: UNKNOWN, 10: 0, 15: 15, 25: 30, 30: 10},
    ),
    "the inlet's flow only without the outlet's": (
        [(0, None, 60, {"WFIN": 600}), (10, None, None, {"WFIN": 120}), (20, None, 0)],
        {0: UNKNOWN, 10: 10, 20: 20},
    ),
    "the device's own amount replaces the flow since its last": (
        [(0, ON, 60, {"WATER_DELTA_SENT": 3}), (50, ON, 60), (100, ON, 60), (150, ON, 60, {"WATER_DELTA_SENT": 140})],
        {0: 3, 150: 140},
    ),
    "an impossible amount of its own": (
        [(10 * index, None, None, {"WATER_DELTA_SENT": sent}) for index, sent in enumerate([6, 65535, -2, 6])],
        {0: 6, 10: UNKNOWN, 20: UNKNOWN, 30: 6},
    ),
}


@pytest.mark.parametrize(("readings", "expected"), FLOWS.values(), ids=FLOWS)
def test_what_each_packet_books(readings, expected):
    assert booked(*readings) == expected


@pytest.mark.parametrize(("flow", "expected"), [(30, UNKNOWN), (150, 10)])
def test_a_short_runs_only_reading_is_compared_with_the_nameplate(flow, expected):
    assert booked((0, OFF, 0), (5, ON, flow), (9, OFF, 0), rated_flow=180)[9] == expected
