"""A damaged block is reported, and a forged one is caught."""

from datetime import timedelta

import pytest
from django.core.management import CommandError

from apps.blocks import columns, writing
from apps.blocks.models import Block
from apps.blocks.reading import Blocks
from apps.blocks.times import END, EPOCH
from apps.core import partitions, sql
from apps.ledger.models import Entry
from apps.pipeline import backlog
from apps.telemetry import history, store
from qapu_project.settings import storage
from tests.compaction.conftest import in_may
from tests.support import worker
from tests.support.compacting import compact
from tests.support.packets import NOW, packet

VOLTAGE = store.MEASURED.table_of["VRMS_R"]


def verdict(device):
    return device.qapu.call("get", f"{device.path}/ledger/verify")


@pytest.mark.parametrize(
    "damage",
    [
        "content = set_byte(content, 60, 255 - get_byte(content, 60))",
        "content = '', checksum = sha256('')",
        "content = substr(content, 1, 300), checksum = sha256(substr(content, 1, 300))",
        "last_time = last_time - interval '10 minutes'",
    ],
)
def test_a_damaged_block_is_an_error_and_never_no_data(compacted, damage):
    qapu = compacted.qapu
    sql.execute(f"UPDATE blocks SET {damage} WHERE table_name = 'measurements_voltage'")
    named = f"measurements_voltage {compacted.id} 2026-05"
    response = qapu.api.get(f"{compacted.path}/series", {"variable": "VRMS_R"})
    assert (response.status_code, response.json()["code"]) == (500, "BLOCK_DAMAGED")
    assert named in qapu.events("retention.block_damaged")[0]["error"]["message"]
    assert named in verdict(compacted)["problem"]
    with pytest.raises(CommandError, match=named):
        qapu.command("compact", "--check")
    compacted.send("2026-07-14 12:00:01", VRMS=[241, 241, 241], AE_TOT=1)
    assert compacted.latest()["VRMS_R"] == 241


def forge(device, model, change, *, keep_original=False):
    """Write a well-formed block, as someone with access to the database could."""
    kinds, spans = columns.of_table(model._meta.db_table), [(device.id, EPOCH, END)]
    (rows,) = Blocks.find([model], spans).rows(model, spans, list(kinds))
    if not keep_original:
        Block.objects.filter(table_name=model._meta.db_table).delete()
    if forged := change([dict(zip(kinds, row, strict=True)) for row in rows]):
        writing.build(model, device.id, kinds, [tuple(row.values()) for row in forged]).save()


@pytest.mark.parametrize(
    ("model", "change", "cause"),
    [
        (VOLTAGE, lambda rows: [rows[0] | {"vrms_r": 100.0}, *rows[1:]], "do not match"),
        (VOLTAGE, lambda rows: [], "do not match"),
        (VOLTAGE, lambda rows: [rows[0] | {"vrms_r": 100.0}, *rows], "damaged"),
        (Entry, lambda rows: [rows[0] | {"digest": bytes(32)}, *rows[1:]], "Entry 1 was changed"),
        (Entry, lambda rows: [*rows[:4], rows[4] | {"digest": bytes(32)}, *rows[5:]], "was changed"),
        (Entry, lambda rows: [*rows[:4], *rows[5:]], "Entry 5 is missing"),
        (Entry, lambda rows: [rows[2], *rows], "Entry 3 is missing or doubled"),
        (Entry, lambda rows: rows[:-1], "tail is cut"),
    ],
)
def test_a_forged_block_is_caught_by_the_ledger(compacted, model, change, cause):
    assert verdict(compacted)["valid"]
    forge(compacted, model, change)
    assert cause in verdict(compacted)["problem"]


def test_an_amount_cannot_be_doubled_by_a_second_block(compacted):
    forge(compacted, store.DERIVED.table_of["AE_DELTA"], lambda rows: rows[:1], keep_original=True)
    assert not verdict(compacted)["valid"]


@pytest.fixture
def punctual(device):
    """Its day was finalised once and never revised, so verifying does not sum that day again."""
    for step in range(3):
        device.report(in_may(step), VRMS=[230, 231, 229], AE_TOT=1, ODD=0)
    device.qapu.clock.move_to(NOW, tick=False)
    device.qapu.settle()
    compact()
    assert verdict(device)["valid"]
    return device


def test_amounts_cannot_be_moved_to_cheaper_hours(punctual):
    def later(rows):
        return [row | {"device_time": row["device_time"] + timedelta(hours=12)} for row in rows]

    for model in store.DERIVED.models:
        forge(punctual, model, later)
    assert verdict(punctual)["broken_at"] == 1


def test_an_amount_cannot_be_added_behind_the_one_that_was_recorded(punctual):
    forge(punctual, store.MEASURED.generic, lambda rows: [rows[0] | {"variable": "AE_DELTA", "value": 9.0}, *rows])
    assert sum(punctual.series("AE_DELTA")) == 12
    assert verdict(punctual)["broken_at"] == 1


def test_an_amount_cannot_be_hidden_in_a_table_where_bills_do_not_look(punctual):
    forge(punctual, store.DERIVED.table_of["AE_DELTA"], lambda rows: [rows[0] | {"ae_delta": None}, *rows[1:]])
    (stream_id,) = store.MEASURED.read([(punctual.id, in_may(0), in_may(1))])
    partitions.ensure([store.DERIVED.generic], [in_may(0)])
    sql.copy(
        store.DERIVED.generic, [*store.KEY, "variable", "value"], [(punctual.id, in_may(0), stream_id, "AE_DELTA", 1.0)]
    )
    compact()
    assert sum(punctual.series("AE_DELTA")) == 2
    assert verdict(punctual)["broken_at"] == 1


def test_a_value_that_is_rightly_both_measured_and_derived_is_no_forgery(qapu):
    gauge = qapu.add_device(rain_mode="counter")
    gauge.upload([(in_may(step), {"RA": step, "WFOUT": 100, "WATER_UNKNOWN": 1}) for step in (0, 1, 500)])
    assert len(gauge.series("WATER_UNKNOWN")) > 3
    gauge.change(rain_mode="interval")
    qapu.command("replay", "--device", gauge.id, "--recompute")
    most = 0
    while worker.drain(at_most=1):
        assert verdict(gauge)["problem"] is None
        most = max(most, len(gauge.series("RA")))
    assert most > 3


def test_a_chain_without_its_head_does_not_start_again_over_its_compacted_entries(compacted):
    entries = verdict(compacted)["entries"]
    sql.execute("DELETE FROM ledger_heads")
    compacted.send(AT=1)
    assert Entry.objects.get(kind="break").sequence == entries + 1


def damage(table):
    assert sql.execute("UPDATE blocks SET content = substr(content, 2) WHERE table_name = %s", [table])


def test_damage_that_postgresql_finds_first_is_a_damaged_block_too(compacted):
    """A bad disk spoils a page of a long content, and PostgreSQL then refuses to return any of it."""
    sql.execute("UPDATE blocks SET content = content || repeat('x', 9000)::bytea WHERE table_name LIKE '%_keys'")
    ((pages,),) = sql.fetch("SELECT reltoastrelid::regclass::text FROM pg_class WHERE oid = 'blocks'::regclass")
    sql.execute(f"UPDATE pg_class SET relkind = 'r' WHERE oid = '{pages}'::regclass")
    assert sql.execute(f"UPDATE {pages} SET chunk_data = '' WHERE chunk_seq = 4") == 1
    sql.execute(f"UPDATE pg_class SET relkind = 't' WHERE oid = '{pages}'::regclass")

    reply = compacted.qapu.upload([packet(compacted.id, time, AT=1) for time in (in_may(1), NOW)])
    assert [result["Event"] for result in reply["results"]] == [503, 200]
    assert compacted.qapu.events("retention.block_damaged")
    with pytest.raises(CommandError, match="packet_keys 2026-05"):
        compacted.qapu.command("compact", "--check")


def test_a_block_that_reaches_into_another_month_cannot_slip_a_value_past_the_ledger(compacted):
    def add_two(rows):
        return [rows[0] | {"stream_id": 0, "vrms_r": 100.0}, rows[0] | {"device_time": history.END}]

    forge(compacted, VOLTAGE, add_two, keep_original=True)
    assert not verdict(compacted)["valid"]


@pytest.mark.parametrize("change", ["device_id = 'A1'", "table_name = 'raw_dbta'"])
def test_the_check_finds_a_block_that_its_readers_would_no_longer_find(compacted, change):
    sql.execute(f"UPDATE blocks SET {change} WHERE table_name = 'raw_data'")
    with pytest.raises(CommandError, match="Stored history is damaged"):
        compacted.qapu.command("compact", "--check")


def test_an_admin_page_names_the_damage_and_raises_the_alert(compacted, admin_client):
    damage("raw_data")
    response = admin_client.get(f"/admin/telemetry/rawpacket/of/{compacted.id}/")
    assert response.status_code == 500
    assert f"raw_data {compacted.id} 2026-05" in response.text
    assert compacted.qapu.events("retention.block_damaged")


@pytest.mark.parametrize(("mode", "table"), [("counter", "counter_readings"), ("interval", "synthesis_energy")])
def test_a_pump_that_wakes_after_months_is_protected_although_its_last_readings_are_damaged(field, mode, table):
    pump = field.add_pump(energy_mode=mode)
    pump.watch(("VRMS_IMB", ">", 5), actions=[{"channel": "command", "command": "stop"}])
    pump.upload([(in_may(step), {"AE_TOT": step}) for step in range(3)])
    compact()
    kept = list(Block.objects.all())
    damage(table)
    field.qapu.clock.shift(timedelta(minutes=1))
    pump.post(VRMS=[230, 230, 150], AE_TOT=3)
    worker.drain()
    field.run()
    assert pump.received == ["stop"]
    assert backlog.parked().get().batch.error["code"] == "BLOCK_DAMAGED"

    Block.objects.bulk_update(kept, ["content"])
    field.qapu.command("replay", "--device", pump.id)
    field.run()
    assert pump.used() == (3 if mode == "counter" else 6)
    assert len(pump.rule_events()) == 1


def test_a_rule_on_a_sum_that_needs_a_damaged_block_holds_up_no_other_rule(compacted):
    compacted.watch(
        {"variable": "AE_DELTA", "kind": "statistic", "statistic": "sum", "period": "1d"}
        | {"operator": "<", "threshold": 99}
    )
    compacted.watch(("VRMS_R", ">", 250))
    damage("synthesis_energy")
    compacted.report(NOW + timedelta(minutes=1), VRMS=[260, 240, 240], AE_TOT=1)
    assert compacted.alarms() == [("trigger", 1)]
    assert compacted.qapu.events("retention.block_damaged")


def test_damaged_keys_refuse_only_the_packets_that_might_count_twice(compacted, tmp_path):
    qapu = compacted.qapu
    damage("packet_keys")
    reply = qapu.upload([packet(compacted.id, time, AT=1) for time in (in_may(1), NOW)])
    assert [result["Event"] for result in reply["results"]] == [503, 200]
    assert qapu.post(packet(compacted.id, in_may(1), AT=1)).status_code == 503
    assert qapu.events("retention.block_damaged")
    (tmp_path / "file").write_text(f"time,AT\n{in_may(1.5)},2\n")
    with pytest.raises(CommandError, match="damaged"):
        qapu.command("import_readings", compacted.id, tmp_path / "file", "--among-packets")


def test_a_purge_that_meets_a_damaged_block_keeps_the_archive_which_is_its_only_good_copy(
    compacted, settings, tmp_path
):
    settings.STORAGES = settings.STORAGES | {"archive": storage(str(tmp_path))}
    settings.QAPU_KEEP_LEDGER_DAYS = 90
    compacted.qapu.clock.move_to(NOW + timedelta(120), tick=False)
    compacted.qapu.command("archive")
    damage("ledger_transactions")
    with pytest.raises(CommandError, match="damaged"):
        compacted.qapu.command("purge")
    assert list(tmp_path.glob("ledger_transactions/*.parquet"))
