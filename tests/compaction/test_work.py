"""The work on blocks stays in proportion to the job."""

from datetime import timedelta

import pyarrow.parquet as pq
import pytest

from apps.blocks.content import Content
from apps.blocks.models import Block
from apps.core import locks
from apps.ledger import entries, heads, trimming
from apps.ops import compaction, history_export
from apps.telemetry import history, packet_lookup, variable_reads
from tests.compaction.conftest import in_may
from tests.support.compacting import compact
from tests.support.packets import NOW


@pytest.fixture
def opened(old, monkeypatch):
    """The blocks that are opened, once the device's month has been cut into ten for each table."""
    monkeypatch.setattr(compaction, "MOST_ROWS", 2)
    compact()
    blocks, open_block = [], Content.__init__
    monkeypatch.setattr(Content, "__init__", lambda *given: (blocks.append(given[2]), open_block(*given))[1])
    return blocks


def test_a_page_of_a_busy_month_opens_only_its_own_blocks(old, opened):
    points = variable_reads.series(old.id, "VRMS_R", history.BEGINNING, history.END, 3)
    assert [value for _, value in points] == [230, 230.1, 230.2]
    assert len(opened) == 2
    opened.clear()
    assert len(variable_reads.series(old.id, "AE_DELTA", history.BEGINNING, history.END, 3)) == 3
    assert len(opened) == 4  # Two are of the generic table, since a device may have sent the variable itself.
    assert [each.device_time for each in packet_lookup.newest(old.id, 3)[1:]] == [in_may(19), in_may(18)]
    assert len({block.id for block in opened if block.table_name == "raw_data"}) <= 2


def test_an_export_reads_a_busy_month_in_parts(old, opened, monkeypatch, tmp_path):
    monkeypatch.setattr(history_export, "MOST_PACKETS", 12)
    old.qapu.command("export_history", tmp_path / "file", "--variable", "VRMS_R")
    file = pq.ParquetFile(tmp_path / "file")
    assert file.read()["VRMS_R"].to_pylist() == old.series("VRMS_R")
    assert max(file.metadata.row_group(index).num_rows for index in range(file.num_row_groups)) <= 12


def test_the_first_packet_of_a_season_writes_no_block_in_the_live_lane(qapu):
    meter = qapu.add_device(energy_mode="counter")
    meter.upload([(in_may(step), {"AE_TOT": 100 + step, "WATER_TOTAL": 50 + step}) for step in range(3)])
    compact()
    before = set(Block.objects.values_list("id", flat=True))
    meter.send(AE_TOT=105, WATER_TOTAL=53)
    assert meter.used() == 5
    assert set(Block.objects.values_list("id", flat=True)) == before


def test_trimming_the_ledger_opens_only_the_blocks_that_are_to_go(old, opened):
    last = list(entries.from_sequence(old.id, 1))[-1]
    old.qapu.clock.move_to(NOW + timedelta(40), tick=False)
    old.send(in_may(30), AT=1)
    compact()
    opened.clear()
    assert entries.last_before(old.id, NOW + timedelta(seconds=1)) == (last.sequence, last.hash)
    assert {block.month for block in opened} == {"2026-07"}


def test_trimming_the_ledger_opens_no_block_while_it_holds_up_packets(old, opened, monkeypatch):
    opened_before, hold = [], locks.hold_devices
    monkeypatch.setattr(locks, "hold_devices", lambda devices: (opened_before.append(len(opened)), hold(devices)))
    trimming.forget_entries(NOW + timedelta(1))
    assert opened_before == [len(opened)]
    (head,) = heads.load([old.id]).values()
    assert (head.start_sequence, head.start_hash) == (head.sequence, head.hash)
