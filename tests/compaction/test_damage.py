"""A damaged block is reported, and a forged one is caught."""

import pytest
from django.core.management import CommandError

from apps.blocks import columns, writing
from apps.blocks.models import Block
from apps.blocks.reading import Blocks
from apps.blocks.times import END, EPOCH
from apps.core import sql
from apps.ledger.models import Entry
from apps.telemetry import store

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


def test_a_chain_without_its_head_does_not_start_again_over_its_compacted_entries(compacted):
    entries = verdict(compacted)["entries"]
    sql.execute("DELETE FROM ledger_heads")
    compacted.send(AT=1)
    assert Entry.objects.get(kind="break").sequence == entries + 1
