"""Irrigations and outages, from packets and commands to the API."""

import random
from datetime import timedelta

import pytest

from apps.irrigation.models import Spell
from apps.telemetry import days
from apps.telemetry.models import MEASURED_TABLES
from tests.irrigation.records import irrigations, minute, times, upload
from tests.pumps.wells import NO_PHASE_T, NO_POWER, OVER_CURRENT, THERMAL
from tests.support.farm import TARIFF, install
from tests.support.field import OFF, RUNS
from tests.support.packets import NOW, minutes

DAY = 1440


def kwh(amount):
    return {"AE_TOT": amount}


@pytest.fixture
def well(qapu):
    """A device at a site with a tariff, whose pump lifts 120 m³ an hour by its nameplate."""
    device = install(qapu, since="2026-01-01")
    tariff = device.owner.call("post", "/v1/tariffs", TARIFF)["id"]
    device.owner.call("post", f"{device.site_path}/contracts", {"tariff": tariff, "power_kva": "100"})
    pump = {"type": "pump", "nameplate": {"rated_flow_m3h": 120}, "device": device.id}
    device.owner.call("post", f"{device.site_path}/equipment", pump)
    return device


def test_an_irrigation_has_its_hours_energy_water_and_cost(well):
    # From 21:30 to 00:30 at 60 kW. The packets of its start and its stop have no energy.
    running = [(at, RUNS, kwh(10)) for at in range(-860, -690, 10)]
    upload(well, (-890, OFF, kwh(0)), (-870, RUNS), *running, (-690, OFF), (-660, OFF, kwh(10)))

    (row,) = irrigations(well.owner, well.path)

    assert row["start"] == "2026-07-13T21:30:00+03:00"
    assert row["end"] == "2026-07-14T00:30:00+03:00"
    assert row["hours"] == 3
    assert row["kwh"] == 180
    assert (row["m3"], row["m3_estimated"]) == (360, True)
    assert (row["cost"], row["currency"]) == ("412.50", "TRY")  # 30 kWh at 5.25, and 150 at 1.70
    assert (row["started_by"], row["started_from"]) == (None, "panel")
    assert row["end_reason"] == "panel"
    assert irrigations(well.owner, well.site_path) == [row]
    assert well.owner.call("get", f"{well.path}/irrigations/{row['id']}") == row
    viewer = well.qapu.add_person((well, "viewer"))
    assert irrigations(viewer, well.path) == [row | {"cost": None, "currency": None}]


def test_it_has_no_end_while_it_runs_and_an_uncertain_one_once_the_device_is_silent(qapu, device):
    upload(device, (-40, OFF), (-20, RUNS), (-10, RUNS))
    (running,) = irrigations(qapu, device.path)
    assert (running["end"], running["end_reason"], running["end_uncertain"]) == (None, None, False)

    qapu.wait(60)
    (lost,) = irrigations(qapu, device.path)
    assert (minute(lost["end"]), lost["end_reason"], lost["end_uncertain"]) == (-10, "lost_contact", True)

    upload(device, (60, OFF, {"T_Pump": 40}))
    (settled,) = irrigations(qapu, device.path)
    assert (minute(settled["end"]), settled["end_uncertain"]) == (30, False)
    assert settled["id"] == running["id"]


def test_energy_from_a_gap_goes_to_no_irrigation_that_may_not_have_used_it(qapu, device):
    upload(device, (-900, OFF, kwh(0)), (-890, RUNS, kwh(0)), (-880, RUNS), (-280, OFF, kwh(610)))
    (row,) = irrigations(qapu, device.path)
    assert (row["kwh"], row["kwh_estimated"]) == (10, True)


def test_late_packets_join_and_divide_irrigations(qapu, device):
    upload(device, (-300, OFF), (-290, RUNS), (-280, RUNS), (-180, RUNS), (-170, OFF))
    assert times(irrigations(qapu, device.path)) == [(-290, -280), (-180, -170)]
    upload(device, (-230, RUNS))
    assert times(irrigations(qapu, device.path)) == [(-290, -170)]
    upload(device, (-200, OFF))
    assert times(irrigations(qapu, device.path)) == [(-290, -200), (-180, -170)]
    assert times(irrigations(qapu, device.path, start=minutes(-250).isoformat())) == [(-180, -170)]
    assert times(irrigations(qapu, device.path, limit=1)) == [(-290, -200), (-180, -170)]


def test_any_order_of_arrival_gives_the_same_records(qapu):
    rng, packets, at, status = random.Random(5), [], -12 * DAY, OFF
    while len(packets) < 90:
        step = rng.choice([10, 10, 30, 30, 30, 60, 200, DAY])
        at = min(at + step, -len(packets) - 100) if at + step > -200 else at + step
        counted = {"T_Pump": rng.choice([step, 4]) if status == RUNS else 0} if rng.random() < 0.5 else {}
        energy = kwh(rng.randint(0, 9)) if rng.random() < 0.7 else {}
        status = rng.choice([status, status, RUNS, RUNS, OFF, NO_POWER, NO_PHASE_T])
        packets.append((at, status, counted | energy))

    results = []
    for batches in (1, 9):
        device = qapu.add_device()
        for first in range(batches):
            upload(device, *packets[first::batches])
            qapu.update_irrigations()
        rows = irrigations(qapu, device.path) + qapu.rows(f"{device.path}/outages")
        results.append([row | {"id": 0, "device_id": ""} for row in rows])
        rng.shuffle(packets)
    assert len(results[0]) > 20
    assert results[0] == results[1]


def test_who_started_it_and_why_it_ended(qapu, field, idle):
    operator = idle.add_operator()
    idle.change(rest_sec=1)
    idle.protect(OVER_CURRENT)

    def pause():
        idle.shows(OFF, after=600)

    idle.start(operator)
    idle.order("stop")
    idle.shows(OFF)
    pause()
    idle.start(duration_sec=600)
    field.run(10)
    idle.shows(OFF)
    for ending in (NO_POWER, OFF + THERMAL, OFF):
        pause()
        idle.shows(RUNS)
        idle.shows(ending, after=300)
    pause()
    idle.shows(RUNS)
    idle.shows(RUNS, after=60, IRMS_R=150)
    idle.shows(OFF)

    rows = irrigations(idle.owner, idle.path)
    assert [row["end_reason"] for row in rows] == ["asked", "planned", "power_cut", "relay", "panel", "protection"]
    assert [row["started_by"] for row in rows] == [operator.user.pk, idle.owner.user.pk, None, None, None, None]


@pytest.mark.parametrize("later_age", [1500, 0], ids=["a slow clock", "only late packets"])
def test_a_start_is_matched_by_the_devices_own_clock(qapu, field, later_age):
    pump = field.add_pump(OFF)
    for _ in range(4):
        pump.shows(OFF, after=1800, age=1500)
    pump.order("start", for_user=pump.owner.user.pk)
    pump.shows(RUNS, after=2, age=later_age)
    pump.shows(RUNS, after=1800, age=later_age)

    (row,) = irrigations(qapu, pump.path)

    assert row["started_by"] == row["for_user"] == pump.owner.user.pk


def test_it_runs_on_across_a_swap(qapu, well):
    spare = qapu.add_device()
    upload(spare, (-500, RUNS), (-490, OFF))  # on the bench
    upload(well, (-40, OFF, kwh(0)), (-20, RUNS, kwh(0)), (-10, RUNS, kwh(10)))
    qapu.update_irrigations()
    qapu.call("post", f"{well.path}/replace", {"new_device_id": spare.id})
    qapu.wait(30)
    upload(spare, (5, RUNS, kwh(5) | {"T_Pump": 5}), (15, RUNS, kwh(10)), (25, OFF, kwh(10)))

    (row,) = irrigations(well.owner, well.site_path)

    assert times([row]) == [(-20, 25)]
    assert (row["kwh"], row["m3"], row["cost"]) == (35, 90, "108.50")
    assert irrigations(well.owner, spare.path) == [row]
    assert times(irrigations(qapu, spare.path)) == [(-500, -490), (-20, 25)]


def test_after_a_sale_each_owner_sees_only_their_own_part(qapu, well):
    upload(well, (-200, RUNS), (-190, OFF), (-40, OFF, kwh(0)), (-20, RUNS, kwh(0)), (-10, RUNS, kwh(10)))
    buyer = qapu.add_person()
    qapu.call("post", f"{well.path}/transfer", {"user": buyer.user.pk})
    qapu.wait(30)
    upload(well, (10, RUNS, kwh(20)), (20, NO_POWER, kwh(10)))

    (bought,) = irrigations(buyer, well.path)
    _, sold = irrigations(well.owner, well.site_path)

    assert times([sold, bought]) == [(-20, 0), (0, 20)]
    assert (sold["kwh"], bought["kwh"]) == (20, 20)
    assert (sold["end_reason"], bought["started_from"]) == (None, None)
    assert well.owner.rows(f"{well.site_path}/outages") == []


def test_outages_are_cuts_and_lost_phases_but_not_silence(qapu, device):
    upload(device, (-900, OFF), (-600, OFF), (-590, NO_POWER), (-560, NO_POWER), (-400, OFF), (-390, NO_PHASE_T))
    upload(device, (-380, OFF), (-370, 0, {"VRMS": [230, 230, 230]}), (-360, 1), (-350, OFF), (-340, NO_POWER))
    qapu.update_irrigations()

    rows = qapu.rows(f"{device.path}/outages")

    assert times(rows) == [(-590, -400), (-390, -380), (-340, None)]
    assert [row["kind"] for row in rows] == ["power_cut", "lost_phase", "power_cut"]
    assert [row["end_uncertain"] for row in rows] == [True, False, False]
    assert rows[1]["phases"] == ["phase_t"]


def test_a_purge_and_a_change_of_zone_leave_irrigations_as_they_were(qapu, well):
    long_run = [(at, RUNS, kwh(30)) for at in range(-3 * DAY, -DAY, 60)]
    upload(well, (-3 * DAY - 30, OFF, kwh(0)), *long_run, (-DAY, OFF, kwh(30)))
    before = irrigations(qapu, well.path)
    horizon = NOW - timedelta(2)
    days.freeze(horizon)
    for table in MEASURED_TABLES:
        if not table._meta.db_table.endswith("_energy"):
            table.objects.filter(device_time__lt=horizon).delete()

    well.change(time_zone="UTC")
    (after,) = irrigations(qapu, well.path)

    assert times([after]) == times(before)
    assert [after[name] for name in ("id", "hours", "kwh", "m3")] == [
        before[0][name] for name in ("id", "hours", "kwh", "m3")
    ]
    assert [spell.end_time.hour for spell in Spell.objects.order_by("start_time")] == [0, 0, 9]


class TestAssigning:
    @pytest.fixture
    def run(self, well):
        upload(well, (-200, OFF, kwh(0)), *((at, RUNS, kwh(10 * (at > -180))) for at in range(-180, -120, 10)))
        upload(well, (-120, OFF, kwh(10)))
        well.people = [well.qapu.add_person((well, "operator")).user.pk for _ in range(2)]
        return f"{well.path}/irrigations/{irrigations(well.owner, well.path)[0]['id']}"

    def test_shares_add_up_outlast_late_packets_and_are_audited(self, well, run):
        one, other = well.people
        whole = well.owner.call("post", f"{run}/assign", {"for_user": one, "field": "North"})
        assert (whole["for_user"], whole["field"]) == (one, "North")

        shares = [{"for_user": one}, {"for_user": other, "start": minutes(-165).isoformat()}]
        split = well.owner.call("post", f"{run}/split", {"shares": shares})
        assert split["for_user"] is None
        assert [(share["for_user"], share["kwh"]) for share in split["shares"]] == [(one, 15), (other, 45)]

        upload(well, (-190, RUNS), (-145, OFF))
        rows = irrigations(well.owner, well.path)
        assert [times(row["shares"]) for row in rows] == [[(-190, -165), (-165, -145)], [(-140, -120)]]
        assert [[share["for_user"] for share in row["shares"]] for row in rows] == [[one, other], [other]]
        trail = well.qapu.events("irrigation.assigned")[-1]["data"]
        assert trail["by"] == well.owner.user.pk
        assert [[share["user"] for share in trail[when]] for when in ("old", "new")] == [[one], [one, other]]

    def test_bad_shares_are_refused_with_their_cause(self, well, run):
        def refusal(*starts, user=well.people[0]):
            shares = [{"for_user": user, **({"start": minutes(at).isoformat()} if at else {})} for at in starts]
            response = well.owner.api.post(f"{run}/split", {"shares": shares})
            assert response.status_code == 400
            return response.json()["field_codes"]["shares"]

        assert refusal(None, -100) == "OUTSIDE_IRRIGATION"
        assert refusal(None, -150, -160) == "WRONG_ORDER"
        assert refusal(-150) == "WRONG_FIRST_START"
        assert refusal(None, None) == "REQUIRED"
        assert refusal(None, user=well.qapu.add_person().user.pk) == "NOT_A_MEMBER"
        operator = well.qapu.add_person((well, "operator"))
        assert operator.api.post(f"{run}/assign", {"for_user": None}).status_code == 403

    def test_the_admin_splits_one(self, well, run, admin_client):
        page = f"/admin/irrigation/irrigation/{run.rpartition('/')[2]}"
        assert (
            admin_client.post(f"{page}/assign/", {"user": well.people[0], "start": "2026-07-14T09:30"}).status_code
            == 302
        )
        assert [share["for_user"] for share in well.owner.call("get", run)["shares"]] == [None, well.people[0]]
        assert "186.00 TRY" in admin_client.get(f"{page}/change/", headers={"Accept-Language": "en"}).text
