import asyncio
import json
from zoneinfo import ZoneInfo

import pytest
from django.core.management import CommandError

from apps.commands import wire
from apps.ops.simulator import firewall, physics
from apps.ops.simulator.player import Player
from qapu_project.launcher.listeners import free_address
from tests.support.packets import minutes, new_id

ADDRESS = "127.6.1.1"


def play(web, faults, *codes, source="127.0.0.1", packets=0):
    """Let a pump report to a recording server, call it with each code, and wait for so many packets in all.

    Returns its answers.
    """
    port = int(free_address().rpartition(":")[2])
    player = Player(
        physics.Pump(new_id(), 1, faults), ADDRESS, "", ZoneInfo("UTC"), ("127.0.0.1", web.port), port, 600, str
    )

    async def scene():
        playing, answers = asyncio.create_task(player.play()), []
        async with asyncio.timeout(30):
            while not player._server:
                await asyncio.sleep(0.01)
            for code in codes:
                reader, writer = await asyncio.open_connection(ADDRESS, port, local_addr=(source, 0))
                writer.write(wire.request(ADDRESS, code, {}))
                answers.append(await reader.read())
                writer.close()
            while len({json.loads(request.body)["Info"]["TimeStamp"] for request in web.requests}) < packets:
                await asyncio.sleep(0.01)
        playing.cancel()
        return answers

    return asyncio.run(scene()), player


def test_without_its_200_a_device_sends_five_times_with_fresh_modem_readings(web):
    play(web, set())
    packets = [json.loads(request.body) for request in web.requests]
    assert len(packets) == 5
    assert len({json.dumps([each["Info"], each["Payload"]]) for each in packets}) == 1
    assert len({json.dumps(each["Device"]) for each in packets}) > 1


@pytest.mark.parametrize(
    ("fault", "answer", "runs"),
    [("", 200, False), ("nack", 406, True), ("no_answer", None, False), ("stuck", 200, True)],
)
def test_a_pump_answers_without_a_length_and_obeys_unless_it_has_a_fault(web, monkeypatch, fault, answer, runs):
    monkeypatch.setattr("apps.ops.simulator.player.TRIES", 1)
    (received,), player = play(web, {fault}, 257)
    assert wire.answer(received) == answer
    assert b"content-length" not in received.lower()
    assert player.device.is_running == runs


@pytest.mark.parametrize(
    ("faults", "code", "kind", "status"),
    [
        (set(), 262, "Update", 15),
        ({"firewall"}, 257, "Interrupt", 14),
        ({"old_firmware", "rounded_status"}, 901, "Online", 2**31),
    ],
    ids=["report", "stop through the firewall", "old firmware flashes and restarts"],
)
def test_a_command_is_followed_by_a_packet(web, faults, code, kind, status):
    web.answer = lambda request: (200, b'{"Event":200}', {})
    play(web, faults, code, source=firewall.ALLOWED[0], packets=2)
    sent = json.loads(web.requests[-1].body)
    assert sent["Info"]["Command"] == kind
    assert sent["Payload"]["STATUS"] == status
    assert (sent["Info"]["Firmware"] == "04.00.07") == ("old_firmware" in faults)
    assert web.requests[1].headers["User-Agent"] == "PostOffice"


@pytest.mark.parametrize(
    ("reply", "packets"),
    [
        (b'\r\n{"Event":503}', 2),
        (b'\r\n{"Event":503,"Error":"RAW_STORAGE_ERROR"}', 1),
        (b'Cause: {%b\r\n\r\n{"Event":503}' % (b"x" * 40), 1),
    ],
    ids=["short", "a long string", "a brace in a header"],
)
def test_a_long_reply_crashes_a_device_before_its_next_try(web, monkeypatch, reply, packets):
    posted = []

    async def post(self, body):
        posted.append(body)
        return b"HTTP/1.1 503 Service Unavailable\r\n" + reply

    monkeypatch.setattr("apps.ops.simulator.player.TRIES", 2)
    monkeypatch.setattr(Player, "_post", post)
    play(web, set())
    assert len(posted) == packets


def test_a_device_stops_playing_although_a_report_falls_due_at_that_moment(web):
    web.answer = lambda request: (200, b'{"Event":200}', {})
    player = Player(physics.Pump(new_id(), 1), ADDRESS, "", ZoneInfo("UTC"), ("127.0.0.1", web.port), 0, 600, str)

    async def scene():
        playing = asyncio.create_task(player.play())
        while not player._server:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.01)
        player.set_fault("nan", is_present=True)
        await asyncio.sleep(0)
        playing.cancel()
        await asyncio.wait([playing], timeout=30)
        return playing.cancelled()

    assert asyncio.run(scene())


def test_a_pumps_energy_agrees_with_its_power():
    pump = physics.Pump(new_id(), 1)
    pump.advance(minutes(0))
    payload = pump.read_content(minutes(10), "Timed")["Payload"]
    assert sum(payload["AE"]) == pytest.approx(sum(payload["P"]) / 6000, rel=0.03)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fault", "gremlins"], "over_voltage"),
        (["--fault", "nan:9"], "from 1 to 4"),
        (["--pumps", "-1"], "1 to 5000"),
    ],
)
def test_bad_options_are_refused_with_their_cause(qapu, options, cause):
    with pytest.raises(CommandError, match=cause):
        qapu.command("simulate", *options)
