"""Compaction changes no answer, down to the last bit, at whatever point it runs in whatever order of packets."""

from datetime import timedelta
from random import Random

import pytest
from django.db import transaction
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from apps.core import partitions, sql
from apps.ingest.models import PacketKey
from apps.observer import replay
from apps.ops import compaction
from apps.pipeline.models import SynthesisRule
from apps.telemetry import history, packet_lookup
from apps.telemetry.models import Variable
from tests.support import worker
from tests.support.compacting import all_rows, compact
from tests.support.packets import NAN, NOW, minutes, packet

VARIABLES = ("VRMS_R", "AE_DELTA", "COST", "OWN", "RA", "WATER_DELTA", "AE_PARTIAL", "AE_DOUBTED")
PERIOD = {"start": "2026-03-01T00:00:00Z", "end": "2026-07-14T09:00:00Z"}
NOT_REPEATABLE = ("create_time", "update_time", "trace_id")  # PostgreSQL's clock, and chance
SEQUENCES = ("raw_data_id_seq", "streams_stream_id_seq")
MAY, JUNE = -107100, -62460  # when these months begin in UTC, in minutes from now. June is not yet compacted.

# Few distinct times, so that some are equal; across the ends of two months, and up to today
offsets = [MAY - 20000, *(start + step for start in (MAY, JUNE) for step in (-190, -20, -10, 0, 10, 20, 200)), -10]
times = st.sampled_from(offsets).map(minutes)
totals = st.sampled_from([0, 0.7, 400, 400.5, 499, 500, 512.3, 4294967.29])
phases = st.lists(st.sampled_from([-2, 0, 1.5, 130, 130.7, 170.4, 90_000, NAN]), min_size=3, max_size=3)
reading = st.floats(-50, 50) | st.sampled_from([NAN, -0.0])
payloads = st.fixed_dictionaries(
    {
        "STATUS": st.sampled_from([7, 15, 15]),
        "VRMS": st.lists(st.sampled_from([0, 229.5, 231, 255]), min_size=3, max_size=3),
    },
    optional={"OWN": reading, "AE_TOT": totals, "AE": phases, "RA": st.floats(0, 9)}
    | {"IRMS": st.just([90, 91, 92]), "WFOUT": st.sampled_from([0, 120]), "WATER_TOTAL": totals},
)


def play(device, readings, random, *, compacting):
    """Both runs draw the same choices from `random`, so they differ only in compaction."""
    qapu, chance = device.qapu, Random(random.random())

    def work_a_little():
        for _ in range(random.choice([0, 2, 3, 4, 5, 7, 30])):
            if compacting and chance.random() < 0.3:
                compact(lambda: chance.random() < 0.7)
            if not worker.drain(at_most=1):
                break

    waiting = [packet(device.id, time, **payload) for time, payload in [*readings, *random.sample(readings, 2)]]
    random.shuffle(waiting)
    replies = []
    while waiting:
        size = random.randint(1, 4)
        replies.append(qapu.upload(waiting[:size]))
        del waiting[:size]
        work_a_little()
    qapu.settle()
    if random.random() < 0.5:
        device.change(ct_ratio=2)
        work_a_little()
        with qapu.committing(execute=True):
            replies.append(replay.recompute(device.id, minutes(random.choice([MAY - 15, JUNE - 15])), NOW, by="test"))
        work_a_little()
    qapu.update_irrigations()
    if compacting:
        compact(lambda: chance.random() < 0.9)
    return replies


def answers(device, group):
    qapu, path = device.qapu, device.path
    spans = history.of_device(packet_lookup.newest(device.id, 1)[0].device, None)
    evidence = qapu.api.get(f"{path}/evidence/file", PERIOD).text
    return {
        "latest": device.state(),
        "series": [qapu.rows(f"{path}/series", variable=name, limit=7) for name in VARIABLES],
        "charts": [history.chart(spans, name, NOW - timedelta(99), NOW, 600) for name in VARIABLES],
        "windows": [device.windows(name, period) for name in VARIABLES for period in ("1d", "1m")],
        "costs": qapu.call("get", f"{path}/costs", PERIOD),
        "irrigations": [row | {"id": None} for row in qapu.rows(f"{path}/irrigations")],
        "backtest": qapu.call("get", f"/v1/rule-groups/{group}/backtest", {"device_id": device.id, **PERIOD}),
        "verdict": qapu.call("get", f"{path}/ledger/verify"),
        "evidence": evidence,
        "failed": qapu.status()["permanent_failed"],
        **{
            model._meta.db_table: all_rows(model, without=NOT_REPEATABLE)
            for model in compaction.MODELS
            if model is not PacketKey
        },
    }


def check_examples(qapu, count):
    SynthesisRule.objects.create(variable="COST", expression="AE_DELTA * 2.7").assignments.create()
    Variable.objects.create(name="OWN")
    compacted = []

    @settings(max_examples=count, phases=[Phase.generate])
    @given(
        st.lists(st.tuples(times, payloads), min_size=5, max_size=12),
        st.sampled_from(["counter", "interval"]),
        st.integers(),
    )
    def check(readings, mode, seed):
        found = []
        device = qapu.add_device(energy_mode=mode, rain_mode=mode, ct_ratio=1.1)
        group = device.watch(("VRMS_R", ">", 250))
        for compacting in (False, True):
            for sequence in SEQUENCES:
                sql.execute("SELECT setval(%s, 1000000)", [sequence])
            savepoint = transaction.savepoint()
            replies = play(device, readings, Random(seed), compacting=compacting)
            found.append({"replies": replies, **answers(device, group)})
            compacted.append(sql.fetch("SELECT count(*) FROM blocks")[0][0])
            transaction.savepoint_rollback(savepoint)
            qapu.wipe_redis()
            partitions._known.clear()
        assert found[0] == found[1]
        assert found[1]["verdict"]["valid"]
        assert found[1]["failed"] == 0

    check()
    assert not any(compacted[::2])
    assert any(compacted[1::2])


def test_a_few_orders_of_packets_give_the_same_answers_with_and_without_compaction(qapu):
    check_examples(qapu, 3)


@pytest.mark.slow
def test_many_orders_of_packets_give_the_same_answers_with_and_without_compaction(qapu):
    check_examples(qapu, 25)
