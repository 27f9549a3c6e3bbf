import pytest

from apps.telemetry.models import RawPacket
from tests.support.packets import NAN, minutes, packet


def test_a_batch_reports_what_was_really_inserted(qapu, device):
    bodies = [packet(device.id, minutes(-number), AE_TOT=1) for number in range(80)]
    replies = [qapu.upload(part) for part in (bodies[:50], bodies[:50], bodies[30:])]
    assert [(reply["inserted"], reply["duplicates"]) for reply in replies] == [(50, 0), (0, 50), (30, 20)]
    qapu.settle()
    assert device.used() == 80


def test_results_come_in_order_and_a_bad_packet_spoils_no_other(qapu, device):
    first, second = packet(device.id, AT=1), packet(device.id, AT=2)
    reply = qapu.upload([first, b"{", first, packet("400000011D081B71"), second.ljust(20000) + b"x", second])
    assert [(result["status"], result["Event"]) for result in reply.pop("results")] == [
        ("inserted", 200),
        ("rejected", 400),
        ("duplicate", 200),
        ("rejected", 401),
        ("rejected", 413),
        ("inserted", 200),
    ]
    assert reply == {"received": 6, "inserted": 2, "duplicates": 1, "rejected": 3}


@pytest.mark.parametrize(
    "layout",
    [b"%b\n%b", b"\xef\xbb\xbf%b\r\n\r\n  %b\r\n", b"%b\r%b", b"[%b,%b]", b"\n[\n  %b ,\n  %b\n]\n"],
    ids=["lines", "as Windows saves them", "old Mac lines", "an array", "an indented array"],
)
def test_lines_and_arrays_keep_each_packets_own_bytes(qapu, device, layout):
    bodies = [packet(device.id, AT=NAN, AH=[1, 2], MD5='],"}{'), packet(device.id, AT=2)]
    assert qapu.upload([layout % tuple(bodies)])["inserted"] == 2
    assert [row.content for row in RawPacket.objects.order_by("id")] == bodies


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{}\n" * 1001, "PAYLOAD_SIZE_ERROR"),
        (b"[" * 2_000_000, "PAYLOAD_SIZE_ERROR"),
        (b"[{},{}", "PARSE_ERROR"),
        (b"[{}]{}", "PARSE_ERROR"),
    ],
    ids=["too many", "too deep", "cut off", "more after the end"],
)
def test_a_batch_that_is_too_long_or_broken_is_refused_whole(qapu, body, code):
    assert qapu.post(body, "/v1/ingest/batch").json()["Error"] == code


@pytest.mark.parametrize("body", [b"", b"[ ]"])
def test_an_empty_batch_is_fine(qapu, body):
    assert qapu.upload([body]) == {"received": 0, "inserted": 0, "duplicates": 0, "rejected": 0, "results": []}
