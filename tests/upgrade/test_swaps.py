"""A stop for a device that was swapped out goes on to its motor, and never to someone else's."""

import json
from datetime import UTC, datetime, timedelta

from apps.commands.models import Pump
from apps.devices import stations
from tests.upgrade.migrating import before_migrating

COPY_DEVICE = """
    INSERT INTO devices SELECT (jsonb_populate_record(d, %s::jsonb)).* FROM devices d WHERE device_id = %s
"""
LOG = """
    INSERT INTO event_log (topic, event, trace_id, device_id, envelope)
    VALUES ('qapu.system.audit', %s, gen_random_uuid(), %s, %s)
"""
PLACE = """
    INSERT INTO placements (site_id, device_id, start_time, time_zone) SELECT min(id), %s, %s, '' FROM sites
"""
COPY_STOP = """
    INSERT INTO commands SELECT (jsonb_populate_record(c, jsonb_build_object(
        'id', nextval(pg_get_serial_sequence('commands', 'id')), 'device_id', %s::text, 'trace_id', gen_random_uuid()
    ))).* FROM commands c WHERE command_id = 'stop' AND status = 'queued' LIMIT 1
"""
INACTIVE = ["A1", "B1", "C1", "D1", "E1", "E2", "F1", "F2", "F4"]
ACTIVE = ["A2", "B2", "C2", "D2", "D3", "E3", "F3", "F5"]


@before_migrating
def reuse_repaired_devices(release, cursor):
    times = (datetime(2025, 7, 3, tzinfo=UTC) + timedelta(days) for days in range(100))

    def log(event, device_id, **data):
        envelope = {"meta": {"produced_at": str(next(times))}, "data": data}
        cursor.execute(LOG, [event, device_id, json.dumps(envelope)])

    def swap(old, new):
        log("device.replaced.v1", old, new=new, site=0)

    for device_id in INACTIVE + ACTIVE:
        own = {"device_id": device_id, "is_active": device_id in ACTIVE, "owned_since": None, "project_id": None}
        cursor.execute(COPY_DEVICE, [json.dumps(own), release.pumps["burnt"]["id"]])

    swap("A1", "A2")  # A1 then goes to another owner.
    log("device.transferred.v1", "A1", old=None, new=None)
    swap("B1", "B2")  # B1 then serves at another site, until staff make it inactive.
    cursor.execute(PLACE, ["B1", next(times)])
    swap("C1", "C2")  # C1 comes back to its motor, until staff make it inactive.
    swap("C2", "C1")
    swap("D1", "D2")  # D2 breaks too, and is active again elsewhere.
    swap("D2", "D3")
    swap("E1", "E2")
    swap("E2", "E3")
    swap("F1", "F2")  # F2 breaks too, replaces F4 at another motor, and breaks there.
    swap("F2", "F3")
    swap("F4", "F2")
    swap("F2", "F5")
    for device_id in ("A1", "F1"):
        cursor.execute(COPY_STOP, [device_id])


def test_a_swapped_device_leads_to_its_own_motor_until_it_is_used_again(release, migrated):
    burnt, spare = (release.pumps[name]["id"] for name in ("burnt", "spare"))
    assert stations.successors([burnt, *INACTIVE, *ACTIVE]) == {
        burnt: spare,
        "D1": "D3",
        "E1": "E3",
        "E2": "E3",
        "F1": "F3",
        "F2": "F5",
        "F4": "F5",
    }


def test_a_stop_that_waits_at_the_upgrade_goes_to_its_own_motor(migrated):
    stopping = Pump.objects.filter(state__has_key="stop", station__device__in=INACTIVE + ACTIVE)
    assert set(stopping.values_list("station__device", flat=True)) == {"A1", "F3"}
