from datetime import UTC, datetime

import pytest

from apps.core import partitions, sql
from apps.ops.generated_docs import PAGES
from apps.telemetry import store
from qapu_project.home import ROOT


def test_the_run_table_is_as_the_customer_specified(db):
    stages = ("ingest", "stream", "calibration", "raw_writer", "synthesis", "window", "rule")
    columns = sql.fetch(
        "SELECT attname::text, format_type(atttypid, atttypmod) || CASE WHEN attnotnull THEN '' ELSE '?' END"
        " FROM pg_attribute WHERE attrelid = 'observer_pipeline_runs'::regclass AND attnum > 0"
    )
    assert dict(columns) == {
        "id": "bigint",
        "stream_id": "bigint?",
        **dict.fromkeys(("trace_id", "start_event"), "character varying(64)"),
        "device_id": "character varying(21)",
        "terminal_status": "character varying(24)",
        "failed_stage": "character varying(40)?",
        "buffer_key": "character varying(80)?",
        **{f"{stage}_process_ms": "integer?" for stage in stages},
        **dict.fromkeys(("end_to_end_ms", "retry_total", "attempt_total", "error_total"), "integer"),
        "error_rate_pct": "numeric(5,2)",
        "cleanup_done": "boolean",
        **dict.fromkeys(("started_at", "completed_at", "create_time"), "timestamp with time zone"),
    }
    definitions = sql.fetch("SELECT indexdef FROM pg_indexes WHERE tablename = 'observer_pipeline_runs'")
    assert {("UNIQUE" in text, text.partition("btree ")[2]) for (text,) in definitions} == {
        (True, "(id, trace_id)"),
        (True, "(trace_id)"),
        *(
            (False, f"({name}, completed_at)")
            for name in ("device_id", "terminal_status", "error_rate_pct", "failed_stage")
        ),
    }


def test_a_month_of_packets_can_be_dropped_and_a_late_one_still_finds_a_place(device):
    device.upload([("2024-01-10 10:00", {"AT": 1}), ("2024-02-10 10:00", {"AT": 2})])
    sql.execute("DROP TABLE measurements_environment_2024_01")
    device.send("2024-01-11 10:00", AT=3)
    assert device.series("AT") == [3, 2]


def test_migrating_again_keeps_the_operators_changes_to_reference_rows(qapu):
    sql.execute("UPDATE variables SET unit = 'K' WHERE name = 'AT'; UPDATE synthesis_assignments SET is_active = false")
    qapu.command("migrate")
    assert sql.fetch("SELECT unit FROM variables WHERE name = 'AT'") == [("K",)]
    assert sql.fetch("SELECT count(*) FROM synthesis_assignments WHERE is_active") == [(0,)]


@pytest.mark.parametrize("name", PAGES)
def test_the_generated_docs_are_current(name):
    assert (ROOT / "docs" / name).read_text(encoding="utf-8") == PAGES[name](), "run ./qapu write_docs"


def test_a_partition_gathers_no_statistics_of_its_values(db):
    (table,) = store.MEASURED.models_of(["VRMS_R"])
    time = datetime(2031, 5, 1, tzinfo=UTC)
    partitions.ensure([table], [time])
    query = "SELECT attname::text FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND attstattarget > 0"
    analysed = {name for (name,) in sql.fetch(query, [partitions.of_day(table, time.date()).name])}
    assert analysed >= set(store.KEY)
    assert "vrms_r" not in analysed
