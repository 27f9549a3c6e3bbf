"""What moves into blocks, and what still works there."""

from datetime import datetime, timedelta
from operator import neg

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.apps import apps
from django.core.management import CommandError
from django.utils import timezone

from apps.blocks import columns, parquet, writing
from apps.blocks.models import Block
from apps.core import partitions, sql
from apps.core.envelope import Fault
from apps.ledger.models import Entry
from apps.observer.models import PipelineRun
from apps.ops import compaction
from apps.telemetry import store
from apps.telemetry.models import ImportedInterval, RawPacket
from qapu_project.settings import storage
from tests.compaction.conftest import in_may
from tests.support.compacting import all_rows, compact, in_table
from tests.support.packets import NOW, packet
from tests.support.traps import trap


def everything():
    return {model._meta.db_table: all_rows(model) for model in compaction.MODELS}


def first_chunk(model):
    source = next(each for each in compaction.sources(timezone.now()) if each.model is model)
    return source, next(iter(list(compaction.chunks(source))))


def test_every_table_that_is_partitioned_by_month_is_compacted():
    monthly = [
        each for each in apps.get_models() if type(partitions.partition_key(each)) is partitions.PartitionTimeField
    ]
    assert set(monthly) == set(compaction.MODELS)


def test_every_column_of_every_row_is_kept_and_only_recent_rows_stay(old):
    before = everything()
    compact()
    assert everything() == before
    assert max(in_table(model) for model in compaction.MODELS) == 1
    assert in_table(Entry) == 0  # These were all written today, but most are about May.
    content = Block.objects.get(table_name="measurements_voltage").content
    assert pq.read_table(pa.BufferReader(content))["vrms_r"].to_pylist() == old.series("VRMS_R")[:20]


@pytest.mark.parametrize(("days", "rows"), [(0, 21), (43, 1), (44, 21)])
def test_a_month_is_due_once_it_has_been_over_for_the_set_days(old, settings, days, rows):
    settings.QAPU_COMPACT_AFTER_DAYS = days
    compact()
    assert in_table(RawPacket) == rows


def test_a_dry_run_moves_nothing(old):
    assert "Would compact raw_data/2026-05: 20 rows." in old.qapu.command("compact", "--dry-run")
    assert not Block.objects.exists()


def test_a_resend_counts_once_however_often_it_is_compacted(compacted):
    for _ in range(2):
        compacted.send(in_may(0), VRMS=[230.0, 231, 229], AE_TOT=1, ODD=-0.0)
        compact()
    assert compacted.used() == 21
    assert len(all_rows(RawPacket)) == 21


def test_a_late_packet_counts_and_later_joins_its_months_block(compacted):
    compacted.send(in_may(2.5), VRMS=[250, 231, 229], AE_TOT=0.5)
    assert compacted.used() == 21.5
    assert compacted.windows("VRMS_R")["2026-05-10"]["max"] == 250
    compact()
    assert Block.objects.get(table_name="raw_data").rows == 21


def test_an_import_sees_the_compacted_packets(compacted, tmp_path):
    (tmp_path / "file").write_text(f"time,AE_TOT\n{in_may(-1)},2\n{in_may(0)},1\n")
    compacted.qapu.command("import_readings", compacted.id, tmp_path / "file")
    compacted.qapu.settle()
    assert compacted.used() == 23


def test_a_long_month_is_cut_into_several_blocks(old, monkeypatch):
    before = old.series("VRMS_R")
    monkeypatch.setattr(compaction, "MOST_ROWS", 8)
    compact()
    assert sorted(Block.objects.filter(table_name="raw_data").values_list("rows", flat=True)) == [4, 8, 8]
    assert old.series("VRMS_R", limit=3) == before
    assert old.qapu.call("get", f"{old.path}/ledger/verify")["valid"]


def test_no_row_goes_if_its_block_reads_back_differently(old, monkeypatch):
    encode = parquet.encode
    monkeypatch.setattr(
        parquet, "encode", lambda kinds, rows: encode(kinds, columns.convert(rows, kinds, "value", neg))
    )
    with pytest.raises(Fault, match="did not read back"):
        compaction.move(*first_chunk(store.MEASURED.generic))  # Its values are zeros, so only their sign differs.
    assert in_table(store.MEASURED.generic) == 20


def test_no_row_goes_if_its_block_cannot_be_saved(old):
    with trap(sql.execute, "blocks", "true"), pytest.raises(Exception, match="trapped"):
        compaction.move(*first_chunk(RawPacket))
    assert in_table(RawPacket) == 21


def test_a_row_that_changes_while_its_block_is_made_keeps_the_change(old, monkeypatch):
    changes, build = ["UPDATE measurements_voltage SET vrms_r = 1 WHERE vrms_r = 230"], writing.build

    def build_and_change(*arguments):
        while changes:
            sql.execute(changes.pop())
        return build(*arguments)

    monkeypatch.setattr(writing, "build", build_and_change)
    assert compaction.move(*first_chunk(store.MEASURED.table_of["VRMS_R"])) == 19
    assert old.series("VRMS_R")[:2] == [1, 230.1]


@pytest.mark.parametrize("direction", ["into blocks", "out of blocks"])
def test_a_reader_misses_and_doubles_nothing_when_rows_move_under_it(old, monkeypatch, direction):
    span = (old.id, in_may(0), NOW)
    before = store.by_stream([span])
    moves, fetch = [compact], sql.fetch
    if direction == "out of blocks":
        compact()
        moves = [lambda: writing.unpack(store.MEASURED.models, [(old.id, in_may(3), in_may(5))])]

    def move_and_fetch(query, *arguments, **options):
        if moves and "measurements_energy" in query:
            moves.pop()()
        return fetch(query, *arguments, **options)

    monkeypatch.setattr(sql, "fetch", move_and_fetch)
    assert store.by_stream([span]) == before
    assert not moves


def test_a_packets_page_is_the_same_and_can_be_found(old, admin_client):
    first = RawPacket.objects.earliest("device_time")
    run = PipelineRun.objects.get(trace_id=str(first.trace_id))
    address = f"/admin/telemetry/rawpacket/{first.pk}/change/"

    def content(path, **query):
        page = admin_client.get(path, query, follow=True).text
        return page[page.index("As it arrived") : page.rindex("</section>")]

    before = content(address)
    compact()
    assert content(address) == before
    assert content("/admin/telemetry/rawpacket/", q=run.trace_id) == before
    assert content(f"/admin/observer/pipelinerun/{run.pk}/change/") == before
    assert "Compacted packets are not in this list" in admin_client.get("/admin/telemetry/rawpacket/").text
    for query, count in (({}, 21), ({"day": "2026-05-10"}, 20), ({"before": in_may(2)}, 2), ({"day": "x"}, 21)):
        assert (
            admin_client.get(f"/admin/telemetry/rawpacket/of/{old.id}/", query).text.count("/change/?device=") == count
        )


def test_retention_archives_and_purges_rows_and_blocks_alike_and_restores_them_as_rows(compacted, settings, tmp_path):
    qapu = compacted.qapu
    settings.STORAGES = settings.STORAGES | {"archive": storage(str(tmp_path))}
    settings.QAPU_KEEP_VALUES_DAYS = settings.QAPU_KEEP_LEDGER_DAYS = 90
    compacted.send(in_may(2.5), VRMS=[250, 231, 229])
    sql.execute("DROP TABLE measurements_2026_05")  # as a compaction does with a partition that it has emptied
    qapu.clock.move_to(NOW + timedelta(120), tick=False)
    qapu.settle()
    before = everything()
    qapu.command("archive")
    qapu.command("purge")
    assert compacted.series("VRMS_R") == compacted.series("ODD") == []
    assert compacted.used() == 21
    assert qapu.call("get", f"{compacted.path}/ledger/verify")["problem"] is None
    qapu.command("restore", "2026-0")
    assert everything() == before


def test_a_month_that_was_compacted_after_its_archive_is_archived_again(old, settings, tmp_path):
    settings.STORAGES = settings.STORAGES | {"archive": storage(str(tmp_path))}
    settings.QAPU_KEEP_VALUES_DAYS = 90
    old.qapu.clock.move_to(NOW + timedelta(60), tick=False)
    old.qapu.command("archive")
    before = old.series("VRMS_R")
    compact()
    old.qapu.command("purge")
    assert old.series("VRMS_R") == [240]
    old.qapu.command("restore", "2026-05")
    assert old.series("VRMS_R") == before


def test_analysts_get_rows_and_blocks_as_one_plain_file(compacted, tmp_path):
    qapu, file = compacted.qapu, tmp_path / "season.parquet"
    other = qapu.add_device()
    qapu.accept(packet(other.id, in_may(0), AT=21.5))
    qapu.settle()
    assert "22 rows" in qapu.command("export_history", file)
    table = pq.read_table(file).to_pydict()
    assert table["VRMS_R"].count(None) == 1
    assert list(filter(None, table["VRMS_R"])) == compacted.series("VRMS_R")
    assert table["AT"][table["device_id"].index(other.id)] == 21.5

    options = [
        "--device",
        compacted.id.lower(),
        "--variable",
        "ae_delta",
        "--start",
        "2026-05-10",
        "--end",
        "2026-05-11",
    ]
    qapu.command("export_history", file, *options)
    table = pq.read_table(file).to_pydict()
    assert list(table) == ["device_id", "device_time", "stream_id", "AE_DELTA"]
    assert table["device_time"] == [in_may(step) for step in range(20)]
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["x", "--variable", "NOPE"], "Not in the variable dictionary: NOPE"),
        (["x", "--device", "1"], "There is no device 1"),
        (["x", "--start", "2026-05-10", "--end", "2026-05-10"], "--end must be after --start"),
        (["no/such/folder"], "Cannot write no/such/folder"),
    ],
)
def test_an_export_names_what_is_wrong(qapu, options, message):
    with pytest.raises(CommandError, match=message):
        qapu.command("export_history", *options)


def test_the_ledger_of_a_month_that_is_not_due_stays_if_its_packets_came_on_time(device):
    for time in ("2026-05-31T20:50Z", "2026-06-01T00:10Z"):
        device.report(datetime.fromisoformat(time), AT=1)
    device.qapu.clock.move_to(NOW, tick=False)
    compact()
    assert sorted(Entry.objects.values_list("kind", flat=True)) == ["day", "packet"]


@pytest.mark.parametrize("tampering", ["digest = sha256('')", "hash = sha256('')"])
def test_an_entry_that_was_changed_as_a_row_is_still_the_one_that_is_named(old, tampering):
    sql.execute(f"UPDATE ledger_transactions SET {tampering} WHERE sequence = 7")
    before = all_rows(Entry)
    compact()
    assert all_rows(Entry) == before
    assert old.qapu.call("get", f"{old.path}/ledger/verify")["broken_at"] == 7
    hashes = pq.read_table(pa.BufferReader(Block.objects.get(table_name="ledger_transactions").content))["hash"]
    assert len(hashes) - hashes.null_count <= 4


def test_imported_intervals_are_compacted_and_a_second_import_leaves_them_as_they_are(device, tmp_path):
    def run_import():
        device.qapu.command("import_readings", device.id, tmp_path / "file", "--rows-begin")
        device.qapu.settle()

    def days():
        query = {"start": "2026-05-10", "end": "2026-05-14"}
        return device.windows("AE_DELTA"), device.qapu.call("get", f"{device.path}/costs", query)

    (tmp_path / "file").write_text(f"time,AE_TOT\n{in_may(0)},3000\n{in_may(144)},2000\n")
    run_import()
    before = days(), all_rows(ImportedInterval)
    compact()
    run_import()
    device.qapu.command("replay", "--device", device.id, "--recompute")
    device.qapu.settle()
    assert in_table(ImportedInterval) == 0
    assert (days(), all_rows(ImportedInterval)) == before
    assert device.used() == 5000
