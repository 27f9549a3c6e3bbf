"""A counter's phases: a total beside them, and what a failed one catches up."""

import os
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.pipeline import phase_counters
from apps.pipeline.counters import State
from tests.api.test_costs import cost_of, used, well
from tests.support.packets import NAN
from tests.values.test_rejected_energy import recompute
from tests.values.test_shares import is_verified, local, sums

# Phase S uses 10 kWh an hour and fails for three days. The other two use 5 kWh an hour each.
FAILED_PHASE = [
    (local("07-01"), {"AE": [1000, 1000, 1000]}),
    (local("07-02"), {"AE": [1120, NAN, 1120]}),
    (local("07-03 23:00"), {"AE": [1355, NAN, 1355]}),
    (local("07-04"), {"AE": [1360, 1720, 1360]}),
]
FIRST_LEVELS = [9000, 8000, 7000]


def booked(readings):
    state = State()
    total = 0
    for number, parts in enumerate(readings):
        booking = phase_counters.step(state, 600 * number, parts, [1] * len(parts), 1000)
        state = booking.state
        total += booking.amount or 0
    return total


TOTAL_CASES = {
    "healthy phases": ([[10, 10, 10, 50], [11, 11, 11, 54]], 4),
    "phases that never count": ([[0, 0, 0, 5000], [0, 0, 0, 5006], [0, 0, 0], [0, 0, 0, 5018]], 18),
    "two stray totals without phases": ([[900, 800, 700, 2410], [1700], [1731], [905, 813, 708, 2436], [2450]], 40),
    "stray totals around good phases": (
        [[900, 800, 700, 2410], [909, None, 0, 1625], [915, 806, 713], [1643], [923, 810, 714, 2457]],
        47,
    ),
    "a failed phase": ([[10, 10, 10, 30], [12, None, 12, 36], [14, 14, 14, 42]], 12),
    "a failed phase and total": ([[10, 10, 10, 50], [12, None, 12], [14, 14, 14, 62], [16, 16, 16, 68]], 18),
    "a phase that drops to zero": ([[90, 90, 90, 270], [92, 0, 92, 276], [94, 0, 94, 282]], 12),
    "a stray zero that the total includes": ([[90, 90, 90, 270], [92, 0, 92, 184], [94, 94, 94, 282]], 12),
    "a dip that the total includes": ([[900, 900, 900, 2700], [902, 892, 902, 2696], [904, 904, 904, 2712]], 12),
    "a dip while the total rises": ([[900, 900, 900, 2700], [902, 898, 902, 2702], [904, 904, 904, 2712]], 12),
    "a dip, and then only the total": ([[900, 900, 900, 2700], [902, 892, 902, 2696], [2712]], 12),
    "a stray total": ([[90, 90, 90, 270], [92, 92, 92, 0], [94, 94, 94, 282]], 12),
    "a falling phase, also while the pump is off": (
        [[90, 90, 90, 270], *[[92, 88, 92, 272]] * 3, [94, 86, 94, 274]],
        8,
    ),
    "stray totals, and then no total": (
        [[90, 90, 90, 270], [92, 92, 92, 0], [94, 94, 94, 0], [96, 96, 96], [98, 98, 98, 294]],
        24,
    ),
    "a stray total, and then a stray phase": (
        [[900, 900, 900, 2700], [902, 902, 902, 0], [904, 0, 904, 1808], [906, 906, 906, 2718]],
        18,
    ),
    "a total that differs from its phases": ([[90, 90, 90, 370], [92, 92, 92], [382], [96, None, 96, 388]], 18),
    "a phase that is dead, and then no more totals": ([[90, 90, 90, 270], [92, None, 92, 276], [94, None, 94]], 10),
    "a dip beside a failed phase": (
        [[9000, 8000, 7000, 24100], [None, 7975, 7008, 24116], [None, 8006, 7016], [9005, 8006, 7016, 24127]],
        27,
    ),
    "a dip that the total includes, beside a failed phase": (
        [[9000, 8000, 7000, 24100], [9009, 7975, 7003], [9011, 7979, None, 24094], [24124]],
        24,
    ),
    "stray zeros that the total includes": (
        [[90, 90, 90, 270], [92, 0, 92, 184], [94, 0, 94, 188], [192], [None, 98, 98, 294], [99, 99, 99, 297]],
        27,
    ),
    "a meter that is reset while a phase has failed": (
        [[90, 90, 90, 270], [1, None, 1, 3], [2, None, 2, 6], [3, 3, 3, 9], [4, 4, 4, 12]],
        12,
    ),
    "a reversed phase that is turned round": (
        [[90, 90, 90, 270], [92, 85, 92, 269], [94, 80, 94, 268], [96, 82, 96, 274], [98, 84, 98, 280]],
        20,
    ),
    "two falling phases": ([[90, 90, 90, 270], [92, 88, 88, 268], [94, 86, 86, 266]], 4),
}


@pytest.mark.parametrize(("readings", "expected"), TOTAL_CASES.values(), ids=TOTAL_CASES)
def test_a_total_is_booked_unless_a_falling_phase_was_subtracted_from_it(readings, expected):
    assert booked(readings) == expected


@given(st.lists(st.tuples(st.tuples(*[st.integers(0, 9)] * 3), st.sets(st.integers(0, 3), max_size=3))))
def test_energy_is_booked_exactly_once_whichever_parts_fail(steps):
    levels = [100, 200, 300]
    readings = [[*levels, sum(levels) + 100]]  # The total need not equal the sum of the phases.
    for rises, failed in steps:
        levels = [level + rise for level, rise in zip(levels, rises, strict=True)]
        parts = [None if index in failed else level for index, level in enumerate(levels)]
        total = [] if 3 in failed else [sum(levels) + 100]
        readings.append(parts + total if any(parts) else total)
    total_used = sum(levels) - 600
    assert booked(readings) <= total_used
    assert booked([*readings, [*levels, sum(levels) + 100]]) == total_used
    assert booked([*readings, levels]) == total_used


def with_faults(chance, levels):
    """A reading whose parts may be missing, stray or under the first. The total may include what a phase lacks."""
    parts, total = [], sum(levels) + 100
    for first, level in zip(FIRST_LEVELS, levels, strict=True):
        part = chance.choice([level, level, level, None, 0, first - chance.randint(1, 30)])
        parts.append(part)
        if part is not None and chance.random() < 0.5:
            total -= level - part
    if parts == [None] * 3:
        return [total]
    # Two stray totals in a row, with no phase beside them, would pass for a new meter until the total is back.
    alone = parts if 0 in parts else [total]
    return chance.choice([[*parts, total], [*parts, total], [*parts, 0], parts, alone])


@pytest.mark.parametrize("seed", range(3))
def test_strays_and_dips_beside_missing_parts_never_stay_on_the_bill(seed):
    chance = random.Random(seed)
    for _ in range(int(os.environ.get("FUZZ_EXAMPLES", 50))):
        levels = FIRST_LEVELS
        readings = [[*levels, sum(levels) + 100]]
        for _ in range(chance.randint(1, 4)):
            levels = [level + chance.randint(0, 9) for level in levels]
            readings.append(with_faults(chance, levels))
        total_used = sum(levels) - sum(FIRST_LEVELS)
        assert booked(readings) <= total_used, readings
        assert booked([*readings, [*levels, sum(levels) + 100]]) == total_used, readings


CAUGHT_UP_BY_A_TOTAL = {
    "the first total": ({"AE": [1000] * 3}, {"AE_TOT": 4440}),
    "a total that is back": ({"AE": [1000] * 3, "AE_TOT": 3000}, {"AE_TOT": 4440}),
    "a total that is back with its phases": (
        {"AE": [1000] * 3, "AE_TOT": 3000},
        {"AE": [1360, 1720, 1360], "AE_TOT": 4440},
    ),
}


@pytest.mark.parametrize(("first", "last"), CAUGHT_UP_BY_A_TOTAL.values(), ids=CAUGHT_UP_BY_A_TOTAL)
def test_what_a_total_catches_up_is_shared_over_the_time_since_the_phase_was_read(qapu, first, last):
    meter = qapu.add_device(energy_mode="counter")
    meter.upload([(local("07-01"), first), *FAILED_PHASE[1:3], (local("07-04"), last)])
    assert meter.series("AE_DELTA") == [240, 470, 730]
    assert sums(meter) == pytest.approx({"07-01": 480, "07-02": 480, "07-03": 480, "07-04": 0}, rel=0.02)


@pytest.mark.parametrize("order", [None, (0, 1, 2, 3), (3, 2, 1, 0), (0, 3, 1, 2), (1, 3, 2, 0)])
def test_a_catch_up_is_shared_over_the_time_since_its_phase_was_read(qapu, order):
    meter = qapu.add_device(energy_mode="counter")
    if order is None:
        meter.upload(FAILED_PHASE)
    for time, payload in (FAILED_PHASE[index] for index in order or ()):
        meter.send(time, **payload)
    assert meter.series("AE_DELTA") == [240, 470, 730]
    assert sums(meter) == pytest.approx({"07-01": 480, "07-02": 480, "07-03": 480, "07-04": 0})
    assert is_verified(meter)


def test_a_catch_up_is_priced_in_the_bands_of_its_whole_time(qapu):
    meter = well(qapu, energy_mode="counter")
    meter.upload(FAILED_PHASE)
    assert used(cost_of(meter)) == [("day", 660), ("peak", 300), ("night", 480)]
    assert cost_of(meter)["estimated_kwh"] == "1430.000"
    assert cost_of(meter, start="2026-07-01", end="2026-07-01T12:00:00+03:00")["kwh"] == "240.000"


def test_a_late_reading_or_a_recompute_takes_a_catch_up_back(qapu):
    meter = qapu.add_device(energy_mode="counter")
    meter.upload(FAILED_PHASE)
    meter.send(local("07-03 23:00"), AE_S=1000)
    assert sums(meter) == pytest.approx({"07-01": 240, "07-02": 240, "07-03": 960, "07-04": 0})

    meter = qapu.add_device(energy_mode="counter")
    meter.upload(FAILED_PHASE)
    meter.change(max_power_kw=9)  # Phase S alone now implies too much, and so do the others together.
    recompute(meter)
    assert meter.used() == 0
