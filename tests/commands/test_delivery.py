import socket
from contextlib import ExitStack

import pytest
from django.utils import timezone

from apps.accounts.models import SYSTEM_ID, User
from apps.commands import delivery, pumps, queueing
from apps.commands.control import changes
from apps.commands.control.state import Origin
from apps.commands.models import CommandCode, CommandType, Pump, Source
from apps.devices.models import Device, Sim, SimAssignment
from tests.support.field import OFF
from tests.support.packets import new_id, packet


def test_a_command_goes_out_in_one_write_and_is_acked(qapu, field, pump):
    response = pump.ask("report")
    assert response.status_code == 201
    assert response.json()["status"] == "queued"
    field.run()
    (request,) = pump.requests
    assert request.startswith(b"POST / HTTP/1.1\r\n")
    assert request.endswith(b'\r\n\r\n{"Request":{"Event":262}}')
    assert pump.owner.call("get", f"{pump.path}/commands/{response.json()['id']}")["status"] == "acked"
    events = [qapu.events(name) for name in ("api.command.requested", "device.command.sent", "device.command.acked")]
    assert len({event["meta"]["trace_id"] for (event,) in events}) == 1


@pytest.mark.parametrize("answer", [400, 406])
def test_a_nack_ends_the_command_and_the_requester_is_notified(field, pump, answer):
    pump.answer = answer
    pump.ask("ping")
    field.run()
    assert pump.statuses() == [("ping", "nacked")]
    assert "The device refused the command." in pump.owner.inbox()[0]["body"]


@pytest.mark.parametrize("command", ["restart", "start"])
def test_a_command_that_is_not_safe_to_repeat_is_unconfirmed_without_an_answer(field, pump, command):
    pump.answer = None
    pump.ask(command)
    for _ in range(3):
        field.run(seconds=30)
    assert pump.statuses() == [(command, "unconfirmed")]
    assert pump.received == [command]


@pytest.mark.parametrize("command", ["stop", "ping", "version", "report"])
def test_a_command_that_is_safe_to_repeat_is_sent_again(field, pump, command):
    pump.answer = None
    pump.ask(command)
    field.run()
    pump.answer = 200
    field.run(seconds=2)
    assert pump.statuses() == [(command, "acked")]
    assert pump.received == [command] * 2


def test_one_is_in_flight_at_a_time_in_order_with_a_stop_first(field, pump):
    pump.answer = "hold"
    for command in ("restart", "version", "ping"):
        pump.ask(command)
    field.run()
    pump.ask("stop")
    field.run()
    assert pump.statuses() == [("restart", "sent"), ("version", "queued"), ("ping", "queued"), ("stop", "queued")]
    pump.answer, field.sender.calls[pump.id].deadline = 200, 0  # its 20 seconds are over
    field.run()
    assert pump.received == ["restart", "stop", "version", "ping"]
    assert pump.statuses()[0] == ("restart", "unconfirmed")


def test_an_unreachable_device_is_tried_with_backoff_and_at_once_when_it_reports(field, pump):
    pump.go_offline()
    pump.ask("ping")
    waits = []
    for _ in range(7):
        field.run(seconds=waits[-1] if waits else 0)
        waits.append((Pump.objects.get().call_time - timezone.now()).total_seconds())
    assert waits == [2, 5, 10, 20, 40, 60, 60]
    assert pump.commands()[0]["reason"] == "UNREACHABLE"
    pump.listen()
    field.run()
    assert pump.received == []
    pump.send_status()
    field.run()
    assert pump.statuses() == [("ping", "acked")]


def test_a_start_for_a_device_that_is_back_hours_later_has_expired_and_blocks_nothing(field, pump):
    pump.go_offline()
    pump.ask("start")
    pump.ask("version")
    field.run(minutes=4)
    field.run(minutes=1)
    assert pump.statuses() == [("start", "expired"), ("version", "queued")]
    assert "“start”. The device could not be reached." in pump.owner.inbox()[0]["body"]
    field.run(minutes=8 * 60)
    pump.listen()
    pump.send_status(OFF)
    pump.ask("ping")
    field.run()
    assert pump.received == ["ping"]
    assert pump.statuses()[1] == ("version", "expired")


def test_a_sender_that_died_leaves_a_start_unconfirmed_and_a_stop_to_be_repeated(field):
    starting, stopping = field.add_pump(), field.add_pump()
    for each, command in ((starting, "start"), (stopping, "stop")):
        each.ask(command)
        assert delivery.begin_calls({each.id: each.address}, timezone.now())[each.id]
    delivery.end_abandoned_calls(timezone.now())
    field.run(seconds=2)
    assert starting.statuses() == [("start", "unconfirmed")]
    assert starting.received == []
    assert stopping.statuses() == [("stop", "acked")]


def test_a_stop_does_not_wait_for_a_thousand_calls_that_hang(field, pump):
    now = timezone.now()
    devices = Device.objects.bulk_create(Device(device_id=new_id()) for _ in range(1000))
    sims = Sim.objects.bulk_create(
        Sim(iccid=str(10**17 + n), static_ip=f"127.4.{n // 250}.{n % 250 + 1}") for n in range(1000)
    )
    SimAssignment.objects.bulk_create(
        SimAssignment(device=d, sim=s, start_time=now) for d, s in zip(devices, sims, strict=True)
    )
    with pumps.locked([device.pk for device in devices]) as controllers:
        for each in controllers.values():
            changes.request_stop(each.state, Origin(SYSTEM_ID, "system", each.cause().trace_id), now)
    with ExitStack() as stack:
        for sim in sims:  # a listener whose backlog is full leaves a connection attempt hanging
            stack.enter_context(socket.create_server((sim.static_ip, field.port), backlog=0))
            stack.enter_context(socket.create_connection((sim.static_ip, field.port)))
        field.run()
        pump.ask("stop")
        field.run()
        assert pump.received == ["stop"]
        assert len(field.sender.calls) == 1000


def test_an_idempotency_key_gets_the_first_command_back(qapu, field, pump):
    first, again = (pump.ask("restart", key="k").json()["id"] for _ in range(2))
    field.run()
    assert first == again
    assert pump.ask("restart", key="k").json()["status"] == "acked"
    assert pump.received == ["restart"]
    assert pump.ask("stop", key="k").json()["code"] == "KEY_REUSED"
    assert pump.ask("restart", by=qapu, key="k").json()["id"] != first


def test_bad_commands_are_refused_with_their_cause(qapu, pump):
    CommandType.objects.create(name="set_interval", code=300, parameters={"MINUTES": [1, 60]})
    assert "no command “explode”" in pump.ask("explode").json()["message"]
    assert "takes no parameters" in pump.ask("stop", parameters={"Event": 256}).json()["message"]
    for wrong in (0, 61, 1.5, "5", True):
        assert "from 1 to 60" in pump.ask("set_interval", parameters={"MINUTES": wrong}).json()["message"]
    assert pump.ask("burn", by=qapu).status_code == 403
    assert pump.refusal("download_firmware", qapu) == "SYSTEM_ONLY"
    assert [pump.ask("ping").status_code for _ in range(21)][-2:] == [201, 409]
    assert pump.ask("stop").status_code == 201


def test_the_system_may_send_a_system_only_command_with_its_parameter(field, pump):
    pump.send_status(14, info={"Firmware": "04.10.23"})
    system, kind = User.objects.get(pk=SYSTEM_ID), CommandType.objects.get(pk="download_firmware")
    command = queueing.request(Device.objects.get(), kind, system, Source.SYSTEM, {"FW_ID": 7})
    field.run()
    assert command.requested_by_id == 0
    assert pump.requests[0].endswith(b'{"Event":901,"FW_ID":7}}') is True


def test_the_code_follows_the_devices_firmware(field, pump):
    for prefix, code in (("0", 1), ("03.", 2), ("04.", 3)):
        CommandCode.objects.create(command_id="ping", firmware_prefix=prefix, code=code)
    CommandCode.objects.create(command_id="report", firmware_prefix="03.")
    pump.send_status(info={"Firmware": "03.01"}, AT=1)
    pump.ask("ping")
    field.run()
    assert pump.received == [2]
    assert pump.refusal("report") == "UNSUPPORTED"


def test_nothing_goes_to_an_address_that_another_device_has_used_since(qapu, field, pump):
    other = qapu.add_device()
    field.run(seconds=1)
    for address in (pump.address, "127.3.9.9"):
        qapu.accept(packet(other.id), address=address)
    pump.ask("start")
    field.run()
    assert pump.received == []
    assert pump.commands()[0]["reason"] == "NO_ADDRESS"


@pytest.mark.parametrize("why", ["over 65 minutes old", "outside the device networks", "a SIM's own"])
def test_a_last_address_is_not_called_if_it_is(field, pump, settings, why):
    if why.startswith("over"):
        field.run(minutes=66)
    elif why.startswith("outside"):
        settings.QAPU_DEVICE_NETWORKS = []
    else:
        Sim.objects.create(iccid="899001000000000999", static_ip=pump.address)
    pump.ask("stop")
    field.run()
    assert pump.received == []


def test_a_static_address_is_called_however_long_the_device_has_been_silent(field, pump, settings):
    Sim.objects.create(iccid="899001000000000999", static_ip=pump.address)
    pump.send_status(iot={"ICCID": "899001000000000999"}, AT=1)
    settings.QAPU_DEVICE_NETWORKS = []
    field.run(minutes=5000)
    pump.ask("stop")
    field.run()
    assert pump.received == ["stop"]


@pytest.mark.parametrize(("claims", "arrives"), [("another id", False), ("a bad id", False), ("this pump's id", True)])
def test_a_refused_packet_from_the_address_counts_as_another_device_if_it_claims(qapu, field, pump, claims, arrives):
    qapu.command("token", "issue", pump.id)
    claimed = {"another id": qapu.add_device(is_active=False).id, "a bad id": "400000011D081B71"}.get(claims, pump.id)
    field.run(seconds=1)
    assert qapu.post(packet(claimed), address=pump.address).status_code == 401
    pump.ask("start")
    field.run()
    assert pump.received == (["start"] if arrives else [])
