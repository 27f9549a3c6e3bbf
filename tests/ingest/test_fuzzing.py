"""Damaged and hostile input. FUZZ_EXAMPLES makes these deeper."""

import os
import random
import re
import tracemalloc

import pytest

from apps.core.envelope import Fault
from apps.pipeline import formulas
from apps.telemetry import decoding
from tests.support.packets import FULL

ROUNDS = int(os.environ.get("FUZZ_EXAMPLES", 6))
FRAGMENTS = re.split(
    b" ",
    b'{ } [ ] " , : \\ - . e 0 NAN -INF null true 1e999 1e99 -1e99 1e-320 4294967296 \\u0000 \\ud800 \xff \xc3 \0 '
    b'"AE_TOT":1, "ST":[1,2], "WD":1e99, "MD5":"x", 9999-12-31 +23:59 ' + b"9" * 400,
)
PARTS = re.split("[|]", "x|y|0|1|2.5|1e99|1e-320|9e999|+|-|*|/|%|**|<|==|,|(|)|)|'a'|.|[|]|:|\0|ı| if | else ")


def damaged(generator):
    body = bytearray(FULL)
    for _ in range(generator.randint(1, 3)):
        positions = [index + 1 for index, byte in enumerate(body) if byte in b":,[{"]
        start = generator.choice(positions) if generator.random() < 0.7 else generator.randrange(len(body))
        body[start : start + generator.randint(0, 5)] = generator.choice(FRAGMENTS)
    return bytes(body)


@pytest.mark.parametrize("seed", range(max(ROUNDS // 6, 1)))
def test_a_damaged_packet_is_refused_with_its_cause_or_finishes_the_chain(qapu, seed):
    generator = random.Random(seed)
    replies = qapu.upload([damaged(generator).replace(b"\n", b" ") for _ in range(1000)])
    qapu.settle()
    assert {each["Event"] for each in replies["results"]} == {200, 400, 401}
    assert qapu.status()["completed"] == replies["inserted"]
    assert qapu.status()["permanent_failed"] == 0
    assert qapu.call("get", "/v1/devices/46000000C47CA670/ledger/verify")["valid"]


def test_a_jumbled_formula_is_refused_or_gives_a_number_or_nothing():
    generator = random.Random(1)
    parts = [*PARTS, *(f"{name}(" for name in formulas.FUNCTIONS)]
    results = set()
    for _ in range(2000 * ROUNDS):
        try:
            formula = formulas.parse("".join(generator.choices(parts, k=generator.randint(1, 7))))
        except ValueError:
            results.add(ValueError)
        else:
            results.add(type(formula({"x": -3.0, "y": 1e100})))
    assert results == {ValueError, float, type(None)}


def read_batch(body):
    return [decoding.parse(each) for each in decoding.split_batch(body)]


@pytest.mark.parametrize(
    ("read", "piece", "size"),
    [
        *((decoding.parse, piece, decoding.MAX_BYTES) for piece in (b"[", b'{"a":', b'"\\')),
        *((read_batch, piece, 2**20) for piece in (b"[", b"{", b"1\n", b"[1,", b'["\\')),
        *((formulas.parse, piece, formulas.MAX_LENGTH) for piece in ("(", "-", "9**")),
    ],
)
def test_a_bomb_is_refused_within_three_times_its_own_size_and_a_megabyte(read, piece, size):
    bomb = piece * (size // len(piece))
    tracemalloc.start()
    try:
        with pytest.raises((Fault, ValueError)):
            read(bomb)
        assert tracemalloc.get_traced_memory()[1] < 3 * size + 2**20
    finally:
        tracemalloc.stop()
