import pytest

from apps.pipeline.models import CalibrationProfile, SynthesisRule
from tests.support.packets import NAN, minutes

COUNTER_CASES = {
    "the first reading ever": ([500], 0),
    "a stray zero": ([3.737, 0, 3.746], 0.009),
    "a real reset": ([500, 0.2, 0.7], 0.7),
    "a reset while the pump is off": ([500, 0, 0, 0, 0.3], 0.3),
    "a wobble": ([215.6, 215.7, 215.6, 215.8], 0.2),
    "a replaced meter": ([500, 400, 400.5, 401], 1.0),
    "a replaced meter and a stray zero": ([500, 400, 0, 400.5], 0.5),
    "a replaced meter with a higher level": ([120, *[2000] * 20, 2000.5], 0.5),
    "two strays that rise": ([500, 400, 403, 506, 510], 10),
    "two strays that look like a reset": ([5000, 0, 3, 5030], 30),
    "high strays that rise by more than was used": ([100, 2000, 2009, 2010, 104, 108, 112], 12),
    "a replaced meter, and a stray at the old one's level": ([0, 5000, 5001, 0, 5002], 2),
    "a reset meter that passes its old level": ([50, 2, 30, 52, 80], 80),
    "a dip that comes back by steps": ([100, 98.5, 99.2, 100.5], 0.5),
    "a high stray, then a plausible rise past it": ([100, 300, 420], 320),
    "a stray within 1% of a high mark": ([200_000, 201_000, 200_012, 200_024], 24),
    "negative garbage": ([120.00, -21474836.13, 120.05], 0.05),
    "huge garbage": ([120.00, 4294967.29, 120.05], 0.05),
    "huge garbage twice": ([120.00, 4294967.29, 4294967.29, 120.05], 0.05),
    "huge garbage first": ([4294967.29, 13000, 13000.5], 0.5),
    "beyond single precision": ([16_777_216, 16_777_217], 1),
}


@pytest.fixture
def meter(qapu):
    return qapu.add_device(energy_mode="counter")


def every_ten_minutes(totals):
    return [(minutes(10 * (index - len(totals))), {"AE_TOT": total}) for index, total in enumerate(totals)]


@pytest.mark.parametrize(("totals", "used"), COUNTER_CASES.values(), ids=COUNTER_CASES)
@pytest.mark.parametrize("arrival", ["in one batch", "one by one", "newest first"])
def test_a_counter_books_what_was_used(meter, totals, used, arrival):
    readings = every_ten_minutes(totals)
    if arrival == "in one batch":
        meter.upload(readings)
    else:
        for time, payload in readings[:: -1 if arrival == "newest first" else 1]:
            meter.send(time, **payload)
    assert meter.used() == used


def test_an_event_reports_a_reset_and_a_replacement_but_not_a_stray(qapu, meter):
    meter.change(max_power_kw=5000)
    meter.upload(every_ten_minutes([500, 0, 501, 0.2, 0.7, 300, 200, 200.5]))
    assert [event["data"]["level"] for event in qapu.events("synth.counter.reset")] == [0.7]
    assert [event["data"]["level"] for event in qapu.events("synth.counter.replaced")] == [200.5]


def test_each_step_is_scaled_by_its_own_packets_ratio(meter):
    meter.change(ct_ratio=20)
    meter.send(minutes(-20), AE_TOT=100)
    meter.change(ct_ratio=40)
    meter.send(minutes(0), AE_TOT=101)
    assert meter.used() == 40

    meter.change(ct_ratio=10)
    meter.send(minutes(-10), AE_TOT=100.5)
    assert meter.series("AE_DELTA") == [5, 20]


def test_a_day_of_silence_is_booked_when_it_ends_and_shared_among_its_days(meter):
    meter.upload([(minutes(-1440), {"AE_TOT": 100}), (minutes(0), {"AE_TOT": 1900})])
    assert {day: window["sum"] for day, window in meter.windows("AE_DELTA").items()} == {
        "2026-07-13": 900,
        "2026-07-14": 900,
    }


def test_counters_by_phase_get_each_phases_gain_and_no_offset(meter):
    CalibrationProfile.objects.create(name="R", variable="AE_R", gain=2, offset=100).assignments.create()
    meter.upload(
        [
            (minutes(-2), {"AE": [10, 500, 900]}),
            (minutes(-1), {"AE": [11, NAN, 901]}),
            (minutes(0), {"AE": [12, 502, 902]}),
        ]
    )
    assert meter.series("AE_DELTA") == [3, 5]
    assert meter.series("AE_PARTIAL") == [1]


def test_a_late_reading_corrects_the_next_day_its_formulas_and_the_latest_value(meter):
    SynthesisRule.objects.create(variable="COST", expression="AE_DELTA * 2 + RE_G_DELTA").assignments.create()
    meter.upload([(minutes(-3000), {"AE_TOT": 10, "RE_G_TOT": 1}), (minutes(-1500), {"AE_TOT": 20, "RE_G_TOT": 2})])
    meter.send(minutes(-2900), AE_TOT=14)
    days = meter.windows("AE_DELTA")
    assert {day: (window["sum"], window["revision"]) for day, window in days.items()} == {
        "2026-07-12": (pytest.approx(4 + 6 * 740 / 1400), 3),  # the correction and the late packet each revise it
        "2026-07-13": (pytest.approx(6 * 660 / 1400), 2),
    }
    assert meter.series("COST") == [13]
    assert meter.latest()["AE_DELTA"] == 6


def test_in_interval_mode_a_failed_phase_leaves_the_others_on_the_bill(device):
    device.upload([(minutes(-1), {"AE": [1, NAN, 2]}), (minutes(0), {"AE": [1, 1, 1]})])
    assert device.series("AE_DELTA") == [3, 3]
    assert device.series("AE_TOT") == [3]
    assert device.state()["values"]["AE_PARTIAL"] == {"value": 1, "time": "2026-07-14T11:59:00+03:00", "stale": True}


def test_a_single_phase_meters_energy_is_booked(device):
    device.send(AE=1.5)
    assert device.used() == 1.5
    assert device.series("AE_PARTIAL") == []
