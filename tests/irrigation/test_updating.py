"""What the tick redoes for a packet, and what must not hold it up."""

from django.db import connection

from apps.devices.models import Device
from apps.irrigation import backlog, spells
from apps.irrigation.models import Irrigation, Outdated
from apps.pipeline import tasks
from tests.irrigation.records import irrigations, upload
from tests.support.field import OFF, RUNS

DAY = 1440


def test_a_meter_that_is_gone_or_still_to_come_widens_no_update(qapu, device, monkeypatch):
    upload(device, (-90 * DAY, OFF, {"WATER_TOT": 5}), (-90 * DAY + 30, OFF, {"WATER_TOT": 5}), (-40 * DAY, OFF))
    upload(device, (-39 * DAY, OFF), (-30, OFF, {"AE_TOT": 0}))
    qapu.update_irrigations()
    redone, update = [], spells.update
    monkeypatch.setattr(spells, "update", lambda ranges, *more: redone.extend(ranges) or update(ranges, *more))

    upload(device, (-40 * DAY + 30, OFF), (-10, OFF))
    qapu.update_irrigations()

    assert [(each.end - each.start).days for each in redone] == [1, 1]


def test_old_packets_wait_behind_new_ones(qapu, device):
    other = qapu.add_device()
    upload(device, (-30 * DAY, RUNS))
    upload(other, (-10, RUNS))
    assert backlog.next_devices(Device.objects.none()) == [other.id]


def test_a_recompute_that_waits_does_not_hold_up_its_devices_new_packets(qapu, device):
    upload(device, (-30 * DAY, OFF), (-10, RUNS))
    qapu.command("replay", "--recompute", "--device", device.id, "--start", "2026-06-01", "--end", "2026-07-01")

    tasks.update_irrigations()

    assert Irrigation.objects.exists()
    assert Outdated.objects.get().is_history


def test_an_absurd_amount_that_is_stored_counts_as_not_measured(qapu, device):
    upload(device, (-30, OFF, {"AE_TOT": 0}), (-20, RUNS, {"AE_TOT": 0}), (-10, RUNS, {"AE_TOT": 7}))
    upload(device, (0, OFF, {"AE_TOT": 10}))
    with connection.cursor() as cursor:
        cursor.execute("UPDATE synthesis_energy SET ae_delta = 3.4e38 WHERE ae_delta = 7")
    assert [row["kwh"] for row in irrigations(qapu, device.path)] == [10]
