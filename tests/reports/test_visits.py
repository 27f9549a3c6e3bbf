from datetime import datetime

from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.wells.tasks import judge_efficiency
from tests.support.packets import NOW, minutes
from tests.wells.conftest import irrigate, irrigation

DAY = 24 * 60


def reasons(coop):
    return {
        (row["device_id"], each["code"]): (datetime.fromisoformat(each["since"]) - NOW).total_seconds() / 60
        for row in coop.manager.rows(f"{coop.path}/visits")
        for each in row["reasons"]
    }


def test_each_fault_is_listed_from_its_start_until_it_is_mended(qapu, coop, admin_client):
    silent, faulty, healthy = (coop.add_well() for _ in range(3))
    good = {"B_SOC": 90, "RSSI": 70, "PCB_T": 30, "AE": [2, 2, 2]}
    bad = {"B_SOC": 12, "RSSI": 107, "PCB_T": -127, "AE": [2, -2, 2]}
    silent.report(NOW, **good)
    faulty.report(NOW, **good)
    faulty.report(minutes(DAY), **bad)
    faulty.report(minutes(2 * DAY), **bad | {"AE": [0, 0, 0]})
    for minute, rssi in ((-20, 70), (-10, 70), (0, 107)):
        healthy.send(minutes(2 * DAY + minute), **good | {"RSSI": rssi})
    assert reasons(coop) == {
        (silent.id, "SILENT"): 0,
        (faulty.id, "SENSOR_FAULT"): 0,
        (faulty.id, "WEAK_BATTERY"): DAY,
        (faulty.id, "WEAK_SIGNAL"): DAY,
        (faulty.id, "REVERSED_TRANSFORMER"): DAY,
    }
    page = admin_client.get(f"/admin/reports/projectreport/{coop.project.pk}/visits/").content.decode()
    assert "AE_S is negative" in page

    silent.report(minutes(2 * DAY + 10), **good)
    faulty.report(minutes(2 * DAY + 10), **good)
    assert reasons(coop) == {}


def test_falling_efficiency_is_listed(qapu, coop):
    well = coop.add_well()
    irrigate(well, *(irrigation(day, m3=100 if day > 7 else 80) for day in range(1, 29, 3)))
    judge_efficiency()
    (visit,) = coop.manager.rows(f"{coop.path}/visits")
    assert [each["message"] for each in visit["reasons"]] == ["A m³ takes 25 percent more energy than it used to."]


def test_more_devices_take_no_more_queries(qapu, coop):
    counts = []
    for _ in range(2):
        coop.add_well().send(B_SOC=12, RSSI=107, PCB_T=-127, AE=[2, -2, 2])
        with CaptureQueriesContext(connection) as queries:
            coop.manager.call("get", f"{coop.path}/visits")
        counts.append(len(queries))
    assert counts[0] == counts[1]
