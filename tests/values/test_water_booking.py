"""Water through the chain: meters, any order of packets, formulas, imports and a purge."""

import os
import random
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError

from apps.accounts.models import Project
from apps.core import ticks
from apps.devices.models import Equipment, Site
from apps.egress.models import Delivery, Policy
from apps.irrigation.models import Spell
from apps.pipeline import water_booking
from apps.pipeline.models import SynthesisRule
from apps.pipeline.recipe import Recipe
from apps.pipeline.tasks import recut_windows
from apps.telemetry import dictionary
from apps.telemetry.models import Recut, Variable
from qapu_project.settings import storage
from tests.support import worker
from tests.support.packets import NAN, minutes, packet
from tests.values.test_rejected_energy import recompute
from tests.values.test_shares import DAY, import_readings, is_verified, local
from tests.values.test_water import OFF, ON

START = -3 * DAY


def at(*readings):
    return [(minutes(START + minute), payload) for minute, payload in readings]


def lifted(device):
    total = sum(device.series("WATER_DELTA"))
    assert sum(month["sum"] for month in device.windows("WATER_DELTA", "1m").values()) == pytest.approx(total)
    return round(total, 6)


def send_each(device, readings):
    for time, payload in readings:
        device.send(time, **payload)


def test_a_meter_is_read_as_a_counter_and_is_not_scaled(qapu):
    Variable.objects.filter(name="WATER_TOT").update(aliases=["LITRES*0.001"])
    dictionary._load_once.cache_clear()
    meter = qapu.add_device(ct_ratio=40)
    litres = [500_000, 503_000, 0, 506_000, 90_000_000, 510_000, 2000, 7000]
    meter.upload(at(*((10 * index, {"LITRES": level}) for index, level in enumerate(litres))))
    assert meter.series("WATER_DELTA") == pytest.approx([3, 3, 4, 7])
    assert [event["data"]["variable"] for event in qapu.events("synth.water.rejected")] == ["WATER_TOT"]
    assert [event["data"]["energy"] for event in qapu.events("synth.counter.reset")] == ["WATER"]


@pytest.mark.parametrize("order", [1, -1])
def test_two_stray_totals_are_no_new_meter_once_the_old_level_is_back(qapu, device, order):
    site = Site.objects.create(owner=qapu.add_person().user, name="Well")
    site.placements.create(device_id=device.id, start_time=minutes(2 * START))
    Equipment.objects.create(site=site, type_id="pump", device_id=device.id, nameplate={"rated_flow_m3h": 60})
    readings = at(*((10 * n, {"STATUS": ON, "WATER_TOT": level}) for n, level in enumerate([500, 400, 403, 515, 520])))
    send_each(device, readings[::order])
    qapu.update_irrigations()
    assert lifted(device) == 20
    assert Spell.objects.get().m3 == 20


def test_a_flow_stands_in_for_a_missing_meter_until_that_is_back(qapu, device):
    flow = {"STATUS": ON, "WFOUT": 60}
    send_each(device, at((0, flow | {"WATER_TOT": 100}), (30, flow), (60, flow | {"WATER_TOT": 150})))
    assert lifted(device) == 50
    send_each(device, at((120, flow), (150, flow), (180, flow)))
    assert lifted(device) == 110
    send_each(device, at((210, flow | {"WATER_TOT": 275})))
    assert device.series("WATER_DELTA") == [50, 125]
    assert lifted(device) == 175
    assert is_verified(device)


@pytest.mark.parametrize("level", [9000, 0])
def test_a_new_meter_leaves_the_flow_of_the_days_without_one(device, level):
    flow = {"STATUS": ON, "WFOUT": 60}
    old = [(0, {"STATUS": OFF, "WATER_TOT": 50_000}), (DAY, flow), (DAY + 50, {"STATUS": OFF})]
    device.upload(at(*old, (2 * DAY, {"WATER_TOT": level}), (2 * DAY + 10, {"WATER_TOT": level + 5})))
    assert lifted(device) == 55


def test_the_nameplate_stands_in_only_while_the_sensor_has_failed(qapu, device):
    site = Site.objects.create(name="Well", owner=qapu.add_person((device, "owner")).user)
    device.change(site=site.pk)
    Equipment.objects.create(site=site, device_id=device.id, type_id="pump", nameplate={"rated_flow_m3h": 100})
    flows = [120, 120, NAN, NAN, NAN, NAN, 120, 120]
    running = [(30 * index, {"STATUS": ON, "WFOUT": flow}) for index, flow in enumerate(flows)]
    device.send(minutes(START + 240), STATUS=OFF)
    device.upload(at(*running))
    qapu.update_irrigations()
    spell = Spell.objects.get()
    assert lifted(device) == 300
    assert spell.nameplate_m3 == 150
    assert spell.m3 == 450


def test_formulas_can_supply_the_flow_and_use_the_water(device):
    Variable.objects.create(name="AIN")
    for variable, expression in (("WFOUT", "AIN * 30"), ("FEE", "WATER_DELTA * 2")):
        SynthesisRule.objects.create(variable=variable, expression=expression).assignments.create()
    send_each(device, at((0, {"AIN": 2}), (20, {"AIN": 4}), (10, {"AIN": 6})))
    assert device.series("FEE") == [20, 60]
    with pytest.raises(ValidationError, match="cannot be given a formula"):
        SynthesisRule.objects.create(variable="WATER_DELTA", expression="WFOUT / 6")


def test_imported_days_keep_their_amounts(device):
    days = {local("06-29"): {"WATER_DELTA": 400}, local("06-30"): {"WATER_DELTA": 500}}
    import_readings(device, days, whole_days=list(days))
    sums = {start[5:]: day["sum"] for start, day in device.windows("WATER_DELTA").items()}
    assert sums == {"06-29": 400, "06-30": 500}


def test_water_outlasts_a_purge_and_a_packet_from_before_it(qapu, device, settings, tmp_path):
    settings.STORAGES = settings.STORAGES | {"archive": storage(str(tmp_path))}
    settings.QAPU_KEEP_VALUES_DAYS = 31
    times = ["06-01 02:40", "06-01 02:50", "06-01 03:00", "06-01 03:10"]  # The purge ends at 03:00.
    device.send(local("05-31"), WATER_TOT=100)
    device.upload([(local(time), {"STATUS": ON, "WFOUT": 60}) for time in times])
    qapu.command("archive")
    qapu.command("purge")
    assert len(device.series("WFOUT")) == 2
    device.send(local("06-01 02:45"), STATUS=ON, WFOUT=60)
    recompute(device)
    assert device.series("WATER_DELTA") == [10, 10, 10]
    assert device.series("WATER_UNKNOWN") == [1, 1]
    device.send(local("06-03"), WATER_TOT=135)
    assert sum(device.series("WATER_DELTA")) == 35


def test_stored_history_gets_its_water_unknown_to_partners(qapu, monkeypatch):
    run = [(0, {"STATUS": OFF}), (200, {"STATUS": ON}), (230, {"STATUS": ON, "WFOUT": 60}), (260, {"STATUS": OFF})]
    midnights = [local("06-01"), local("06-10"), local("06-11"), local("07-10")]  # A step ends at the second.
    history = [(day + timedelta(minutes=minute - 220), payload) for day in midnights for minute, payload in run]
    today = [(minutes(-20), {"STATUS": ON, "WFOUT": 60}), (minutes(-10), {"STATUS": ON, "WFOUT": 60})]
    project = Project.objects.create(name="Plain")
    old, new = qapu.add_device(project=project.pk), qapu.add_device()
    new.upload([*history, *today])
    with monkeypatch.context() as released:
        released.setattr(water_booking, "book", lambda *_: ({}, []))
        old.upload([*history, today[0]])
    qapu.update_irrigations()
    old.upload(today[1:])

    author = qapu.add_person().user
    for event, period in (("values.corrected.v1", "packet"), ("window.ready.v1", "1d")):
        feed = {"name": event, "target_url": "http://127.0.0.1:9", "source_event": event, "period": period}
        Policy.objects.create(project=project, created_by=author, updated_by=author, **feed)
    Recut.objects.create(device_id=old.id, first_day="2026-05-31", next_day="2026-05-31", last_day="2026-07-14")
    monkeypatch.setattr(ticks, "process_due", lambda _, due, step, seconds=0: [step(each) for each in due])
    while Recut.objects.exists():
        recut_windows()
        assert is_verified(old)
    qapu.update_irrigations()
    assert stored(old) == stored(new)
    assert lifted(old) == 250
    assert sum(spell.m3 for spell in Spell.objects.filter(device=old.id)) == 250
    assert not Delivery.objects.exists()


def test_stored_history_keeps_the_last_amount_that_its_device_sent(device, monkeypatch):
    flow = {"STATUS": ON, "WFOUT": 60}
    with monkeypatch.context() as released:
        released.setattr(water_booking, "book", lambda *_: ({}, []))
        released.setattr(Recipe, "stored_name", lambda self, name, sent: name)
        device.send(local("06-05"), WATER_DELTA=7, **flow)
        device.upload([(local("06-15 10:00"), flow), (local("06-15 10:10"), flow)])
    Recut.objects.create(device_id=device.id, first_day="2026-05-31", next_day="2026-05-31", last_day="2026-06-15")
    while Recut.objects.exists():
        recut_windows()
    assert device.series("WATER_DELTA") == [7, 10]
    assert is_verified(device)


def any_history(chance):
    """A pump with starts, stops and silences, whose packets lack some of their values."""
    sources = chance.sample(["WATER_TOT", "WATER_DELTA", None, None], 2)
    minute, level, status, readings = -12 * DAY, 5000, OFF, []
    for _ in range(16):
        minute += chance.choice([0, 1, 10, 10, 30, 30, 60, 60, 70, 500, 1400])
        level = chance.choice([level + 7] * 9 + [0])
        status = chance.choice([status] * 3 + [ON, OFF])
        payload = {"STATUS": status, "WFOUT": chance.choice([0, 20, 170.3, 181]), "T_Pump": chance.choice([0, 8, 30])}
        payload = {name: value for name, value in payload.items() if chance.random() < 0.7}
        for name, value in (("WATER_TOT", level), ("WATER_DELTA", chance.choice([4, 2000]))):
            if name in sources and chance.random() < 0.3:
                payload[name] = value
        readings.append((minutes(minute), payload | {"AT": len(readings)}))
    return readings


def stored(device):
    series = [device.qapu.rows(f"{device.path}/series", variable=name) for name in ("WATER_DELTA", "WATER_UNKNOWN")]
    return series, [day | {"revision": None} for day in device.windows("WATER_DELTA").values()]


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_EXAMPLES", 1))))
def test_any_order_batching_repetition_and_a_recompute_book_the_same(qapu, seed):
    chance = random.Random(seed)
    readings = any_history(chance)
    whole, single, jumbled = (qapu.add_device() for _ in range(3))
    whole.upload(readings)
    expected = stored(whole)
    send_each(single, readings)
    assert stored(single) == expected

    waiting = [packet(jumbled.id, time, **payload) for time, payload in [*readings, *chance.sample(readings, 2)]]
    chance.shuffle(waiting)
    while waiting:
        size = chance.randint(1, 4)
        qapu.upload(waiting[:size])
        del waiting[:size]
        chance.choice([qapu.settle, worker.drain, lambda: worker.drain(at_most=3)])()
    qapu.settle()
    assert stored(jumbled) == expected
    assert is_verified(jumbled)
    recompute(jumbled)
    assert stored(jumbled) == expected
    assert qapu.status()["permanent_failed"] == 0
