import json
import re
from ipaddress import ip_network

import pytest
from django.core.management import CommandError

from apps.core import sql
from apps.devices.models import Device, Sim
from tests.support.packets import minutes, new_id, packet

INSIDE, ALSO_INSIDE, OUTSIDE = "127.1.0.5", "127.1.0.6", "127.2.0.1"
ICCID = "899001000000000123"


@pytest.fixture(autouse=True)
def _one_network(qapu, settings):
    settings.QAPU_DEVICE_NETWORKS = [ip_network("127.1.0.0/16")]


def status(qapu, device_id, address=OUTSIDE, token=None, **content):
    return qapu.post(packet(device_id, **content), address=address, token=token).status_code


def test_add_device_prints_a_token_and_a_packet_that_is_admitted_with_it(qapu):
    printed = qapu.command("add_device", "400000011d081b70", "--ct-ratio", "40", "--time-zone", "Europe/Berlin")
    token, body = re.search(r"Bearer (\S+)' .* -d '(.*)'", printed).groups()
    assert qapu.post(body, address=OUTSIDE).status_code == 401
    qapu.accept(body, address=OUTSIDE, token=token)
    assert json.loads(body)["Info"]["ID"] == Device.objects.get(ct_ratio=40, time_zone="Europe/Berlin").pk
    assert token not in str(sql.fetch("SELECT t::text FROM device_tokens t UNION SELECT e::text FROM event_log e"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["400000011D081B71"], "family code"),
        (["--time-zone", "Mars"], "not a time zone"),
        (["--ct-ratio", "nan"], "CT ratio"),
    ],
)
def test_add_device_names_what_is_wrong(qapu, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        qapu.command("add_device", *arguments)


def test_a_token_admits_only_its_own_device(qapu, device):
    token, other = qapu.command("token", "issue", device.id).strip(), qapu.add_device()
    assert [status(qapu, name, token=token) for name in (device.id, other.id, new_id())] == [200, 401, 401]
    results = qapu.upload([packet(other.id), packet(device.id, AT=1)], address=OUTSIDE, token=token)["results"]
    assert [result["Event"] for result in results] == [401, 200]


def test_a_rotated_token_ends_after_its_overlap_and_a_revoked_one_at_once(qapu, device, clock):
    old = qapu.command("token", "issue", device.id).strip()
    new = qapu.command("token", "rotate", device.id, "--overlap-hours", "1").strip()
    assert [status(qapu, device.id, token=token) for token in (old, new)] == [200, 200]
    clock.move_to(minutes(60), tick=False)
    assert [status(qapu, device.id, token=token) for token in (old, new)] == [401, 200]
    qapu.command("token", "revoke", device.id)
    assert status(qapu, device.id, token=new) == 401
    assert len(qapu.events("device.token.issued")) == 2
    assert len(qapu.events("device.token.revoked")) == 1


def test_an_unknown_device_enrols_only_from_a_device_network_and_has_no_owner(qapu):
    device_id = new_id()
    assert status(qapu, device_id, OUTSIDE) == 401
    assert not Device.objects.exists()
    assert status(qapu, device_id, f"::ffff:{INSIDE}") == 200
    assert not Device.objects.get(pk=device_id).authorities.exists()
    assert [event["data"] for event in qapu.events("device.inventory.created")] == [{"enrolled": True}]


def test_a_device_with_a_token_must_show_it_in_a_device_network_too(qapu, device):
    token = qapu.command("token", "issue", device.id).strip()
    assert [status(qapu, device.id, INSIDE, shown) for shown in (None, "wrong", token)] == [401, 401, 200]


def test_a_sim_with_a_static_address_must_send_from_there(qapu, device):
    Sim.objects.create(iccid=ICCID, static_ip=INSIDE)
    assert [status(qapu, device.id, at, iot={"ICCID": ICCID}) for at in (ALSO_INSIDE, INSIDE)] == [401, 200]
    qapu.settle()
    assert [status(qapu, device.id, at) for at in (ALSO_INSIDE, INSIDE)] == [401, 200]  # No ICCID is named.


def test_an_inactive_device_is_refused(qapu, device):
    device.change(is_active=False)
    assert status(qapu, device.id, INSIDE) == 401


def test_a_strangers_batch_is_refused_as_a_whole(qapu, device):
    for token in (None, "wrong"):
        assert qapu.post(packet(device.id), "/v1/ingest/batch", OUTSIDE, token).status_code == 401


def test_forged_packets_do_not_use_up_a_devices_rate(qapu, device, monkeypatch):
    monkeypatch.setattr("apps.ingest.limits.REQUESTS_A_MINUTE", 2)
    for _ in range(3):
        qapu.post(packet(device.id), address=OUTSIDE)
    assert status(qapu, device.id, INSIDE) == 200
