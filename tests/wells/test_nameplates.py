from datetime import timedelta

import pytest

from apps.devices.nameplates import Nameplates
from apps.irrigation.models import Spell
from apps.pipeline import water_booking, water_history
from tests.support.field import OFF, RUNS
from tests.support.packets import NOW, minutes
from tests.wells.conftest import add_equipment, irrigate, irrigation

DAY = timedelta(days=1)


def add_pump(well, flow, device=None, **fields):
    body = {"type": "pump", "nameplate": {"rated_flow_m3h": flow}, "device": (device or well).id, **fields}
    return f"{well.site_path}/equipment/{well.owner.call('post', f'{well.site_path}/equipment', body)['id']}"


def flows(device, *days):
    plates = Nameplates([device.id])
    return [plates.value(device.id, "rated_flow_m3h", NOW + day * DAY) for day in days]


def estimated_water(qapu):
    qapu.update_irrigations()
    return [float(m3) for m3 in Spell.objects.order_by("start_time").values_list("m3", flat=True)]


def test_a_correction_applies_to_all_its_time_and_a_replacement_from_its_date(qapu, well):
    hours = [NOW - days * DAY for days in (10, 2)]
    well.upload([(start + timedelta(hours=n), {"STATUS": 15 - n}) for start in hours for n in (0, 1)])
    qapu.update_irrigations()
    first = add_pump(well, 90)
    assert estimated_water(qapu) == [90, 90]
    second = add_pump(well, 150, since="2026-07-10")
    assert estimated_water(qapu) == [90, 150]
    well.owner.call("patch", first, {"nameplate": {"rated_flow_m3h": 100}})
    assert estimated_water(qapu) == [100, 150]
    well.owner.call("delete", second)
    assert estimated_water(qapu) == [100, 100]


def test_a_device_that_moves_away_keeps_the_nameplate_of_its_time_there(qapu, well):
    add_pump(well, 90)
    other = well.owner.call("post", "/v1/sites", {"name": "other"})["id"]
    well.owner.call("patch", well.path, {"site": other})
    assert flows(well, -1, 1) == [90, None]
    well.site_path = f"/v1/sites/{other}"
    add_pump(well, 40)
    assert flows(well, -1, 1) == [90, 40]


@pytest.mark.parametrize("how", ["swap beside another pump", "move"])
def test_a_nameplate_that_is_entered_later_also_applies_to_the_device_before(qapu, well, how):
    new = qapu.add_device()
    install = {"user": well.owner.user.pk, "site": well.site}
    if how == "move":
        well.owner.call("patch", well.path, {"site": None})
        qapu.call("post", f"{new.path}/install", install)
    else:
        neighbour = qapu.add_device()
        qapu.call("post", f"{neighbour.path}/install", install | {"since": "2026-06-01"})
        add_pump(well, 33, neighbour)
        qapu.call("post", f"{well.path}/replace", {"new_device_id": new.id})
    add_pump(well, 90, new)
    assert flows(well, -1, 1) == [90, None]
    assert flows(new, 1) == [90]


def test_equipment_that_follows_a_detached_one_applies_from_today(well):
    well.owner.call("patch", add_pump(well, 90), {"device": None})
    assert flows(well, -1, 1) == [90, None]
    assert well.owner.call("get", add_pump(well, 150))["since"] == "2026-07-14"
    assert flows(well, -1, 1) == [90, 150]


def test_a_replacement_needs_a_date_that_is_possible(well):
    add_pump(well, 90, since="2026-07-01")
    for since, code in [(None, "unique"), ("2026-06-30", "out_of_range"), ("2026-07-15", "out_of_range")]:
        body = {"type": "pump", "device": well.id, "since": since}
        assert code in well.owner.api.post(f"{well.site_path}/equipment", body).text.lower()


def test_a_late_packets_energy_is_judged_by_the_motor_of_its_own_time(well):
    add_equipment(well, "motor", rated_power_kw=110)
    add_equipment(well, "motor", since="2026-07-10", rated_power_kw=11)
    irrigate(well, irrigation(10, kwh=100), irrigation(2, kwh=100))
    assert well.used() == 100


@pytest.mark.slow
def test_stored_history_gets_its_water_by_the_pump_of_its_own_time(qapu, well, monkeypatch):
    """A short run's only flow counts if it is over half the nameplate's."""
    add_pump(well, 100)
    add_pump(well, 180, since="2026-07-10")
    run = [(0, {"STATUS": OFF, "WFOUT": 0}), (5, {"STATUS": RUNS, "WFOUT": 60}), (9, {"STATUS": OFF, "WFOUT": 0})]
    with monkeypatch.context() as released:
        released.setattr(water_booking, "book", lambda *_: ({}, []))
        well.upload([(minutes(minute - days * 1440), values) for days in (10, 1) for minute, values in run])
    water_history.book((well.id, minutes(-11 * 1440), minutes(0)))
    assert sum(well.series("WATER_DELTA")) == pytest.approx(4)
