import json

import pytest

from apps.ingest.models import PacketKey
from apps.ops.tasks import expire
from tests.support.packets import NAN, NOW, minutes, packet


def test_a_packet_sent_five_times_counts_once(qapu, device):
    for rssi in range(5):
        qapu.accept(packet(device.id, iot={"RSSI": rssi}, AE=[1, 1, 1]))
        if rssi == 3:
            qapu.settle()
            qapu.wipe_redis()
    qapu.settle()
    assert device.used() == 3
    assert qapu.status()["completed"] == 1
    assert len(qapu.events("ingest.duplicate_detected")) == 4
    assert not qapu.events("ingest.stuck_detected")


def test_a_packet_that_keeps_coming_is_reported_once(qapu, device):
    for _ in range(8):
        qapu.accept(packet(device.id))
    assert len(qapu.events("ingest.stuck_detected")) == 1


def test_key_order_spacing_a_year_and_a_new_time_zone_do_not_hide_a_resend(qapu, device, clock):
    device.send("2026-07-14 11:00:00", AE_TOT=2, AT=NAN)
    clock.move_to(minutes(365 * 1440), tick=False)
    device.change(time_zone="America/Denver")
    expire()
    resend = {
        "Payload": {"AT": None, "AE_TOT": 2.0},
        "Info": {"ID": device.id.lower(), "TimeStamp": "2026-07-14T11:00:00", "Command": "Timed"},
    }
    qapu.accept(json.dumps(resend, indent=3))
    qapu.settle()
    assert device.used() == 2
    assert qapu.call("get", device.path)["last_seen"].startswith("2027-07-14")


@pytest.mark.parametrize("other", [{"AE_TOT": 1, "AT": 5}, {"AE_TOT": 1, "info": {"Command": "Interrupt"}}])
def test_the_same_second_with_another_payload_or_type_counts_too(device, other):
    device.send(AE_TOT=1)
    device.send(**other)
    assert device.used() == 2


@pytest.mark.parametrize("stamp", [None, "1970-01-01 00:00:00", "2026-07-14 15:00:00"])
def test_with_a_flagged_clock_a_packet_is_a_duplicate_for_ten_minutes(device, clock, stamp):
    for minute in (0, 9, 10, 19):
        clock.move_to(minutes(minute), tick=False)
        device.send(stamp, AE_TOT=1)
    assert device.used() == 2


def test_a_resend_is_recognised_when_its_early_time_has_become_believable(device, clock):
    device.send(minutes(6), AE_TOT=1)
    clock.move_to(minutes(30), tick=False)
    device.send(minutes(6), AE_TOT=1)
    assert device.used() == 1


def test_only_the_keys_of_unusable_clocks_expire(device, clock):
    device.send(None)
    device.send(NOW)
    clock.move_to(minutes(31 * 24 * 60), tick=False)
    expire()
    assert [key.claimed_time for key in PacketKey.objects.all()] == [NOW]
