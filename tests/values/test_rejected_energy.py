"""Impossible energy stays off the bill until its cause is corrected. Rain totals are tested here too."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.devices.models import Equipment, Site
from apps.pipeline import phase_counters
from apps.pipeline.counters import State
from apps.pipeline.models import LargeAmount, SynthesisRule
from tests.support import worker
from tests.support.packets import NAN, minutes, packet
from tests.values.test_calibration import calibrate


def add_motor(device, **nameplate):
    site = Site.objects.create(name="Well", owner=device.qapu.add_person((device, "owner")).user)
    device.change(site=site.pk)
    Equipment.objects.create(site=site, type_id="motor", nameplate=nameplate, device_id=device.id)


def recompute(device):
    device.qapu.command("replay", "--recompute", "--device", device.id)
    device.qapu.settle()


def every_ten_minutes(name, values):
    return [(minutes(10 * (index - len(values))), {name: value}) for index, value in enumerate(values)]


def used_and_flagged(device):
    return device.used(), len(device.series("AE_PARTIAL"))


def alerts(qapu, kind):
    return [event["data"]["variable"] for event in qapu.events(f"synth.energy.{kind}")]


@pytest.mark.parametrize(
    ("mode", "name", "sent", "used", "flagged", "excessive", "negative"),
    [
        ("interval", "AE_TOT", [6, 4294967.29, 6], 12, 1, ["AE_TOT"], []),
        ("interval", "AE_TOT", [4294967.29], 0, 1, ["AE_TOT"], []),
        ("interval", "AE_DELTA", [6, 429496.7, -50, 6], 12, 2, ["AE_TOT"], ["AE_TOT"]),
        ("interval", "AE", [[3, -0.001, NAN, 2, 6]], 6, 1, [], ["AE_S"]),
        ("interval", "AE_TOT", [20_000], 20_000, 0, [], []),
        ("interval", "AE_TOT", [30, -50, -50], 30, 2, [], ["AE_TOT"]),
        ("interval", "AE_TOT", [1, -21474836.13], 1, 1, ["AE_TOT"], []),
        ("interval", "AE", [[1, 1, 1], [2, 9000, 2]], 7, 1, ["AE_S"], []),
        ("interval", "AE", [[1, 1, 1], [100, 100, 100]], 3, 1, ["AE_TOT"], []),
        ("interval", "AE", [[1, 1, 1], [2, 2, 2, 2, 9000]], 9, 0, ["AE_TOT"], []),
        ("interval", "AE", [[1, 1, 1], [2, 9000, 2, 2, 6]], 9, 0, [], []),
        ("counter", "AE_DELTA", [6, 429496.7, -50, 6], 12, 2, ["AE_DELTA"], ["AE_DELTA"]),
        ("counter", "AE_TOT", [100, 4294967.29, 112], 12, 1, ["AE"], []),
        ("counter", "AE", [[10, 10, 10], [12, 9000, 12], [14, 9000, 14]], 8, 1, ["AE_S"], []),
        ("counter", "AE", [[10, 10, 10], [12, 9000, 12], [14, 14, 14]], 12, 1, ["AE_S"], []),
        ("counter", "AE", [[10, 10, 10], [110, 110, 110], [111, 111, 111]], 3, 1, ["AE"], []),
        ("counter", "AE", [[10, NAN, 10], [12, NAN, 12]], 4, 2, [], []),
        ("counter", "AE", [[500, 500, 500], [0, 0, 0], [1, 1, 1]], 3, 0, [], []),
    ],
)
def test_what_cannot_be_true_is_flagged_and_not_booked(qapu, mode, name, sent, used, flagged, excessive, negative):
    device = qapu.add_device(energy_mode=mode)
    device.upload(every_ten_minutes(name, sent))
    assert used_and_flagged(device) == (used, flagged)
    assert alerts(qapu, "excessive") == excessive
    assert alerts(qapu, "negative") == negative


@pytest.mark.parametrize(
    ("mode", "sent", "before", "after"),
    [
        ("interval", [[2, -2, 2]], (4, 1), 6),
        ("interval", [[2, -2, 2, 0.67, 2]], (4, 1), 6),
        ("counter", [[0, 0, 0], [2, -2, 2]], (4, 1), 6),
        ("counter", [[1, -1, 1, 0.33, 1], [3, -3, 3, 1, 3]], (4, 2), 6),
        ("counter", [[900, 900, 900], [902, 898, 902], [904, 896, 904]], (8, 1), 12),
        ("counter", [[900, 900, 900, 0, 2700], [902, 898, 902, 0, 2702], [904, 896, 904, 0, 2704]], (8, 1), 12),
        ("counter", [[10, 10, 10, 0, 130], [12, 8, 12, 0, 132], [14, 6, 14, 0, 134]], (8, 1), 12),
    ],
)
def test_a_reversed_transformer_is_named_and_a_gain_corrects_the_history(qapu, mode, sent, before, after):
    device = qapu.add_device(energy_mode=mode)
    device.upload(every_ten_minutes("AE", sent))
    assert used_and_flagged(device) == before
    (alert,) = qapu.events("synth.energy.negative")
    for words in ("phase S may be reversed", "Give AE_S", "gain of -1", f"--recompute --device {device.id}"):
        assert words in alert["data"]["advice"]

    calibrate("AE_S", gain=-1, device=device)
    recompute(device)
    assert used_and_flagged(device) == (after, 0)


@pytest.mark.parametrize("name", ["AE_TOT", "AE_DELTA"])
def test_the_advice_for_a_negative_total_names_the_variable_whose_profile_corrects_it(qapu, device, name):
    device.send(**{name: -5})
    (alert,) = qapu.events("synth.energy.negative")
    assert name in alert["data"]["advice"]

    calibrate(name, gain=-1, device=device)
    recompute(device)
    assert device.used() == 5


@pytest.mark.parametrize(("mode", "totals"), [("interval", [6, 6, 6]), ("counter", [100, 106, 112])])
def test_an_amount_that_is_sent_beside_a_total_is_held_to_the_highest_power(qapu, mode, totals):
    device = qapu.add_device(energy_mode=mode, max_power_kw=100)
    sent = zip((-300, -10, 0), totals, (5, 400, 400), strict=True)
    device.upload((minutes(time), {"AE_TOT": total, "AE_DELTA": amount}) for time, total, amount in sent)
    assert device.series("AE_DELTA") == [5, 400]
    assert device.series("AE_DELTA_SENT") == [5, 400, 400]
    assert device.series("AE_PARTIAL") == [1]
    assert alerts(qapu, "excessive") == ["AE_DELTA"]


def test_a_counter_is_held_to_three_times_the_nameplate(qapu):
    meter = qapu.add_device(energy_mode="counter")
    add_motor(meter, rated_power_kw=75)
    times = (-1460, -1450, -10, 0)
    meter.upload((minutes(at), {"AE_TOT": kwh}) for at, kwh in zip(times, (8200, 8220, 61000, 61020), strict=True))
    assert used_and_flagged(meter) == (40, 1)


@pytest.mark.parametrize(("mode", "sent"), [("interval", [0, 37, 38]), ("counter", [1000, 1037, 1075])])
def test_a_higher_limit_and_a_recompute_book_what_was_rejected(qapu, mode, sent):
    device = qapu.add_device(energy_mode=mode)
    add_motor(device, rated_power_kw=75)
    device.upload(every_ten_minutes("AE_TOT", sent))
    device.change(max_power_kw=300)
    assert used_and_flagged(device) == (37, 1)
    recompute(device)
    assert used_and_flagged(device) == (75, 0)
    assert LargeAmount.objects.count() == 0


def test_a_late_packet_changes_the_next_ones_check_by_that_ones_own_limit(qapu):
    SynthesisRule.objects.create(variable="COST", expression="AE_DELTA * 2").assignments.create()
    device = qapu.add_device(max_power_kw=100)
    device.upload([(minutes(-300), {"AE_TOT": 5}), (minutes(0), {"AE_TOT": 400})])
    device.send(minutes(-5), AT=20)
    assert used_and_flagged(device) == (405, 0)
    device.change(max_power_kw=9000)
    device.send(minutes(-60), AE_TOT=7)
    assert used_and_flagged(device) == (12, 1)
    assert device.series("COST") == [10, 14]
    assert alerts(qapu, "excessive") == ["AE_TOT"]


def test_only_staff_set_the_limit_and_only_to_a_power(qapu, device):
    owner = qapu.add_person((device, "owner"))
    assert owner.api.patch(device.path, {"max_power_kw": 5}).status_code == 403
    assert qapu.api.patch(device.path, {"max_power_kw": 0}).status_code == 400
    device.change(max_power_kw=90)
    assert owner.call("get", device.path)["max_power_kw"] == 90


def test_a_gauges_running_total_becomes_rain_once_the_device_is_set_so(device):
    device.upload(every_ten_minutes("RA", [412, 413, 413.6, 413.6]))
    device.change(rain_mode="counter", ct_ratio=40)
    recompute(device)
    assert device.series("RA_TOT") == [412, 413, 413.6, 413.6]
    assert device.series("RA") == pytest.approx([1, 0.6, 0])
    assert device.windows("RA")["2026-07-14"]["sum"] == pytest.approx(1.6)
    assert device.state()["sensor_faults"] == {}


def test_a_gauges_tips_go_through_garbage_and_a_reset_and_feed_a_formula(qapu):
    SynthesisRule.objects.create(variable="RA", expression="R / 5").assignments.create()
    gauge = qapu.add_device(rain_mode="counter")
    for time, payload in every_ten_minutes("R", [50_000, 50_005, -999, 99_999, 50_010, 0, 5])[::-1]:
        gauge.send(time, **payload)
    assert gauge.series("R") == [5, 5, 5]
    assert gauge.series("RA") == [1, 1, 1]


amounts = st.sampled_from([-900, -2, 0, 2, 15, 40, 400, 430, 4294967.29])
phase_amounts = st.lists(amounts | st.none(), min_size=3, max_size=3).filter(lambda parts: parts != [None] * 3)


phases_and_total = st.builds(lambda phases, total: [*phases, total], phase_amounts, amounts)


@given(st.lists(st.tuples(phase_amounts | st.tuples(amounts) | phases_and_total, st.sampled_from([1, -1]))))
def test_a_counter_never_books_less_than_nothing_or_more_than_is_possible(readings):
    state = State()
    for number, (parts, gain) in enumerate(readings, start=1):
        booking = phase_counters.step(state, 600 * number, parts, [gain, 1, 1, 1][: len(parts)], 120)
        state = booking.state
        assert 0 <= (booking.amount or 0) <= 20 * number + 1e-9


@pytest.mark.slow
def test_any_order_batching_and_repetition_give_the_same_amounts(qapu):
    times = st.sampled_from([-3000, -730, -720, -300, -60, -20, -10, 0]).map(minutes)
    payloads = st.fixed_dictionaries(
        {},
        optional={"AE": phase_amounts | amounts} | dict.fromkeys(("AE_TOT", "RE_G_TOT", "RE_G_DELTA", "RA"), amounts),
    )

    def stored(device):
        names = ("AE_DELTA", "AE_PARTIAL", "RE_G_DELTA", "RE_G_PARTIAL", "RA")
        series = [qapu.rows(f"{device.path}/series", variable=name) for name in names]
        days = [[day | {"revision": None} for day in device.windows(name).values()] for name in names]
        return series, days, device.state()

    @settings(max_examples=20)
    @given(
        st.lists(st.tuples(times, payloads), min_size=4, max_size=10),
        st.sampled_from(["counter", "interval"]),
        st.randoms(),
    )
    def check(readings, mode, random):
        tidy, jumbled = (qapu.add_device(energy_mode=mode, rain_mode="counter", max_power_kw=100) for _ in range(2))
        tidy.upload(sorted(readings, key=lambda reading: reading[0]))
        waiting = [packet(jumbled.id, time, **payload) for time, payload in [*readings, *random.sample(readings, 2)]]
        random.shuffle(waiting)
        while waiting:
            size = random.randint(1, 3)
            qapu.upload(waiting[:size])
            del waiting[:size]
            random.choice([qapu.settle, worker.drain, lambda: worker.drain(at_most=3)])()
        qapu.settle()
        assert stored(jumbled) == stored(tidy)
        recompute(jumbled)
        assert stored(jumbled) == stored(tidy)

    check()
