"""Partners, firmware and the ledger, with every process of `qapu up`."""

import ftplib
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from zoneinfo import ZoneInfo

import celery
import pytest

from apps.ops.simulator import firmware, physics
from apps.ops.simulator.player import Player
from tests.support.live import ago, playing, wait_for
from tests.support.packets import new_id, packet
from tests.support.parties import Web

TARGETS = """
    SELECT t.device_id, state, detail, c.command_id, status, reason, sends
    FROM firmware_targets t LEFT JOIN commands c ON c.id = t.command_id WHERE t.device_id = ANY(%s) ORDER BY t.id
"""


def test_fifty_packets_at_once_make_entries_1_to_50(live):
    device = new_id()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(live.send, [packet(device, ago(0), AT=n) for n in range(50)]))
    live.settle()
    found = live.sql(
        "SELECT sequence FROM ledger_transactions WHERE device_id = %s AND kind = 'packet' ORDER BY 1", device
    )
    assert found == [(n,) for n in range(1, 51)]
    assert live.api(f"/v1/devices/{device}/ledger/verify")["valid"] is True


def test_a_partner_that_hangs_holds_up_no_other_and_no_command(live):
    project, devices = live.api("/v1/projects", {"name": "Union"})["id"], [new_id() for _ in range(8)]
    released, events = threading.Event(), []

    def hang(request):
        released.wait(60)
        events.append("hanging")
        return 200, b"", {}

    with Web() as hanging, Web() as well:
        hanging.answer = hang
        for partner in (hanging, well):
            live.api(f"/v1/projects/{project}/egress-policies", {"name": partner.url, "target_url": partner.url})
        for device in devices:
            live.api("/v1/devices", {"device_id": device, "project": project})
        live.upload([packet(device, ago(minute), FQ=50) for device in devices for minute in range(5)])
        wait_for(lambda: len(well.requests) == 40)
        assert events == []
        assert live.sql("SELECT 1 FROM event_log WHERE event = 'egress.partner.down.v1'") == []
        asked = live.api(f"/v1/devices/{devices[0]}/commands", {"command": "stop"})["id"]
        wait_for(lambda: live.api(f"/v1/devices/{devices[0]}/commands/{asked}")["reason"])  # it has been tried
        assert events == []
        released.set()
        wait_for(lambda: len({request.headers["webhook-id"] for request in hanging.requests}) == 40)


def upload(live, number, version, content, is_released=True):
    model = live.sql("SELECT id FROM manufacturer_models WHERE name = 'PowerStat'")[0][0]
    image = {"id": number, "version": version, "model": model, "content": content.decode(), "is_released": is_released}
    live.api("/v1/firmware-images", image)


def server(live):
    return firmware.Server("127.0.0.1", live.stack.ftp.port, "qapu", live.home.secret("ftp"))


def test_a_fleet_updates_over_ftp_and_a_bad_image_stops_after_the_first_wave(live):
    upload(live, 1, "05.00.00", firmware.image("05.00.00"))
    upload(live, 2, "06.00.00", firmware.image(None))
    qapu, port = ("127.0.0.1", live.stack.web.port), int(live.stack.environment["QAPU_DEVICE_PORT"])
    pumps = [physics.Pump(new_id(), 100 + n, is_running=False) for n in range(8)]
    zone = ZoneInfo("Europe/Istanbul")
    log, ftp = [], server(live)
    players = [Player(pump, f"127.6.1.{pump.number}", "", zone, qapu, port, 600, log.append, ftp) for pump in pumps]
    wait_for(live.stack.ftp.bind_problem)
    with (
        playing(*players),
        celery.Celery(broker=f"redis+socket://{live.home.redis_socket}", set_as_current=False) as beat,
    ):
        query = "SELECT 1 FROM pumps JOIN stations s ON s.id = station_id WHERE device_id = ANY(%s)"
        wait_for(lambda: len(live.sql(query, [pump.device_id for pump in pumps])) == 8)
        for image, some in ((1, pumps[:4]), (2, pumps[4:])):
            live.api("/v1/rollouts", {"image": image, "first_wave": 2, "devices": [pump.device_id for pump in some]})

        def statuses():
            return [each["status"] for each in live.api("/v1/rollouts")["results"]]

        def have_ended():
            beat.send_task("apps.fota.tasks.advance", queue="qapu.automation")  # spares the test the ticks' pace
            return "running" not in statuses()

        with suppress(AssertionError):  # The next lines say where each device stands.
            wait_for(have_ended, pause=0.3)
    targets = live.sql(TARGETS, [pump.device_id for pump in pumps])
    assert statuses() == ["stopped", "finished"], "\n".join(map(str, [*targets, *log]))
    assert [pump.firmware for pump in pumps] == ["05.00.00"] * 4 + [physics.FIRMWARE] * 4
    assert [player.received for player in players[:4] + players[6:]] == [[901, 950]] * 4 + [[]] * 2


@pytest.fixture
def client(live):
    with ftplib.FTP(timeout=30) as opened:
        wait_for(lambda: live.stack.ftp.bind_problem())
        opened.connect(*server(live)[:2])
        yield opened


@pytest.mark.parametrize("is_passive", [True, False])
def test_a_download_can_be_resumed_in_either_mode(live, client, is_passive):
    content, number, received = firmware.image("1"), 10 + is_passive, io.BytesIO()
    upload(live, number, "1", content)
    client.login(*server(live)[2:])
    client.set_pasv(is_passive)
    client.retrbinary(f"RETR {number}.hex", received.write, rest=1000)
    assert client.size(f"/{number}.hex") == len(content)
    assert received.getvalue() == content[1000:]


def test_a_device_that_hangs_up_does_not_stall_one_that_has_connected_since_its_download(live, client):
    """The later one gets the descriptor that the first one's data connection had."""
    upload(live, 12, "1", firmware.image("1"))
    client.login(*server(live)[2:])
    client.set_pasv(False)
    client.retrbinary("RETR 12.hex", io.BytesIO().write)
    with ftplib.FTP(timeout=30) as later:
        later.connect(*server(live)[:2])
        client.quit()
        assert later.login(*server(live)[2:]).startswith("230")
        assert later.voidcmd("NOOP").startswith("200")


def test_ftp_gives_nothing_but_released_images_and_only_after_a_login(live, client):
    upload(live, 20, "1", firmware.image("1", size=10), is_released=False)
    with pytest.raises(ftplib.error_perm, match="530"):
        client.login()
    client.login(*server(live)[2:])
    client.voidcmd("TYPE I")
    for command in (
        "SIZE 20.hex",
        "RETR 20.hex",
        "RETR ../../etc/passwd",
        "CWD /etc",
        "LIST",
        "STOR 1.hex",
        "DELE 1.hex",
    ):
        with pytest.raises(ftplib.error_perm):
            client.sendcmd(command)
