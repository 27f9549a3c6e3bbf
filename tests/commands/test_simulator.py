import asyncio
import json
from zoneinfo import ZoneInfo

import pytest
from django.core.management import CommandError

from apps.commands import wire
from apps.ops.simulator import physics
from apps.ops.simulator.player import Player
from qapu_project.launcher.listeners import free_address
from tests.support.packets import minutes, new_id

ADDRESS = "127.6.1.1"


def play(web, faults, *codes):
    """Let a pump report to a recording server, and then call it with each code. Returns its answers."""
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
                reader, writer = await asyncio.open_connection(ADDRESS, port)
                writer.write(wire.request(ADDRESS, code, {}))
                answers.append(await reader.read())
                writer.close()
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
    assert (wire.answer(received), b"content-length" in received.lower(), player.device.is_running) == (
        answer,
        False,
        runs,
    )


def test_a_pumps_energy_agrees_with_its_power():
    pump = physics.Pump(new_id(), 1)
    pump.advance(minutes(0))
    payload = pump.content(minutes(10), "Timed")["Payload"]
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
