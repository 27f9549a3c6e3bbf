from ipaddress import ip_network

from apps.devices.models import FirmwareAssignment, Modem, Sim, SimAssignment
from tests.support.packets import minutes, packet

A, B = "899001000000000111", "899001000000000222"


def sims(device):
    rows = SimAssignment.objects.filter(device=device.id).order_by("id")
    return list(rows.values_list("sim", "start_time", "end_time"))


def test_a_first_packet_registers_its_parts(qapu, device):
    device.send(iot={"IMEI": "356938035643809", "ICCID": A, "Firmware": "25.30"}, info={"Firmware": "04.10"})
    assert sims(device) == [(A, minutes(0), None)]
    assert Modem.objects.get().firmware == "25.30"
    for name in ("modem.inventory.created", "sim.inventory.created", "device.firmware.recorded"):
        (event,) = qapu.events(name)
        assert event["context"]["iccid"] == A
        assert event["context"]["firmware"] == "04.10"
    assert not qapu.events("device.sim.changed")


def test_changes_within_one_batch_each_leave_their_history(qapu, device):
    device.upload(
        (minutes(at), {"iot": {"ICCID": sim, "IMEI": sim[3:]}, "info": {"Firmware": sim[-1]}})
        for at, sim in [(-30, A), (-20, B), (-10, A)]
    )
    assert sims(device) == [(A, minutes(-30), minutes(-20)), (B, minutes(-20), minutes(-10)), (A, minutes(-10), None)]
    assert FirmwareAssignment.objects.get(end_time=None).firmware_id == "1"
    assert [len(qapu.events(f"device.{part}.changed")) for part in ("sim", "modem", "firmware")] == [2, 2, 2]


def test_a_late_packet_does_not_undo_a_newer_report(device):
    for at, sim in [(-30, A), (-10, A), (-20, B)]:
        device.send(minutes(at), iot={"ICCID": sim})
    assert sims(device) == [(A, minutes(-30), None)]


def test_a_sim_that_moves_leaves_its_old_device_and_a_late_packet_does_not_bring_it_back(qapu, device):
    other = qapu.add_device()
    device.send(minutes(-30), iot={"ICCID": A})
    other.send(minutes(-10), iot={"ICCID": A})
    device.send(minutes(-20), iot={"ICCID": A})
    assert sims(device) == [(A, minutes(-30), minutes(-10))]
    assert sims(other) == [(A, minutes(-10), None)]
    assert qapu.events("device.sim.changed")[0]["data"] == {"old": None, "new": A, "taken_from": device.id}


def test_a_sim_with_a_static_address_moves_only_to_a_device_that_sends_from_there(qapu, device, settings):
    settings.QAPU_DEVICE_NETWORKS = [ip_network("127.1.0.0/16")]
    Sim.objects.create(iccid=A, static_ip="127.1.0.5")
    other = qapu.add_device()
    token = qapu.command("token", "issue", other.id).strip()
    holders = []
    for minute, sender, address in [(-2, device, "127.1.0.5"), (-1, other, "127.2.0.1"), (0, other, "127.1.0.5")]:
        qapu.accept(packet(sender.id, minutes(minute), iot={"ICCID": A}), address=address, token=token)
        qapu.settle()
        holders.append(SimAssignment.objects.get(end_time=None).device_id)
    assert holders == [device.id, device.id, other.id]


def test_a_flagged_packet_does_not_make_a_good_one_late_and_each_change_is_announced(qapu, device):
    device.send(None, iot={"ICCID": A})
    device.send(minutes(-10), iot={"ICCID": B})
    assert [event["data"]["new"] for event in qapu.events("device.inventory.updated")] == [A, B]
