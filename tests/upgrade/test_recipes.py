"""A recipe that a release stored gives the values that it gave then."""

from datetime import timedelta

import msgspec

from apps.pipeline import metering, phase_counters, recipes
from apps.pipeline.counters import State
from apps.pipeline.models import CounterReading
from apps.pipeline.recipe import Recipe
from apps.telemetry import decoding, dictionary, store
from apps.telemetry.models import RawPacket, Stream

RELEASED = {
    "ct_ratio": 1.0,
    "is_counter": False,
    "profiles": {"IRMS_R": {"id": 1, "gain": 1.0, "offset": -0.5}},
    "formulas": [["VRMS_IMB", "imbalance(VRMS_R, VRMS_S, VRMS_T)"]],
}


def test_every_stored_stream_replays_to_its_values(release, migrated):
    names, compared = dictionary.load(), 0
    for stream in Stream.objects.all():
        span = [(stream.device_id, stream.device_time, stream.device_time + timedelta.resolution)]
        measured, derived = (kind.read(span).get(stream.pk) for kind in (store.MEASURED, store.DERIVED))
        if derived:
            recipe = recipes.load([stream.recipe_id])[stream.recipe_id]
            sent = decoding.decode(decoding.parse(RawPacket.objects.get(id=stream.raw_id).content), names).values
            assert recipe.calibrate(sent) == measured.values
            counted = metering.amounts_of([derived])[stream.pk]
            assert recipe.derive(measured.values, counted, {}).values == derived.values
            compared += 1
    assert compared

    states = {}
    for row in CounterReading.objects.order_by("device_time"):
        state = states.get((row.device_id, row.energy), State())
        booking = phase_counters.step(state, row.device_time.timestamp(), row.parts, row.scales, row.max_rate)
        assert booking.amount == row.amount
        assert booking.state == msgspec.msgpack.decode(row.state, type=State)
        states[row.device_id, row.energy] = booking.state


def test_a_released_recipe_doubts_nothing_that_it_did_not_doubt_then():
    recipe = msgspec.convert(RELEASED, Recipe)
    sent = {"AT": -999, "IRMS_R": 0, "AE_TOT": 4294967.29, "RE_G": -5, "VRMS_R": 0, "VRMS_S": 0, "VRMS_T": 3}
    assert recipe.calibrate(sent) == sent | {"IRMS_R": -0.5}
    assert recipe.derive(sent, {}, {}).values == {"AE_DELTA": 4294967.29, "RE_G_DELTA": -5, "VRMS_IMB": 200}
    assert msgspec.convert(RELEASED | {"ct_ratio": 40}, Recipe).calibrate({"PFUN_R": 5}) == {"PFUN_R": 5}


def test_a_counter_goes_on_from_a_released_reading():
    first = phase_counters.step(State(), 0, [10, 10, 10], [1, 1, 1], None)
    second = phase_counters.step(first.state, 600, [210, 210, 210], [1, 1, 1], None)
    third = phase_counters.step(second.state, 1200, [211, 212, 213], [1, 1, 1], 1000)
    assert second.amount == 600
    assert third.amount == 6
