import json
import shutil

import pytest
from django.core.management import CommandError

from apps.core import sql
from apps.ledger import hashing, heads
from apps.ledger.models import Entry
from tests.support.packets import minutes, packet
from tests.support.traps import trap


@pytest.fixture(autouse=True)
def own_keys(db, settings, tmp_path):
    settings.QAPU_SECRETS = shutil.copytree(settings.QAPU_SECRETS, tmp_path / "secrets")


@pytest.fixture
def fifty(device):
    device.upload([(minutes(n - 50), {"VRMS": [230 + n / 10, 231, 229], "AE_TOT": 1, "ODD": n}) for n in range(50)])
    return device


def verdict(device):
    return device.qapu.call("get", f"{device.path}/ledger/verify")


def kinds():
    return list(Entry.objects.order_by("sequence").values_list("kind", flat=True))


def test_a_device_without_packets_has_an_empty_valid_chain(device):
    assert verdict(device) == {"valid": True, "entries": 0, "broken_at": None, "problem": None}


def test_fifty_packets_are_entries_1_to_50(fifty):
    assert list(Entry.objects.order_by("sequence").values_list("sequence", flat=True)) == list(range(1, 51))
    assert verdict(fifty)["valid"] is True
    assert verdict(fifty)["entries"] == 50
    assert "Valid. Chains: 1. Entries: 50." in fifty.qapu.command("verify_ledger")


SEVENTEENTH = "stream_id = (SELECT subject FROM ledger_transactions WHERE sequence = 17)"


@pytest.mark.parametrize(
    ("tampering", "broken_at", "cause"),
    [
        ("UPDATE ledger_transactions SET digest = sha256('') WHERE sequence = 17", 17, "changed"),
        ("UPDATE ledger_transactions SET device_time = now() WHERE sequence = 17", 17, "changed"),
        ("UPDATE ledger_transactions SET kind = 'day' WHERE sequence = 17", 17, "changed"),
        ("DELETE FROM ledger_transactions WHERE sequence = 17", 17, "missing"),
        ("DELETE FROM ledger_transactions WHERE sequence > 45", 46, "tail is cut"),
        ("DELETE FROM ledger_heads", 1, "past the signed head"),
        ("DELETE FROM ledger_heads; DELETE FROM ledger_transactions", None, "no entry"),
        ("UPDATE ledger_heads SET kept_since = now()", None, "signature"),
        (f"UPDATE measurements_voltage SET vrms_r = vrms_r + 0.01 WHERE {SEVENTEENTH}", 17, "do not match"),
        (f"UPDATE synthesis_energy SET ae_delta = 2 WHERE {SEVENTEENTH}", 17, "do not match"),
        ("UPDATE windows_1d SET statistics = '\\x80'", None, "The day"),
        (f"DELETE FROM measurements WHERE {SEVENTEENTH}", 17, "do not match"),
    ],
)
def test_tampering_is_found_and_named(fifty, tampering, broken_at, cause):
    sql.execute(tampering)
    found = verdict(fifty)
    assert found["valid"] is False
    assert found["broken_at"] == broken_at
    assert cause in found["problem"]
    with pytest.raises(CommandError, match="not valid: 1 of 1"):
        fifty.qapu.command("verify_ledger")


def rebuild_without_the_last(device):
    last = Entry.objects.get(sequence=49)
    sql.execute("DELETE FROM ledger_transactions WHERE sequence = 50")
    sql.execute("UPDATE ledger_heads SET sequence = 49, hash = %s", [last.hash])


def test_the_next_packet_does_not_sign_over_a_forged_head(fifty):
    rebuild_without_the_last(fifty)
    fifty.send(AT=1)
    assert verdict(fifty)["broken_at"] == 50
    assert kinds()[49:] == ["break", "packet"]
    assert fifty.qapu.events("ledger.failed")[0]["error"]["code"] == "LEDGER_HEAD_INVALID"


def test_an_entry_that_is_rewritten_with_a_fitting_hash_no_longer_ends_at_the_signed_head(fifty):
    before, last = Entry.objects.filter(sequence__gte=49).order_by("sequence")
    leaf = hashing.leaf(fifty.id, "imported", last.subject, last.device_time, bytes(last.digest))
    forged = hashing.link(bytes(before.hash), leaf)
    sql.execute("UPDATE ledger_transactions SET kind = 'imported', hash = %s WHERE sequence = 50", [forged])
    assert "was rebuilt" in verdict(fifty)["problem"]


def test_a_return_to_an_older_signed_head_shows_against_the_noted_ones(fifty, tmp_path):
    older, noted = heads.load([fifty.id]), tmp_path / "heads.json"
    fifty.send()
    fifty.qapu.command("verify_ledger", "--heads", noted)
    sql.execute("DELETE FROM ledger_transactions WHERE sequence = 51")
    heads.save(older.values(), heads.keyring())
    with pytest.raises(CommandError, match="not valid"):
        fifty.qapu.command("verify_ledger", "--heads", noted)
    assert json.loads(noted.read_text())[fifty.id][0] == 51


def test_a_file_of_heads_that_cannot_be_written_is_named(device, tmp_path):
    with pytest.raises(CommandError, match=r"Cannot write .*heads\.json: No such file"):
        device.qapu.command("verify_ledger", "--heads", tmp_path / "unmounted" / "heads.json")


def test_a_finalised_day_is_an_entry_and_so_is_its_revision(device):
    device.send("2026-07-10 10:00", AT=1)
    device.send("2026-07-10 09:00", AT=2)
    assert kinds() == ["packet", "day", "packet", "day"]
    assert verdict(device)["valid"] is True
    sql.execute("UPDATE windows_1d SET statistics = '\\x80'")
    assert "day 2026-07-10" in verdict(device)["problem"]


def test_a_recompute_appends_corrections_only_where_values_change(device):
    device.upload([(minutes(-2), {"IRMS_R": 1}), (minutes(-1), {"AT": 1})])
    device.change(ct_ratio=40)
    device.qapu.command("replay", "--recompute", "--device", device.id)
    device.qapu.settle()
    assert kinds() == ["packet", "packet", "correction"]
    assert verdict(device)["valid"] is True


def test_a_late_counter_reading_corrects_the_next_one(qapu):
    meter = qapu.add_device(energy_mode="counter")
    for minute, level in ((-30, 100), (-10, 103), (-20, 101)):
        meter.send(minutes(minute), AE_TOT=level)
    assert kinds().count(hashing.CORRECTION) == 1
    assert verdict(meter)["valid"] is True


def test_a_change_of_time_zone_leaves_the_chain_valid(device):
    device.upload([(f"2026-07-0{day} 01:00", {"AT": day}) for day in (1, 2, 5)])
    device.change(time_zone="America/Santiago")
    device.qapu.work()
    device.qapu.settle()
    assert verdict(device)["problem"] is None


def test_a_packet_that_failed_halfway_is_no_tampering(device):
    with trap(sql.execute, "windows_1d", "true"):
        device.send(VRMS_R=230)
    assert device.series("VRMS_R") == [230]
    assert verdict(device)["valid"] is True


def test_after_a_rotation_the_old_key_can_go(fifty, settings):
    printed = fifty.qapu.command("ledger_key", "--rotate")
    listed = fifty.qapu.rows("/v1/ledger/keys")
    assert [(key["pem"] in printed, key["is_current"]) for key in listed] == [(True, False), (True, True)]
    (settings.QAPU_SECRETS / "ledger" / "0001.pub").unlink()
    fifty.send(AT=1)
    assert verdict(fifty)["valid"]
    assert sorted(file.name for file in (settings.QAPU_SECRETS / "ledger").iterdir()) == ["0002.key", "0002.pub"]


def test_a_rotation_does_not_sign_a_forged_head(fifty):
    rebuild_without_the_last(fifty)
    fifty.qapu.command("ledger_key", "--rotate")
    assert "signature" in verdict(fifty)["problem"]


def test_without_the_key_packets_go_on_and_the_operator_is_notified_once(fifty, settings):
    shutil.rmtree(settings.QAPU_SECRETS / "ledger")
    fifty.qapu.command("migrate")
    for minute in (1, 2):
        fifty.qapu.accept(packet(fifty.id, minutes(minute), AT=minute))
        fifty.qapu.settle()
    assert fifty.series("AT") == [1, 2]
    assert verdict(fifty)["valid"] is False
    assert [event["error"]["code"] for event in fifty.qapu.events("ledger.failed")] == ["LEDGER_KEY_MISSING"]
