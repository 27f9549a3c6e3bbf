"""Neither the ledger nor a partner feed can keep a packet from the rules."""

import pytest

from apps.accounts.models import Project
from apps.core import sql
from apps.ledger import pending
from apps.ledger.models import Entry, PendingRecord
from tests.support import worker
from tests.support.field import RUNS
from tests.support.packets import minutes, packet
from tests.support.traps import FAIL, trap

HANG = "PERFORM pg_sleep(60)"


def verdict(device):
    return device.qapu.call("get", f"{device.path}/ledger/verify")


@pytest.fixture
def feed(qapu, pump, web):
    project = Project.objects.create(name="Union")
    pump.change(project=project.pk)
    qapu.call("post", f"/v1/projects/{project.pk}/egress-policies", {"name": "ERP", "target_url": web.url})
    return web


@pytest.mark.parametrize("fault", [FAIL, HANG])
@pytest.mark.parametrize("table", ["ledger_transactions", "egress_deliveries"])
def test_the_pump_is_stopped_and_both_catch_up(qapu, pump, feed, table, fault):
    pump.protect(("IRMS_R", ">", 100))
    entries = Entry.objects.count()
    with trap(sql.execute, table, "true", fault, times=1):
        pump.shows(RUNS, IRMS=[150, 150, 150])
    assert pump.switched == ["stop"]
    assert qapu.events("window.failed") == []

    qapu.work()
    assert len(feed.requests) == 1
    assert verdict(pump)["valid"]
    assert verdict(pump)["entries"] == entries + 1


def test_while_the_ledger_is_down_its_records_wait_in_order_and_vouch_for_their_values(qapu, device, monkeypatch):
    monkeypatch.setattr(qapu, "settle", worker.drain)  # work stays pending here
    with trap(sql.execute, "ledger_transactions", "true"):
        device.send(minutes(-20), IRMS_R=1)
        pending.catch_up()
    device.change(ct_ratio=40)
    qapu.command("replay", "--recompute", "--device", device.id)
    device.send(minutes(-10), IRMS_R=2)

    assert not Entry.objects.exists()
    assert [event["error"]["code"] for event in qapu.events("ledger.failed")] == ["LEDGER_BEHIND"]
    assert qapu.status()["pending"] == 3
    assert verdict(device)["valid"]
    assert qapu.api.get(f"{device.path}/evidence").status_code == 409

    pending.catch_up()
    assert sorted(Entry.objects.values_list("kind", flat=True)) == ["correction", "packet", "packet"]
    assert verdict(device) == {"valid": True, "entries": 3, "broken_at": None, "problem": None}


def test_a_record_that_someone_wrote_into_the_database_is_not_signed(qapu, device):
    with trap(sql.execute, "ledger_transactions", "true"):
        qapu.accept(packet(device.id, AT=1))
        worker.drain()
    PendingRecord.objects.update(seal="0" * 64)

    pending.catch_up()
    assert not Entry.objects.exists()
    assert qapu.events("ledger.failed")[-1]["error"]["code"] == "LEDGER_RECORD_INVALID"
    assert not verdict(device)["valid"]


def test_waiting_records_survive_a_wrong_secret_key(qapu, device, settings):
    with trap(sql.execute, "ledger_transactions", "true"):
        qapu.accept(packet(device.id, AT=1))
        worker.drain()
    right_key, settings.SECRET_KEY = settings.SECRET_KEY, "another"
    pending.catch_up()
    assert not Entry.objects.exists()

    settings.SECRET_KEY = right_key
    pending.catch_up()
    assert verdict(device) == {"valid": True, "entries": 1, "broken_at": None, "problem": None}
