from datetime import UTC, date, datetime
from math import inf
from zoneinfo import ZoneInfo

import pytest

from apps.core import sql

TIME = datetime(2026, 7, 14, 9, 30, 0, 123456, UTC)
LISTS = [
    ("text", ["", "NULL", "null", None, " a, {b} ", "Işık\u2003", "[1]", "it's"]),
    ("text", ['a"b', "c\\d", "e\nf", "\x01"]),
    ("text", ['{"a": "b\\"c"}', "\\", '\\"', "\\\\n", "\\u0041"]),
    ("text", ["\\\n", '"\t']),
    ("text", []),
    ("int8", [-(2**63), 0, None, 2**63 - 1]),
    ("int8", [[1, 2], [3, 4]]),
    ("bool", [True, None, False]),
    ("float8", [0.1, inf]),
    ("date", [date(1, 1, 1), date(2026, 7, 14)]),
    ("timestamptz", [TIME, TIME.astimezone(ZoneInfo("Asia/Kathmandu")), None]),
]


@pytest.mark.django_db
def test_a_list_reaches_postgresql_as_it_is():
    for kind, items in LISTS:
        assert sql.fetch(f"SELECT %s::{kind}[]", [items]) == [(items,)]


@pytest.mark.django_db
def test_a_list_of_integers_gets_the_type_of_its_column():
    plan = sql.fetch("EXPLAIN SELECT * FROM pipeline_checkpoints WHERE stream_id = ANY(%s)", [[1, 2]])
    assert "'{1,2}'::bigint[]" in str(plan)
