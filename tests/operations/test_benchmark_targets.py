import pytest

from qapu_stress.benchmark.targets import Results


@pytest.mark.parametrize(
    ("seconds", "misses"),
    [
        (2, []),
        (2.01, ["stop_s: 2.01 is over 2"]),
        (None, ["stop_s: a stop did not arrive"]),
        (-3, ["stop_s: a stop arrived before it was due"]),
    ],
)
def test_a_late_early_or_lost_stop_is_a_miss(seconds, misses):
    results = Results()
    results.at_most("stop_s", seconds, 2)
    assert (results.figures, results.misses) == ({"stop_s": seconds}, misses)


def test_one_pump_that_was_not_stopped_is_a_miss():
    results = Results()
    results.at_least("stopped", 999, 1000)
    assert results.misses == ["stopped: 999 is under 1000"]
