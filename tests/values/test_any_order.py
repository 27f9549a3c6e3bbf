"""Order, batching and repetition do not change what is stored, down to the last bit."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.pipeline.models import SynthesisRule
from apps.telemetry.models import Variable
from tests.support import worker
from tests.support.packets import NAN, minutes, packet

VARIABLES = ("AT", "WD", "AE_TOT", "AE_DELTA", "COST", "OWN", "RA", "AE_PARTIAL")

# Few distinct times, so that some are equal; across the ends of a day, a week and a month, and up to today
times = st.sampled_from([-20160, -19450, -19440, -19430, -2170, -2160, -730, -720, -710, -90, -20, -10, 0]).map(minutes)
totals = st.sampled_from([-5, 0, 0.2, 0.7, 400, 400.5, 499, 500, 500.1, 512.3, 4294967.29])
phases = st.lists(st.sampled_from([-2, 0, 1.5, 130, 130.7, 170.4, 90_000, NAN, NAN]), min_size=3, max_size=3)
reading = st.floats(-50, 50) | st.sampled_from([NAN, -999])
payloads = st.fixed_dictionaries(
    {},
    optional={"AT": reading, "WD": st.floats(0, 360), "WS": st.sampled_from([0, 3]), "OWN": reading}
    | {"AE_TOT": totals, "AE": phases, "RA": st.floats(0, 9)},
)


def rising_phases(time, failed):
    """A healthy counter, of which some phases fail and later catch up."""
    level = 9000 + (time - minutes(0)).total_seconds() / 700
    return time, {"AE": [NAN if phase in failed else level * (phase + 1) for phase in range(3)]}


any_readings = st.lists(st.tuples(times, payloads), min_size=4, max_size=12)
catch_ups = st.lists(st.builds(rising_phases, times, st.sets(st.integers(0, 2), max_size=2)), min_size=4, max_size=8)


def stored(device):
    return {
        "latest": device.state(),
        "series": [device.qapu.rows(f"{device.path}/series", variable=variable) for variable in VARIABLES],
        "windows": [
            [window | {"revision": None} for window in device.windows(variable, period).values()]
            for variable in VARIABLES
            for period in ("1d", "1w", "1m")
        ],
    }


@pytest.mark.slow
def test_any_order_batching_and_repetition_store_the_same(qapu):
    SynthesisRule.objects.create(variable="COST", expression="AE_DELTA * 2.7").assignments.create()
    Variable.objects.create(name="OWN")

    @settings(max_examples=25)
    @given(
        any_readings | catch_ups,
        st.sampled_from(["counter", "interval"]),
        st.randoms(),
    )
    def check(readings, mode, random):
        tidy, jumbled = (qapu.add_device(energy_mode=mode, rain_mode=mode, ct_ratio=1.1) for _ in range(2))
        tidy.upload(sorted(readings, key=lambda reading: reading[0]))

        waiting = [packet(jumbled.id, time, **payload) for time, payload in [*readings, *random.sample(readings, 2)]]
        random.shuffle(waiting)
        while waiting:
            size = random.randint(1, 4)
            qapu.upload(waiting[:size])
            del waiting[:size]
            random.choice([qapu.settle, worker.drain, lambda: worker.drain(at_most=3)])()
        qapu.settle()
        assert stored(jumbled) == stored(tidy)
        assert qapu.status()["permanent_failed"] == 0
        assert qapu.call("get", f"{jumbled.path}/ledger/verify")["problem"] is None
        for amount in ("AE_DELTA", "RA"):
            for period in ("1d", "1w", "1m"):
                shared = sum(window["sum"] for window in jumbled.windows(amount, period).values())
                assert shared == pytest.approx(sum(jumbled.series(amount)), rel=1e-12)

    check()
