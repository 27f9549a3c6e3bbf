"""A device whose SIM has a static address, and another modem that sends in its name."""

import copy

import pytest
from django.contrib.auth.models import Permission
from django.utils import timezone

from apps.devices.models import Sim, SimAssignment
from apps.ingest.models import RefusedPacket
from tests.support.field import OFF, RUNS
from tests.support.packets import minutes, packet

OLD, NEW, OTHER = "899001000000000111", "899001000000000222", "899001000000000333"
ELSEWHERE = "127.3.7.7"


def with_sim(field, iccid):
    pump = field.add_pump()
    Sim.objects.create(iccid=iccid, static_ip=pump.address)
    pump.send_status(iot={"ICCID": iccid}, AT=1)
    field.run(seconds=1)
    return pump


@pytest.fixture
def pump(field):
    return with_sim(field, OLD)


@pytest.fixture
def modem(field, pump):
    """It takes calls at another address, and uses the pump's id."""
    made = copy.copy(pump)
    made.address, made.requests, made.held = ELSEWHERE, [], []
    made.listen()
    field.pumps.append(made)
    return made


def send(modem, iccid, address=None, **options):
    body = packet(modem.id, timezone.now(), iot={"ICCID": iccid}, STATUS=RUNS, AE_TOT=5)
    status = modem.qapu.post(body, address=address or modem.address, **options).status_code
    modem.qapu.work()
    return status


def confirm(qapu, device, **body):
    (change,) = [row for row in qapu.rows("/v1/sim-changes") if row["device_id"] == device.id]
    return qapu.api.post(f"/v1/sim-changes/{change['id']}/confirm", body)


def holder(iccid):
    return SimAssignment.objects.get(sim=iccid, end_time=None).device_id


@pytest.mark.parametrize(("iccid", "is_listed"), [(NEW, True), (None, False), (OLD, False), (OTHER, False)])
def test_another_modem_is_not_billed_and_neither_gets_nor_blocks_a_stop(qapu, field, pump, modem, iccid, is_listed):
    with_sim(field, OTHER)
    assert send(modem, iccid) == 401
    batch = qapu.upload(
        [packet(pump.id, minutes(-n), iot={"ICCID": iccid}, AE_TOT=5) for n in (1, 2)], address=ELSEWHERE
    )
    pump.ask("stop")
    field.run()
    assert batch["rejected"] == 2
    assert pump.used() == 0
    assert pump.received == ["stop"]
    assert modem.received == []
    assert holder(OLD) == pump.id
    assert pump.lockouts() == []
    assert RefusedPacket.objects.count() == 3
    expected = [(pump.id, NEW, ELSEWHERE)] if is_listed else []
    listed = [(row["device_id"], row["new_iccid"], row["address"]) for row in qapu.rows("/v1/sim-changes")]
    assert listed == expected
    assert len(qapu.events("ingest.sim.unconfirmed")) == len(expected)


def test_a_token_does_not_get_round_the_static_address(qapu, pump, modem):
    assert send(modem, NEW, token=qapu.command("token", "issue", pump.id).strip()) == 401


@pytest.mark.parametrize("new_sim", ["static", "dynamic", "registered"])
def test_one_confirmation_admits_the_device_and_delivers_its_waiting_stop(qapu, field, pump, modem, new_sim):
    if new_sim == "registered":
        Sim.objects.create(iccid=NEW, static_ip=ELSEWHERE)
    pump.go_offline()
    pump.ask("stop")
    field.run()
    assert send(modem, NEW) == 401
    body = {} if new_sim == "registered" else {"is_static": new_sim == "static"}
    assert confirm(qapu, pump, **body).json()["static_ip"] == (None if new_sim == "dynamic" else ELSEWHERE)
    field.run(minutes=1)
    assert modem.received == ["stop"]
    assert qapu.rows("/v1/sim-changes") == []
    modem.send_status(OFF, iot={"ICCID": NEW}, AE_TOT=2)
    field.run(minutes=6)
    assert pump.used() == 2
    assert holder(NEW) == pump.id
    assert pump.lockouts() == []
    assert pump.refusal("start") is None
    assert send(modem, OTHER, "127.3.7.8") == (200 if new_sim == "dynamic" else 401)


def test_a_packet_from_before_the_confirmation_does_not_restore_the_old_sim(qapu, field, pump, modem):
    qapu.accept(packet(pump.id, timezone.now(), iot={"ICCID": OLD}), address=pump.address)
    qapu.clock.shift(1)
    assert qapu.post(packet(pump.id, iot={"ICCID": NEW}), address=ELSEWHERE).status_code == 401
    assert confirm(qapu, pump, is_static=True).status_code == 200
    qapu.work()
    assert holder(NEW) == pump.id
    assert pump.lockouts() == []


def test_two_swapped_sims_send_no_command_to_the_wrong_motor_and_need_one_confirmation_each(qapu, field, pump):
    other = with_sim(field, OTHER)
    assert [send(pump, OTHER, other.address), send(other, OLD, pump.address)] == [401, 401]
    pump.ask("stop")
    field.run()
    assert pump.received == []
    assert other.received == []
    confirm(qapu, pump)
    assert other.refusal("start") == "LOCKED_OUT"
    confirm(qapu, other)
    field.run(minutes=1)
    assert pump.received == []
    assert other.received == ["stop"]  # the listeners are the addresses, which have swapped
    assert holder(OTHER) == pump.id
    assert holder(OLD) == other.id
    assert pump.lockouts() == []
    assert other.lockouts() == []


def test_a_new_sim_at_the_old_static_address_takes_it_over(field, pump, modem):
    assert send(pump, NEW) == 200
    pump.ask("stop")
    field.run()
    assert pump.received == ["stop"]
    assert pump.refusal("start") == "LOCKED_OUT"
    assert send(modem, NEW) == 401
    assert dict(Sim.objects.values_list("iccid", "static_ip")) == {OLD: None, NEW: pump.address}


def test_a_confirmation_that_does_not_fit_the_facts_is_refused_with_its_cause(qapu, field, pump, modem):
    send(modem, NEW)
    assert "Say whether" in confirm(qapu, pump).text
    Sim.objects.create(iccid=OTHER, static_ip=ELSEWHERE)
    assert f"static address of SIM {OTHER}" in confirm(qapu, pump, is_static=False).text
    field.run(seconds=1)
    send(pump, OLD)
    assert confirm(qapu, pump, is_static=True).json()["code"] == "OLD_SIM_IN_USE"
    assert holder(OLD) == pump.id


def test_staff_who_may_change_sims_confirm_in_the_admin(qapu, client, pump, modem):
    send(modem, NEW)
    staff = qapu.add_person(is_staff=True, language="en").user
    staff.user_permissions.add(Permission.objects.get(codename="view_refusedpacket"))
    client.force_login(staff)
    url = f"/admin/ingest/refusedpacket/{RefusedPacket.objects.get().pk}/confirm-sim/"
    assert url not in client.get("/admin/ingest/refusedpacket/?sim_change=waiting").text
    assert client.post(url, {"static": ""}).status_code == 403
    staff.user_permissions.add(Permission.objects.get(codename="change_sim"))
    assert url in client.get("/admin/ingest/refusedpacket/?sim_change=waiting").text
    assert 'name="dynamic"' in client.get(url).text
    assert client.post(url, {"static": ""}).status_code == 302
    assert Sim.objects.get(pk=NEW).static_ip == ELSEWHERE
    assert send(modem, NEW) == 200
    assert qapu.events("ingest.sim.confirmed")[0]["data"] == {"iccid": NEW, "address": ELSEWHERE, "by": staff.pk}
