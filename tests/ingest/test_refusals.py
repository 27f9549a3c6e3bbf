import json

import pytest
from django.db import transaction

from apps.core import redis_link, sql
from apps.ingest import refusals
from apps.ingest.models import RefusedPacket
from apps.telemetry.models import RawPacket
from tests.support.packets import NOW, minutes, new_id, packet
from tests.support.traps import trap

ID = "400000011D081B70"


def nested(levels):
    return b'{"Info":{"ID":"%b"},"Extra":%b1%b}' % (ID.encode(), b"[" * (levels - 1), b"]" * (levels - 1))


def with_values(count):
    return packet(ID, iot={"RSSI": 18}, **{f"X{number}": number for number in range(count)})


@pytest.mark.parametrize(
    ("body", "status", "code", "cause"),
    [
        (b"", 400, "PARSE_ERROR", "not JSON"),
        (b'{"Info":', 400, "PARSE_ERROR", "not JSON"),
        (b"\xff\xfe{}", 400, "PARSE_ERROR", "utf-8"),
        (b"[1]", 400, "SCHEMA_VALIDATION_ERROR", "not a JSON object"),
        (b'{"Payload":{}}', 400, "SCHEMA_VALIDATION_ERROR", "Info.ID"),
        (b'{"Info":{"ID":"400000011D081B70"},"Payload":[1]}', 400, "SCHEMA_VALIDATION_ERROR", "Payload"),
        (packet("400000011D081B71"), 401, "AUTHENTICATION_ERROR", "family code"),
        (packet("\0" * 16), 401, "AUTHENTICATION_ERROR", "hexadecimal"),
        (packet(ID).ljust(16385), 413, "PAYLOAD_SIZE_ERROR", "16 KiB"),
        (with_values(257), 413, "PAYLOAD_SIZE_ERROR", "256 values"),
        (nested(9), 413, "PAYLOAD_SIZE_ERROR", "8 levels"),
        (nested(7000), 413, "PAYLOAD_SIZE_ERROR", "8 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause_and_the_packet_is_kept_for_inspection(qapu, body, status, code, cause):
    response = qapu.post(body)
    assert response.status_code == status
    assert response.json()["Event"] == status
    assert response.json()["Error"] == code
    assert cause in response.json()["Message"]
    assert not RawPacket.objects.exists()
    assert bytes(RefusedPacket.objects.get().body) == body[:16384]
    assert qapu.events("ingest.failed")[0]["error"] | {"message": ""} == {
        "code": code,
        "message": "",
        "retryable": False,
    }


@pytest.mark.parametrize(
    "body",
    [
        packet(ID).ljust(16384),
        with_values(256),
        nested(8),
        b'{"Info":{"ID":"400000011d081b70"}}',
        b"\xef\xbb\xbf" + packet(ID),
    ],
    ids=["16 KiB", "256 values", "8 levels", "only an id", "a byte order mark"],
)
def test_a_packet_at_the_limits_goes_through(qapu, body):
    qapu.accept(body, path="/v1/ingest")
    qapu.settle()
    assert qapu.status() == {"pending": 0, "completed": 1, "permanent_failed": 0}


def test_a_stranger_leaves_no_trace(qapu, settings):
    settings.QAPU_DEVICE_NETWORKS = []
    assert [qapu.post(body).status_code for body in (b"junk", packet(ID))] == [400, 401]
    assert not RefusedPacket.objects.exists()


def test_a_wrong_token_for_a_registered_device_is_kept_for_the_operator_to_see(qapu, device, settings):
    settings.QAPU_DEVICE_NETWORKS = []
    assert qapu.post(packet(device.id), token="wrong").status_code == 401
    assert "token is not this device's" in RefusedPacket.objects.get(device_id=device.id).message


def test_refusals_are_kept_up_to_a_cap_for_each_sender_and_for_all(qapu, monkeypatch):
    monkeypatch.setattr(refusals, "MAX_KEPT", 150)
    qapu.upload([b"junk"] * 300)
    assert RefusedPacket.objects.count() == 100
    qapu.upload([b"junk"] * 300, address="127.0.0.2")
    assert RefusedPacket.objects.count() == 150


def test_a_flooding_device_is_slowed_down_and_no_other(qapu, device):
    redis_link.count([f"qapu:requests:{device.id}"], 60, 599)
    qapu.accept(packet(device.id, AT=1))
    refused = [qapu.post(packet(device.id, AT=2)) for _ in range(2)]
    assert [(response.status_code, response.headers["Retry-After"]) for response in refused] == [(429, "60")] * 2
    assert len(qapu.events("ingest.flood_detected")) == 1
    qapu.accept(packet(new_id()))


def test_a_packet_that_cannot_be_stored_gets_a_503_and_counts_when_it_is_resent(qapu, device):
    with trap(sql.execute, "raw_data", "true", "RAISE disk_full"), transaction.atomic():
        response = qapu.post(packet(device.id, AE_TOT=1))
        transaction.set_rollback(True)
    assert response.status_code == 503
    assert response.json()["Error"] == "RAW_STORAGE_ERROR"
    device.send(AE_TOT=1)
    assert device.used() == 1


def test_an_unknown_command_is_accepted_without_a_type_and_flagged_for_review(qapu, device):
    device.send(minutes(-1), info={"Command": "Hello"})
    device.send(NOW, info={"Command": "interrupt"})
    assert sql.fetch("SELECT message_type FROM streams ORDER BY device_time") == [(None,), ("Interrupt",)]
    assert [event["data"] for event in qapu.events("ingest.unknown_command")] == [{"command": "Hello"}]


def test_a_nul_in_one_packet_of_a_hundred_harms_none(qapu, device):
    bodies = [packet(device.id, minutes(-number), AT=number / 10) for number in range(99)]
    nul = "a\0b"
    odd = json.loads(packet(device.id, nul, iot={"IMEI": nul, "Firmware": nul}, info={"Command": nul, "Firmware": nul}))
    odd["Payload"] = {nul: 1, "MD5": nul, "AH": 5}
    assert qapu.upload([*bodies[:50], json.dumps(odd).encode(), *bodies[50:]])["inserted"] == 100
    qapu.settle()
    assert qapu.status()["completed"] == 100
    assert len(device.series("AT")) == 99
    assert device.series("AH") == [5]
