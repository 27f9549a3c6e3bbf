"""What the fleet's published firmware does that no standard says."""

import json
from datetime import datetime, timedelta

import pytest
from django.core.exceptions import ValidationError

from apps.telemetry import dictionary
from apps.telemetry.models import RawPacket, Variable
from tests.support.packets import NOW, minutes, new_id, packet


def local(minute):
    """Istanbul's time, with a Z."""
    return f"{minutes(minute) + timedelta(hours=3):%Y-%m-%dT%H:%M:%SZ}"


def utc(minute):
    return f"{minutes(minute):%Y-%m-%dT%H:%M:%SZ}"


def times(qapu, device, variable="AT"):
    """Each value's time, in minutes after NOW."""
    rows = qapu.rows(f"{device.path}/series", variable=variable)
    return {row["value"]: (datetime.fromisoformat(row["time"]) - NOW).total_seconds() / 60 for row in rows}


def test_local_time_with_a_z_is_local_also_in_late_and_resent_packets(qapu, device):
    device.send(local(-1), AT=1, RA=2)
    for value, minute in enumerate((-60, -180, -600), start=2):
        device.send(local(minute), AT=value)
    for wait in (20, 159, 600):
        qapu.wait(wait)
        device.send(local(-1), AT=1, RA=2)
    assert times(qapu, device) == {1: -1, 2: -60, 3: -180, 4: -600}
    assert device.series("RA") == [2]
    assert not RawPacket.objects.filter(clock_flagged=True).exists()


def test_one_packet_proves_it_for_its_whole_upload_even_from_a_new_device(qapu):
    device_id = new_id()
    qapu.upload([packet(device_id, local(minute), AT=1) for minute in (-400, -180, -30, 0)])
    stored = RawPacket.objects.order_by("id").values_list("device_time", flat=True)
    assert list(stored) == [minutes(-400), minutes(-180), minutes(-30), NOW]


def test_a_backlog_that_trickles_in_through_the_offset_stays_local(qapu, device):
    device.send(local(0), AT=0)
    made = [-194, -184, -174, -164]
    for minute in made:
        device.send(local(minute), AT=minute + 200)
        qapu.wait(3)
    assert sorted(times(qapu, device).values()) == [*made, 0]


def test_such_a_device_is_live_to_its_rules_and_its_clock_is_not_behind(qapu, device):
    device.watch(("AT", "<", 0))
    for minute, degrees in ((0, 5), (30, 4), (60, 3), (90, -2)):
        qapu.clock.move_to(minutes(minute), tick=False)
        device.send(local(minute), AT=degrees)
    assert device.alarms() == [("trigger", 90)]
    assert device.actions() == ["triggered"]
    assert qapu.events("device.clock.behind") == []


@pytest.mark.parametrize("stamp", [utc(120), utc(240), minutes(180).isoformat()])
def test_another_stamp_from_the_future_is_flagged_and_proves_nothing(qapu, device, stamp):
    device.send(stamp, AT=1)
    device.send(utc(-60), AT=2)
    assert times(qapu, device) == {1: 0, 2: -60}
    assert RawPacket.objects.filter(clock_flagged=True).count() == 1


def test_new_firmware_is_believed_at_once_and_the_old_ones_packets_stay_local(qapu, device):
    device.send(local(0), info={"Firmware": "01.00.01"}, AT=1)
    qapu.wait(30)
    device.send(utc(30), info={"Firmware": "01.00.02"}, AT=2)
    device.send(local(-30), info={"Firmware": "01.00.01"}, AT=3)
    assert times(qapu, device) == {1: 0, 2: 30, 3: -30}


@pytest.mark.parametrize(("extra", "second"), [({}, -150), ({"STATUS": 15}, 30)])
def test_a_corrected_clock_is_believed_from_its_second_packet_and_a_pumps_from_its_first(qapu, device, extra, second):
    device.send(local(0), AT=1, **extra)
    for value, minute in ((2, 30), (3, 60), (4, 90)):
        qapu.wait(30)
        device.send(utc(minute), AT=value, **extra)
    assert times(qapu, device) == {1: 0, 2: second, 3: 60, 4: 90}


def test_energy_in_an_unknown_unit_is_reported_once_and_billed_when_its_alias_has_a_factor(qapu):
    device, other = qapu.add_device(ct_ratio=40), qapu.add_device()
    other.send(minutes(-30), WH=5, AE_TOT=1)
    assert qapu.events("device.energy.unbilled") == []
    for sender, minute in ((device, -20), (device, -10), (other, -10)):
        sender.send(minutes(minute), WH=[100, 125, 25], VARH_IND=[1, 2, 3], VARH_CAP_R=4)
    (alert,) = qapu.events("device.energy.unbilled")
    assert alert["data"]["alias_of"] == {"WH": "AE", "VARH_IND": "RE_G", "VARH_CAP": "RE_L"}
    assert device.used() == 0

    energy = Variable.objects.get(name="AE")
    energy.aliases = ["wh * 0.001"]
    energy.full_clean()
    energy.save()
    dictionary._load_once.cache_clear()
    qapu.command("replay", "--recompute", "--device", device.id)
    qapu.settle()
    assert device.used() == 20
    assert device.series("AE_S") == [5, 5]
    assert dictionary.load().name_of("WH") == "WH"  # in a file or a formula it would lose its factor
    assert qapu.call("get", f"{device.path}/ledger/verify")["valid"]


@pytest.mark.parametrize("aliases", ["WH*0", "WH*-1", "WH*nan", "WH*1e999", "WH*", "*2", "WH*2 WH*3", "WATT*2"])
def test_a_bad_factor_is_refused(db, aliases):
    energy = Variable.objects.get(name="AE")
    energy.aliases = aliases.split()
    with pytest.raises(ValidationError):
        energy.full_clean()


def test_the_fundamental_and_harmonic_powers_go_behind_the_ct_ratio(qapu):
    device = qapu.add_device(ct_ratio=40)
    device.send(PFun=[1, 2, 3], PHarm_R=4, QFun=[5], QHarm_T=6, FunVA=[7])
    expected = {"PFUN_S": 80, "PHARM_R": 160, "QFUN_R": 200, "QHARM_T": 240, "FUNVA_R": 280}
    assert expected.items() <= device.latest().items()
    assert device.series("PFun_T") == [120]


def test_the_older_layout_is_refused_with_the_one_that_is_taken(qapu, device):
    reply = qapu.post(json.dumps({"Command": "Timed", "Device": {"Info": {"ID": device.id}}, "Payload": {}})).json()
    assert reply["Event"] == 400
    assert reply["Error"] == "SCHEMA_VALIDATION_ERROR"
    assert "Device.Info" in reply["Message"]
    assert "Info, Device and Payload" in reply["Message"]
